"""Facts: what a process learned from the file system, as questions that can be asked again."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Paths are strings here: a cached run asks a thousand questions, and pathlib would double its time.
# ruff: noqa: PTH109, PTH113, PTH115, PTH116, PTH118, PTH123, PTH207, PTH208

Facts = dict[str, str]
"""Answers by question. A question is a kind and a path, as in `file /src/tuning.h`."""

ABSENT, FOLDER, SPECIAL = "absent", "folder", "special"
UNSTEADY = "unsteady"  # It had two answers in one run. No question ever gives this.

_NEVER_DECLARED = ("__pycache__", ".git", ".golden")  # An entry of `inputs` does not mean these.
_BYTECODE = re.compile(r"/__pycache__(/|/[^/]+\.pyc(\.\d+)?)?$")
# Runtimes read these to learn about their own process and the processor, which the cache's key covers.
_ABOUT_HOST = re.compile(
    r"/dev/(null|zero|u?random|std(in|out|err)|fd(/\d+)?)"
    r"|/dev/shm/sem\.mp-\w+"  # A lock of multiprocessing's, which the same process made.
    r"|/proc(/(cpuinfo|filesystems|mounts|sys/vm/overcommit_memory))?"
    r"|/proc/self(/(exe|maps|stat|status|auxv|cgroup|mountinfo|mounts|fd(/\d+)?))?"
    r"|/sys/(devices/system/(cpu|node)|fs/(cgroup|selinux)|kernel/mm)(/[-\w/.@]*)?"
)


@dataclass
class Trace:
    """What a process used."""

    facts: Facts = field(default_factory=dict)
    unseen: str = ""  # The first thing that it did which could not be followed, as in "uses the network".
    shares_caches: bool = False  # Whether it used a cache folder whose path was fixed at import.

    def add(self, other: "Trace") -> None:
        for question, answer in other.facts.items():
            if self.facts.setdefault(question, answer) != answer:
                self.facts[question] = UNSTEADY
        self.unseen = self.unseen or other.unseen
        self.shares_caches |= other.shares_caches


@dataclass
class Imports:
    """What importing the families used."""

    shared: Trace  # Any family may depend on these.
    effects: str  # A digest of what ran, in order, that could reach beyond its own module.
    catalog: Facts  # The family modules, the folders that hold them, and the files that rules were read from.
    own: dict[str, Facts]  # By family: its `inputs`, and its module if that counts whole.
    interpreter: str = ""  # The program that really ran.


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def split(question: str) -> tuple[str, str]:
    kind, _, path = question.partition(" ")
    return kind, path


def absolute(path: Any, folder: int | None = None) -> str:
    """Not normalized, since `link/..` is not the folder that holds the link."""
    if isinstance(path, int):
        return os.readlink(f"/proc/self/fd/{path}")
    name: str = os.fsdecode(path)
    if name.startswith("/"):
        return name
    return os.path.join(os.getcwd() if folder is None or folder < 0 else absolute(folder), name)


def is_bytecode(path: str) -> bool:
    """The source that it stands for is recorded instead. Other files in its folder count as usual."""
    return bool(_BYTECODE.search(path))


def is_about_host(path: str) -> bool:
    return bool(_ABOUT_HOST.fullmatch(path)) and "/.." not in path


def signature(path: str, follow: bool = True) -> str:
    """What `stat` says. Only a regular file's starts with a digit: its ctime, which no program can set."""
    try:
        found = os.stat(path, follow_symlinks=follow)
        if stat.S_ISLNK(found.st_mode):
            return f"link {os.readlink(path)}"
    except (OSError, ValueError):
        return ABSENT
    if stat.S_ISREG(found.st_mode):
        return f"{found.st_ctime_ns} {found.st_mtime_ns} {found.st_size} {found.st_ino} {found.st_mode}"
    return f"{FOLDER} {found.st_mode}" if stat.S_ISDIR(found.st_mode) else SPECIAL


def changed_at(answer: str) -> int | None:
    """The ctime in the signature of a regular file."""
    return int(answer.partition(" ")[0]) if answer[0].isdigit() else None


def _type(path: str) -> str:
    own = signature(path, False)
    target = signature(path) if own.startswith("link ") else own
    return ", ".join("file" if changed_at(each) else each for each in (target, own))


def _times(folder: str) -> str:
    """A folder's signature leaves these out, since many calls ask only whether it is there."""
    try:
        found = os.stat(folder)
    except OSError:
        return ABSENT
    return f"{found.st_ctime_ns} {found.st_mtime_ns}"


def content(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return ["/"]  # No folder holds this name.


def _listing(folder: str, without: str = "") -> str:
    """The kernel gives each entry's type with its name."""
    try:
        with os.scandir(folder) as entries:
            found = [
                (each.name, _type(each.path) if each.is_symlink() else (each.is_dir(), each.is_file()))
                for each in entries
                if each.name != without
            ]
        return digest([signature(folder), found])
    except (OSError, ValueError):
        return ABSENT


def _entries(folder: str) -> str:
    """`scandir` gives each entry's type, size and times with no further call that could be seen."""
    paths = [f"{folder}/{name}" for name in names(folder)]
    return digest([(path, signature(path), signature(path, False), _times(path)) for path in paths])


def _module(stem: str, listed: Callable[[str], list[str]]) -> str:
    """What `import` could find under one name in one folder. Other new files there change nothing."""
    folder, _, name = stem.rpartition("/")
    entries = listed(folder)
    found = [each for each in entries if each.startswith(name) and _is_module(each, name)]
    if entries == ["/"] and os.path.isfile(folder):
        return "archive"
    if name in found:
        found += [each for each in listed(stem) if _is_module(each, "__init__") or each == "/"]
    return " ".join(sorted(found)) or ABSENT


def _is_module(file: str, name: str) -> bool:
    return file == name or (file.startswith(name + ".") and file.endswith((".py", ".pyc", ".so")))


def matches(pattern: str) -> list[str]:
    """The files that an entry of `inputs` names. A folder stands for all that is in it."""
    found = []
    for path in glob.glob(pattern, recursive=True, include_hidden=True):
        if os.path.isfile(path):
            found.append(path)
        for folder, folders, files in os.walk(path, followlinks=True):
            folders[:] = [name for name in folders if name not in _NEVER_DECLARED]
            found += [os.path.join(folder, name) for name in files]
    return sorted({path for path in found if not any(f"/{name}/" in path for name in _NEVER_DECLARED)})


def _family_modules(folder: str) -> str:
    from harness.emit.worker.imports import family_modules

    return digest([(str(path), path.exists()) for path, _ in family_modules(Path(folder))])


_ASK: dict[str, Callable[[str], str]] = {
    "file": signature,  # The cache keeps a digest of the content instead.
    "stat": signature,
    "lstat": lambda path: signature(path, False),
    "type": _type,
    "times": _times,
    "list": _listing,
    "packages": lambda folder: _listing(folder, without="__pycache__"),  # A first import creates that.
    "scan": _entries,
    "inputs": lambda pattern: digest(found) if (found := matches(pattern)) else ABSENT,
    "families": _family_modules,
}


def ask(question: str, listed: Callable[[str], list[str]] = names) -> str:
    kind, path = split(question)
    return _module(path, listed) if kind == "module" else _ASK[kind](path)
