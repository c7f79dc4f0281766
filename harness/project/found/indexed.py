"""`[[indexed]]`: a folder of emitters that follow rocKE's protocol. docs/rocke.md describes it."""

import bisect
import importlib.util
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from harness.emitter import Case, Refused
from harness.errors import GoldenError
from harness.project.declare import Family, declare
from harness.project.found.search import FamilySearch, matches
from harness.subprocesses import ending

PROTOCOL = "indexed"
MAX_INDICES = 1 << 16
OWN_IR = ".ir"
"""Ends the name of the family that pins an emitter's own IR, which is the same for every flavor."""

_END_OF_TRACEBACK = re.compile(r'.*^  File "[^\n]*\n(?: [^\n]*\n)*(.*)', re.DOTALL | re.MULTILINE)
_END = "unknown config index"
_NO_SUCH_MODE = ("unknown mode", "usage:")


class Reply(NamedTuple):
    status: int
    output: bytes
    complaint: str  # How standard error ends: a traceback's message, or else the last line.

    @property
    def is_past_the_end(self) -> bool:
        return bool(self.status) and not self.output and _END in self.complaint

    @property
    def lacks_the_mode(self) -> bool:
        return self.status == 2 and not self.output and self.complaint.startswith(_NO_SUCH_MODE)


Ask = Callable[[int, str], Reply]
"""Runs an emitter on an index, in a mode."""


@dataclass(frozen=True)
class Indexed:
    where: str
    emitters: str
    native: str | None  # With `{family}`. By default, beside its source.
    refusals: tuple[str, ...]
    canonicalizer: str | None
    options: Mapping[str, Any]

    def families(self, search: FamilySearch) -> list[Family]:
        scripts = matches(search.root, self.emitters, self.where)
        if not scripts:
            raise GoldenError(f"{self.where}: {self.emitters!r} matches no emitter. Fix `emitters`.")
        sys.path += {str(script.parent): None for script in scripts}
        return [family for script in scripts for family in self._families(script, search)]

    def _families(self, script: Path, search: FamilySearch) -> Iterator[Family]:
        name, where = script.stem.removesuffix("_emit"), f"{self.where}, {script.name}"
        root, limit, timeout = search.root, search.limit, search.timeout
        ask = partial(_call, _main_of(script), script, self.refusals, limit)
        count = _count(partial(_is_absent, ask, "ll", timeout), search)
        if count == MAX_INDICES:
            raise GoldenError(f"{where}: no index gives `{_END}`. Run it by hand to see why.")
        if not count:
            raise GoldenError(
                f"{where}: it has no index 0 in mode ll. Fix it, or leave it out of `emitters`."
            )
        shared = {**self.options, "params": {"index": range(count)}}

        # A native twin that was not built is still an engine, so that parity fails.
        program = root / self.native.replace("{family}", name) if self.native else script.with_suffix("")
        has_twin = script.with_suffix(".c").exists() or program.is_file()
        engines = {"native": partial(_native, program, count, limit)} if has_twin else {}
        options = {"name": name, "axes": ["flavor"], "compare": "exact", "engines": engines}
        yield replace(
            declare(partial(_emit, ask, "ll", self.refusals), where, shared | options), protocol=PROTOCOL
        )

        if self.canonicalizer and not search.in_child(partial(_is_absent, ask, "ir", timeout, 0)):
            options = {"name": name + OWN_IR, "axes": [], "compare": "canonical", "kind": "text"}
            own = {"canonicalizer": self.canonicalizer, "invariants": (), "triple": None}
            yield replace(
                declare(partial(_emit, ask, "ir", self.refusals), where, shared | options | own),
                protocol=PROTOCOL,
            )


