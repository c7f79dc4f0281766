"""The caller's handle on one server process."""

import json
import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.subprocesses import kill_group

SCRIPT = str(Path(__file__).with_name("server.py"))
START_SECONDS = 60.0

_INHERITED = ("PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONPATH")
_FIXED = {"LC_ALL": "C.UTF-8", "LLVM_DISABLE_SYMBOLIZATION": "1", "PYTHONDONTWRITEBYTECODE": "1"}
# LLVM frees all its memory after each module. Keeping some for the next saves a tenth of the time.
_FIXED["GLIBC_TUNABLES"] = (
    "glibc.malloc.top_pad=33554432:glibc.malloc.tcache_count=1024:glibc.malloc.mxfast=0"
)
_LOG_LIMIT = 1 << 20


class ServerReply(NamedTuple):
    status: int | None  # As subprocess reports it, or None when time ran out.
    text: str
    log: str


class CannotStart(Exception):
    pass


def environment() -> dict[str, str]:
    return {**_FIXED, **{name: os.environ[name] for name in _INHERITED if name in os.environ}}


class Process:
    """Serves one thread at a time. Any thread may `kill` it."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.answered = 0
        self._reaping = threading.Lock()
        # A file, unlike a pipe, never fills up and blocks LLVM.
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                argv,
                bufsize=0,
                env=environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                # Its own group: opt and llc are killed with it, and Ctrl-C reaches only the caller.
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise CannotStart(error.strerror) from None
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        os.set_blocking(self._requests.fileno(), False)

    @property
    def alive(self) -> bool:
        with self._reaping:
            return self._process.poll() is None

    def greeting(self) -> dict[str, str]:
        try:
            return self._exchange(b"", START_SECONDS)
        except (TimeoutError, EOFError, ValueError):
            self.kill()
            last_words = self._printed().strip().rpartition("\n")[2]
            raise CannotStart(last_words or "it did not answer") from None

    def ask(self, request: Mapping[str, object], seconds: float) -> ServerReply:
        self._log.seek(0)  # The server shares this offset.
        self._log.truncate()
        self.answered += 1
        try:
            answer = self._exchange(json.dumps(request).encode() + b"\n", seconds)
        except TimeoutError:
            self.kill()
            return ServerReply(None, "", self._printed())
        except (EOFError, BrokenPipeError):
            # An aborted process keeps its exit status. The kill only ends its children.
            return ServerReply(self.kill() or 1, "", self._printed())
        return ServerReply(answer["status"], answer["text"], self._printed())

    def kill(self) -> int:
        with self._reaping:
            if self._process.returncode is None:  # Once the process is reaped, its id may belong to another.
                kill_group(self._process.pid)
            return self._process.wait()

    def close(self) -> None:
        self.kill()
        for file in (self._requests, self._answers, self._log):
            file.close()

    def _exchange(self, request: bytes, seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        unsent = memoryview(request)
        while unsent:
            _wait(self._requests.fileno(), select.POLLOUT, deadline)
            unsent = unsent[self._requests.write(unsent) or 0 :]
        line = bytearray()
        while not line.endswith(b"\n"):
            _wait(self._answers.fileno(), select.POLLIN, deadline)
            if not (chunk := self._answers.read(1 << 16)):
                raise EOFError
            line += chunk
        return dict(json.loads(line))

    def _printed(self) -> str:
        return os.pread(self._log.fileno(), _LOG_LIMIT, 0).decode(errors="replace")


def _wait(descriptor: int, event: int, deadline: float) -> None:
    poller = select.poll()
    poller.register(descriptor, event)
    if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
        raise TimeoutError
