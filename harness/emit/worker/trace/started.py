"""The programs that a process and its descendants ran, as strace saw them."""

import pickle
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

INTERPRETER = re.compile(r"(ba|da|k|z)?sh|env|make|python[\d.]*")
"""These differ between machines, and only do what a script says. The script counts instead."""

_LIBRARY = re.compile(r"[^/]\.so(\.\d[.\w]*)?$")
# What nearly every program, shell or Python loads. These differ between machines, and compile nothing.
_RUNTIME = re.compile(
    r"/(gconv|lib-dynload)/|/(ld|lib(c|m|dl|rt|util|pthread|resolv|nss_\w+|gcc_s|stdc\+\+|c\+\+|c\+\+abi|atomic"
    r"|z|zstd|bz2|lzma|ffi|ssl|crypto|expat|uuid|sqlite3|mpdec|tinfow?|ncursesw?|readline|selinux|pcre2|acl"
    r"|python[\d.]*))(-[-\w.]+)?\.so[.\d]*$"
)
_FILE = "started"


def is_tool_library(path: str) -> bool:
    """Whether it is a shared library that may hold a part of the compiler, as libLLVM does."""
    return bool(_LIBRARY.search(path) and not _RUNTIME.search(path))


@dataclass
class Started:
    programs: set[str] = field(default_factory=set)
    scripts: set[str] = field(default_factory=set)  # Every file that an interpreter among them read.
    libraries: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)  # What they opened or ran, unless they had written it.
    written: set[str] = field(default_factory=set)
    unwatched: str = ""  # Why there may be others.

    def opened(self, path: str, flags: str) -> None:
        if "O_TRUNC" in flags or "O_EXCL" in flags:
            self.written.add(path)
        elif "O_WRONLY" not in flags and path not in self.written:
            self.read.add(path)

    def lose_track(self, why: str) -> None:
        self.unwatched = self.unwatched or why

    def save(self, launcher: Path) -> None:
        """A launcher leaves its own for its workers, which may be no forks of it."""
        (launcher / _FILE).write_bytes(pickle.dumps(self))

    @staticmethod
    def load(launcher: Path) -> "Started":
        file = launcher / _FILE
        return cast(Started, pickle.loads(file.read_bytes())) if file.exists() else Started()
