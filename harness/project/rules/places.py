"""Where things are on this machine: whose code a file holds, and which paths differ elsewhere."""

import os
import re
import site
import sys
import sysconfig
from enum import Enum, auto
from functools import cache
from pathlib import Path
from types import ModuleType

from harness.shipped import PACKAGE


class Owner(Enum):
    PYTHON = auto()
    HARNESS = auto()
    PACKAGE = auto()  # Installed in site-packages.
    PROJECT = auto()


@cache
def owner_of(file: str | None) -> Owner:
    """A module that is built in or frozen has no file."""
    if not file or file.startswith("<frozen") or file in ("built-in", "frozen"):
        return Owner.PYTHON
    folders = {
        Owner.HARNESS: [str(PACKAGE)],
        Owner.PACKAGE: [*site.getsitepackages(), site.getusersitepackages()],
        Owner.PYTHON: [sysconfig.get_path("stdlib")],
    }
    inside = (owner for owner, each in folders.items() if file.startswith(tuple(f"{f}/" for f in each)))
    return next(inside, Owner.PROJECT)


def file_of(module: ModuleType | None) -> str | None:
    names = vars(module) if module else {}
    return names.get("__file__") or next(iter(names.get("__path__", ())), None)


def file_of_class(kind: type) -> str | None:
    """A class from a module that was loaded by hand counts as the project's."""
    return file_of(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else "<unknown>"


def checkout_of(root: Path) -> Path:
    """The top of the git checkout that holds a project, or else the project's own folder."""
    return next((each for each in (root, *root.parents) if (each / ".git").exists()), root)


class LocalPaths:
    """Replaces the folders that differ by checkout, by user or by run with their names."""

    def __init__(self, root: Path) -> None:
        folders = {"{root}": root, "{repository}": checkout_of(root)}
        if scratch := os.environ.get("TMPDIR"):
            folders["{tmp}"] = Path(scratch).parent  # It holds a worker's empty caches too.
        if sys.prefix != sys.base_prefix:
            folders["{venv}"] = Path(sys.prefix)
        if home := os.environ.get("HOME"):
            folders["{home}"] = Path(home)
        self._names = {
            form: name
            for name, folder in reversed(folders.items())
            for form in (str(folder), re.escape(str(folder)))
            if folder.name
        }
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.])(?:{longest_first or '(?!)'})(?![-\w])")

    def named(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._names[match[0]], text)
