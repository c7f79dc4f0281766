"""Digests of the project's files that no commit vouches for, so that a merge can tell stale shards."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.history.git import git
from harness.project.config import Project
from harness.project.rules.places import checkout_of

_REPORT = b'{"verdict": '


def digests(project: Project, is_in_git: bool) -> dict[str, str]:
    """By path. Outside git, that is all the files of the project's folder and of `pythonpath`."""
    folders = {project.root, *(each for each in project.pythonpath if not each.is_relative_to(project.root))}
    if is_in_git:
        top = checkout_of(project.root)
        paths = [
            top / name for name in git(top, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        ]
    else:
        paths = [path for folder in folders for path in _files(folder)]
    found = {}
    for path in filter(Path.is_file, paths):
        with suppress(OSError), path.open("rb") as file:
            if not file.peek().startswith(_REPORT):  # Shards write theirs one after another.
                found[os.path.relpath(path, project.root)] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def may_be_stale(theirs: Mapping[str, str], ours: Mapping[str, str], is_in_git: bool) -> bool:
    """In git, a file that only one side has is taken for a product of its job, such as a build."""
    return any(theirs[name] != ours[name] for name in theirs.keys() & ours) if is_in_git else theirs != ours


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in folder.walk():
        if "pyvenv.cfg" in files and parent != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
        yield from (parent / name for name in files)
