"""Attaching strace to this process, to see what its native code and its children use."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from harness.emit.worker.trace.syscalls import MARK, TRACED, escaped

_PR_SET_PTRACER = 0x59616D61
_SECONDS_TO_ATTACH = 10
# The watch replaces `os.access` wherever a module names it. A mark needs the plain function.
_OS = SimpleNamespace(access=os.access)


class NoStrace(Exception):
    """The message says why, and how to do better."""


class Strace:
    """It attaches only when it is needed, so plain Python never pays for it."""

    def __init__(self, search_path: str, folder: str) -> None:
        if not (program := shutil.which("strace", path=search_path)):
            raise NoStrace("strace is not installed. Install it, and what that reads can be watched")
        _allow_tracing()
        log = Path(folder, f"strace.{time.monotonic_ns()}")
        self._log, self._partial, self._marks = log.open("x+b", buffering=0), "", 0
        # -y names the file behind each descriptor, and -xx prints every name in hex, so none is ambiguous.
        options = [
            "-f",
            "-q",
            "-y",
            "-xx",
            "-s0",
            "-esignal=none",
            "-everbose=?bind,?connect,?clone3,?openat2",
        ]
        argv = [program, *options, "-etrace=" + TRACED, "-o", str(log), "-p", str(os.getpid())]
        try:
            self._process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, env={})
        except OSError as error:
            raise NoStrace(f"strace cannot be run ({error.strerror}). Install it again") from None
        deadline = time.monotonic() + _SECONDS_TO_ATTACH
        while not self._log.seek(0, os.SEEK_END):
            if self._process.poll() is not None or time.monotonic() > deadline:
                said = self.detach().strip().rpartition(": ")[2]
                raise NoStrace(
                    f"strace cannot attach ({said}). Allow ptrace, in a container with --cap-add SYS_PTRACE"
                )
            time.sleep(0.001)
            self.mark("pause")
        self._log.seek(0)

    def mark(self, word: str) -> None:
        """Writes into the log, in order with this thread's calls, by looking for a file that cannot exist."""
        with suppress(ValueError):
            _OS.access(MARK + word, os.F_OK)

    def lines(self) -> list[str]:
        """The lines logged since the last call. strace logs a call before it lets the caller go on."""
        self._marks += 1
        self.mark(word := f"sync{self._marks}")
        text = self._partial + self._log.read().decode("ascii", "replace")
        if escaped(MARK + word) not in text:
            raise NoStrace("strace stopped during the run")
        *lines, self._partial = text.split("\n")
        return lines

    def detach(self) -> str:
        """Returns what strace printed. The kernel releases the processes of a tracer that dies."""
        self._process.kill()
        self._log.close()
        return self._process.communicate()[1].decode(errors="replace")


def _allow_tracing() -> None:
    """Under Yama, as on Ubuntu, a child may trace its parent only if the parent says so."""
    if Path("/proc/sys/kernel/yama").exists():
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()), 0, 0, 0)
