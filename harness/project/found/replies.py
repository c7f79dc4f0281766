"""Asking an emitter that follows rocKE's protocol for one index, and reading its reply."""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, NamedTuple

from harness.errors import GoldenError
from harness.project.found.neighbours import beside

END = "unknown config"
"""Anywhere in standard error, and in any letter case, it says that an index is past the last one."""

_END_OF_TRACEBACK = re.compile(r'.*^  File "[^\n]*\n(?: [^\n]*\n)*(.*)', re.DOTALL | re.MULTILINE)
_NO_SUCH_MODE = ("unknown mode", "usage:")
_LONGEST_COMPLAINT = 4096


class Reply(NamedTuple):
    status: int
    output: bytes
    complaint: str  # How standard error ends: a traceback's message, or else the last line.
    is_past_the_end: bool

    @property
    def lacks_the_mode(self) -> bool:
        return self.status == 2 and not self.output and self.complaint.startswith(_NO_SUCH_MODE)

    @property
    def may_refuse(self) -> bool:
        return self.status == 1 and not (self.output or self.is_past_the_end)


Ask = Callable[[int, str], Reply]
"""Runs an emitter on an index, in a mode."""


def imported(script: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(script.stem, script)
    if not (spec and spec.loader):
        raise GoldenError(f"{script} is no Python file. Narrow `emitters`, as in parity/*_emit.py")
    module = sys.modules[script.stem] = importlib.util.module_from_spec(spec)
    try:
        with beside(script):
            spec.loader.exec_module(module)
    except ImportError as error:
        raise GoldenError(f"{script} cannot be imported: {error}. Check `pythonpath` and `python`.") from None
    if not callable(getattr(module, "main", None)):
        raise GoldenError(f"{script} has no main(). Add one, or leave the file out of `emitters`.")
    return module


def refusing_type(error: Exception, refusals: tuple[str, ...]) -> str | None:
    """The name under which `refusals` lists this exception's type, or one of its bases."""
    return next((each.__name__ for each in type(error).__mro__ if each.__name__ in refusals), None)


def call(module: ModuleType, refusals: tuple[str, ...], limit: int, index: int, mode: str) -> Reply:
    """Calls the module's `main` as if it were run. An unexpected exception keeps its traceback."""
    sys.argv[:] = [str(module.__file__), str(index), mode]
    with beside(Path(sys.argv[0])), _captured(1) as output, _captured(2) as errors:
        try:
            result = module.main()
        except SystemExit as stop:
            result = stop.code
        except Exception as error:
            listed = refusing_type(error, refusals)
            is_end = END in str(error).lower() or _reply(1, output, errors, limit).is_past_the_end
            if not (listed or is_end):
                raise
            return Reply(1, b"", f"{listed or type(error).__name__}: {error}", is_end)
        finally:
            sys.stdout.flush()
        if not isinstance(result, int | None):
            print(result, file=sys.stderr, flush=True)
        return _reply(result or 0 if isinstance(result, int | None) else 1, output, errors, limit)


def run(program: Path, limit: int, index: int) -> Reply:
    """Runs a native twin, which gets no mode."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            status = subprocess.run([program, str(index)], stdout=output, stderr=errors).returncode
        except OSError as error:
            raise GoldenError(f"cannot run {program}: {error.strerror}. Build it, or set `native`.") from None
        return _reply(status, output, errors, limit)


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


def _reply(status: int, output: IO[bytes], errors: IO[bytes], limit: int) -> Reply:
    output.seek(0)
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - limit))
    emitted, said = output.read(limit + 1), errors.read().decode(errors="replace").strip()
    end = said[-_LONGEST_COMPLAINT:]
    complaint = last[1] if (last := _END_OF_TRACEBACK.match(end)) else end.rpartition("\n")[2]
    return Reply(status, emitted, complaint.strip(), bool(status) and not emitted and END in said.lower())
