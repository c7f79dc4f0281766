"""The project's files that a rule reads when it is called, such as a list of patterns or a script.

Rules are pinned before any is called, so the files are found by the names that the rule's code and values
hold. For `(HERE / "tidy" / "patterns.txt").read_text()`, "tidy" names a folder and "patterns.txt" its file.
"""

import glob
import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Set
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from harness.project.rules.places import checkout_of

# ruff: noqa: PTH100, PTH112, PTH113, PTH207

_LONGEST_NAME = 255
_SCRIPTS = (".awk", ".pl", ".py", ".sed", ".sh")
_IMPORT = re.compile(r"^[ \t]*(?:import|from) ([^(\n]+(?:\([^)]*)?)", re.MULTILINE)
_WORD = re.compile(r"[-+./\w]+")


def data_files(
    root: Path, sources: Set[str], names: Iterable[str], unwatched: Callable[[], AbstractContextManager[None]]
) -> dict[str, str]:
    """A digest by path. `sources` hold the rule's functions. A name may be a glob."""
    checkout = checkout_of(root)
    found, names, digests = set[str](), set(names), {}
    names |= {word for name in names if " " in name for word in words(name)}  # It may be a shell's command.
    while True:  # A script may name further files.
        folders = {str(root), *map(os.path.dirname, (*sources, *found))}
        new = _named(checkout, folders, names) - sources - found
        with unwatched():
            new -= _ignored(checkout, new)
        found |= new
        if not (more := set().union(*(named_by(Path(path)) for path in new)) - names):
            break
        names |= more
    for path in sorted(found):
        with suppress(OSError):
            if b"\0" not in (data := Path(path).read_bytes()):
                data = data.replace(b"\r\n", b"\n")  # Git may change line ends.
            elif os.access(path, os.X_OK):
                continue  # A built program differs by machine.
            digests[os.path.relpath(path, root)] = hashlib.sha256(data).hexdigest()
    return digests


def words(text: str) -> set[str]:
    """Any may be the name of a file or of a variable."""
    return set(_WORD.findall(text))


def named_by(path: Path) -> set[str]:
    """The words of a script, and the files of the modules that it may import. Other files name nothing."""
    with suppress(OSError), path.open("rb") as file:
        if path.suffix in _SCRIPTS or file.peek(2).startswith(b"#!"):
            found = words(text := os.fsdecode(file.read()))
            imported = {name for each in _IMPORT.findall(text) for name in re.findall(r"\w+", each)}
            # Any may be a folder, in which the others are then looked for.
            return found | imported | {f"{name}.py" for name in imported and {*imported, "__init__"}}
    return set()


def _named(checkout: Path, starts: Set[str], strings: Iterable[str]) -> set[str]:
    inside = f"{checkout}/"
    # In `f"{HERE}/x.txt"`, what follows the field is relative to a folder that is not known.
    names = {each if each.startswith(inside) else each.removeprefix("*/").lstrip("/") for each in strings}
    names = {name for name in names if name.strip("*./") and len(name) < _LONGEST_NAME and name.isprintable()}
    # `f"{name}.ll"` is more likely a temporary file than every module beside golden.toml.
    fixed = {name for name in names if not glob.has_magic(name.partition("/")[0])}
    files, folders = set(), sorted(starts)
    for folder in folders:  # The list grows meanwhile.
        for name in fixed if folder in starts else names:
            for match in glob.glob(name, root_dir=folder):
                if not (path := os.path.abspath(Path(folder, match))).startswith(inside):
                    continue
                if os.path.isfile(path):
                    files.add(path)
                elif os.path.isdir(path) and path not in folders:
                    folders.append(path)
    return files


def _ignored(checkout: Path, paths: Set[str]) -> set[str]:
    """What git ignores differs by checkout, so it cannot be pinned."""
    if paths and (checkout / ".git").exists():
        with suppress(OSError):
            argv, given = ["git", "check-ignore", "--stdin", "-z"], os.fsencode("\0".join(paths))
            done = subprocess.run(argv, cwd=checkout, input=given, capture_output=True)
            return set(os.fsdecode(done.stdout).split("\0"))
    return set()
