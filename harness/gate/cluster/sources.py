"""Telling whether two machines have the same sources, wherever each keeps them."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.emit.worker.trace import facts
from harness.emit.worker.trace.facts import Imports
from harness.errors import GoldenError
from harness.history.git import Repository, git
from harness.project.command import Command
from harness.project.config import FILE, STATE, Project
from harness.shipped import PACKAGE

Sources = Mapping[str, str]
"""Digests by a name that is the same on every machine."""

_PACKAGE = f"{PACKAGE}/"
_ASKED_ABOUT = {"file": "", "type": "", "stat": "", "lstat": "", "module": ".py", "list": "/", "scan": "/"}


def named(project: Project) -> list[str]:
    """The project's files that are known without running it: those in git, and those in a command."""
    names = {FILE}
    if Repository.of(project.root):
        names.update(git(project.root, "ls-files", "-z").split("\0"))
    for family in project.commands:
        for engine in (family.emit, *family.engines.values()):
            names.update(engine.run if isinstance(engine, Command) else ())
    return sorted(
        name
        for name in names
        if not name.startswith("/") and not (project.root / name).is_relative_to(project.goldens)
        if facts.changed_at(facts.signature(str(project.root / name)))
    )


def of_files(root: Path, names: Iterable[str]) -> Sources:
    """A name that ends in a slash stands for a folder's listing."""
    return {
        name: facts.digest(sorted(facts.names(str(root / name))))
        if name.endswith("/")
        else facts.content(str(root / name))
        for name in names
    }


def read_in(root: Path, questions: Iterable[str]) -> list[str]:
    """The project's own files among those that were read, listed or looked for."""
    paths = [path + _ASKED_ABOUT[kind] for kind, path in map(facts.split, questions) if kind in _ASKED_ABOUT]
    others = (f"{root}/{STATE}/", f"{sys.prefix}/bin/", f"{sys.prefix}/pyvenv.cfg", _PACKAGE)
    return [
        path.removeprefix(f"{root}/") or "./"
        for path in paths
        if path.startswith(f"{root}/") and not path.startswith(others) and "-packages/" not in path
    ]


def imported(root: Path, imports: Imports) -> Sources:
    """The family modules and their `inputs`, all that they import, and this package."""
    questions = {*imports.shared.facts, *imports.catalog, *(q for own in imports.own.values() for q in own)}
    found = dict(of_files(root, read_in(root, questions)))
    for module in PACKAGE.rglob("*.py"):
        found[f"harness/{module.relative_to(PACKAGE)}, as installed"] = facts.content(str(module))
    for kind, path in map(facts.split, questions):
        _, is_installed, name = path.rpartition("-packages/")
        # An installer's hooks hold the machine's own paths.
        if kind == "file" and is_installed and not name.startswith("_") and not name.endswith(".pth"):
            found[f"{name}, as installed"] = facts.content(path)
    return found


def require_same(ours: Sources, theirs: Sources, worker: str) -> None:
    if differing := sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)):
        raise GoldenError(
            f"the Dask worker {worker} has other sources: {differing[0]} differs. Give every worker this "
            "checkout and the same packages. If its checkout has another path, set GOLDEN_PROJECT there."
        )