def _main_of(script: Path) -> Callable[[], object]:
    spec = importlib.util.spec_from_file_location(script.stem, script)
    if not (spec and spec.loader):
        raise GoldenError(f"{script} is no Python file. Narrow `emitters`, as in parity/*_emit.py")
    module = sys.modules[script.stem] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ImportError as error:
        raise GoldenError(f"{script} cannot be imported: {error}. Check `pythonpath` and `python`.") from None
    main: object = getattr(module, "main", None)
    if not callable(main):
        raise GoldenError(f"{script} has no main(). Add one, or leave the file out of `emitters`.")
    return main


@contextmanager
def _captured(descriptor: int) -> Iterator[IO[bytes]]:
    """Captures a file descriptor, since an emitter may write from C or through a child."""
    saved = os.dup(descriptor)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield file
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)


def _answer(status: int, output: IO[bytes], errors: IO[bytes], limit: int) -> Reply:
    output.seek(0)
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - 4096))
    said = errors.read().decode(errors="replace").strip()
    complaint = last[1] if (last := _END_OF_TRACEBACK.match(said)) else said.rpartition("\n")[2]
    return Reply(status, output.read(limit + 1), complaint.strip())


def _call(
    main: Callable[[], object], script: Path, refusals: tuple[str, ...], limit: int, index: int, mode: str
) -> Reply:
    """Calls the script's `main` as if it were run. An unexpected exception keeps its traceback."""
    sys.argv[:] = [str(script), str(index), mode]
    with _captured(1) as output, _captured(2) as errors:
        try:
            result = main()
        except SystemExit as stop:
            result = stop.code
        except Exception as error:
            if _END not in str(error) and not any(each.__name__ in refusals for each in type(error).__mro__):
                raise
            listed = next((each.__name__ for each in type(error).__mro__ if each.__name__ in refusals), "")
            return Reply(1, b"", f"{listed or type(error).__name__}: {error}")
        finally:
            sys.stdout.flush()
        if not isinstance(result, int | None):
            print(result, file=sys.stderr, flush=True)
        return _answer(result or 0 if isinstance(result, int | None) else 1, output, errors, limit)


def _emit(ask: Ask, mode: str, refusals: tuple[str, ...], case: Case) -> bytes:
    answer = ask(case.params["index"], mode)
    is_listed = answer.complaint.partition(":")[0].rpartition(".")[2] in refusals
    if answer.status == 1 and is_listed and not (answer.output or answer.is_past_the_end):
        raise Refused(answer.complaint)
    if answer.status:
        raise GoldenError(f"the emitter {ending(answer.status)}: {answer.complaint}")
    return answer.output


def _native(program: Path, count: int, limit: int, case: Case) -> bytes:
    def ask(index: int) -> Reply:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                status = subprocess.run([program, str(index)], stdout=output, stderr=errors).returncode
            except OSError as error:
                raise GoldenError(
                    f"cannot run {program}: {error.strerror}. Build it, or set `native`."
                ) from None
            return _answer(status, output, errors, limit)

    if case.params["index"] == count - 1 and not ask(count).is_past_the_end:
        raise GoldenError(f"{program.name} has an index {count}, which the reference lacks.")
    answer = ask(case.params["index"])
    if answer.status == 1 and not (answer.output or answer.is_past_the_end):
        raise Refused(answer.complaint or "no reason given")
    if answer.status:
        raise GoldenError(f"{program.name} {ending(answer.status)}: {answer.complaint}")
    return answer.output


def _is_absent(ask: Ask, mode: str, timeout: float, index: int) -> bool:
    signal.alarm(int(timeout) + 1)
    try:
        answer = ask(index, mode)
    except Exception:  # A bug at this index, which its case will report.
        return False
    return answer.is_past_the_end or answer.lacks_the_mode


def _count(is_absent: Callable[[int], bool], search: FamilySearch) -> int:
    """Counts the indices by bisection. It starts from above, since absent indices are quick to ask."""

    def bisected(probe: Callable[[int], bool]) -> int:
        return bisect.bisect_left(range(MAX_INDICES), True, key=probe)

    found = search.in_child(partial(bisected, is_absent))
    return (
        bisected(lambda index: bool(search.in_child(partial(is_absent, index)))) if found is None else found
    )
