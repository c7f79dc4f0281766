"""Which programs and libraries a revision's `setup` uses, as strace sees them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness.emit.worker.trace.started import INTERPRETER, is_tool_library

_USED = re.compile(r'\b(execve|openat)\((?:\w+, )?"((?:\\x\w\w)+)"')
_SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib\w*/|proc/)")


@dataclass
class SetupTools:
    """Those from outside the checkout, by name, apart from the system's own."""

    names: set[str] = field(default_factory=set)
    unwatched: str = ""  # Why there may be others.

    def traced(self, argv: list[str], log: Path) -> list[str]:
        """The command under strace, if that works here."""
        # A large build opens millions of files, and only libraries matter. These bytes spell `.so`.
        keep = shlex.join(["grep", "-F", "-e", "execve(", "-e", r"\x2e\x73\x6f"])
        options = ["-f", "--seccomp-bpf", "-qq", "-z", "-xx", "-esignal=none", "-etrace=execve,openat"]
        strace = shutil.which("strace")
        if not strace or subprocess.run([strace, *options, strace, "-V"], capture_output=True).returncode:
            self.unwatched = "is built by `setup`, and strace is not installed or may not trace"
            return argv
        return [strace, *options, "-o", f"|{keep} > {shlex.quote(str(log))}", *argv]

    def read(self, log: Path, own: list[Path]) -> None:
        """Whatever is in one of the folders `own` follows the revision."""
        if not log.exists():
            return
        folders = [folder.resolve() for folder in (*own, Path(sys.base_prefix, "lib"))]
        with log.open() as lines:
            used = {found.groups() for line in lines if (found := _USED.search(line))}
        for call, spelled in used:
            path = Path(os.fsdecode(bytes.fromhex(spelled.replace("\\x", ""))))
            is_tool = is_tool_library(str(path)) if call == "openat" else not INTERPRETER.fullmatch(path.name)
            real = path.resolve()
            if is_tool and path.is_absolute() and not _SYSTEM.match(str(real)):
                self.names |= set() if any(map(real.is_relative_to, folders)) else {path.name}
