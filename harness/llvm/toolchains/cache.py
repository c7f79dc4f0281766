"""Keeps LLVM's answers, so that no thread, process or later run asks the same question again."""

import fcntl
import json
import os
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from harness import limits
from harness.llvm.toolchains.llvm_answers import Accepted, Assembly, LlvmAnswer, Rejected, Unavailable

_TYPES: dict[str, Callable[..., LlvmAnswer]] = {
    t.__name__: t for t in (Accepted, Assembly, Rejected, Unavailable)
}


class Cacheable(NamedTuple):
    result: LlvmAnswer
    lasting: bool = True  # A timeout or a kill says more about the machine than about the module.


class Cache:
    """Without a folder, or with one that cannot be written, answers are kept in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder.absolute() if folder else None
        self._memory: dict[str, bytes] = {}
        self._lock = threading.Lock()
        self._in_flight: dict[str, Future[Cacheable]] = {}

    def answer(self, key: str, ask: Callable[[], Cacheable]) -> Cacheable:
        mine: Future[Cacheable] = Future()
        with self._lock:
            first = self._in_flight.setdefault(key, mine)
        if first is not mine:
            return first.result()
        try:
            mine.set_result(self._read(key) or self._fill(key, ask))
        except BaseException as error:
            mine.set_exception(error)
        finally:
            with self._lock:
                del self._in_flight[key]
        return mine.result()

    def _fill(self, key: str, ask: Callable[[], Cacheable]) -> Cacheable:
        with self._alone(key):
            if answer := self._read(key):  # Another process wrote it while this one waited.
                return answer
            answer = ask()
            if answer.lasting:
                self._write(key, answer.result)
            return answer

    @contextmanager
    def _alone(self, key: str) -> Iterator[None]:
        """Holds a file lock. The system releases it when its holder dies, so no lock is ever stale."""
        with ExitStack() as held:
            if entry := self._entry(key):
                lock = entry.with_suffix(".lock")
                with suppress(OSError):
                    entry.parent.mkdir(parents=True, exist_ok=True)
                    fcntl.flock(held.enter_context(lock.open("wb")), fcntl.LOCK_EX)
                    held.callback(lock.unlink, missing_ok=True)
            yield

    def _entry(self, key: str) -> Path | None:
        return self._folder / key[:2] / key[2:] if self._folder else None

    def _read(self, key: str) -> Cacheable | None:
        entry = self._entry(key)
        # zlib's checksum catches damage, and the key inside catches a file in the wrong place.
        with suppress(OSError, zlib.error, ValueError, LookupError, TypeError):
            packed = self._memory.get(key) or (entry.read_bytes() if entry else b"")
            written_for, name, *fields = json.loads(zlib.decompress(packed))
            if written_for == key:
                if entry:
                    limits.mark_used(entry)
                return Cacheable(_TYPES[name](*fields))
        return None

    def _write(self, key: str, result: LlvmAnswer) -> None:
        packed = zlib.compress(json.dumps([key, type(result).__name__, *astuple(result)]).encode(), 1)
        if entry := self._entry(key):
            temporary = entry.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            try:
                temporary.write_bytes(packed)
                temporary.replace(entry)
                limits.MACHINE.added(entry.parents[1], len(packed))
                return
            except OSError:
                with suppress(OSError):
                    temporary.unlink()
        self._memory[key] = packed
