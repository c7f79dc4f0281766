"""The environment of a flavor's workers: small, fixed, and with caches that start empty."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.project.config import Flavor, Project

CACHES = "caches"
"""The folder, in a launcher's or a worker's, that holds those that start empty."""

_INHERITED = ("PATH", "HOME")
_EMPTY_FOLDERS = ("TRITON_CACHE_DIR", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "TMPDIR")
_FIXED = {
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",  # What was printed before a crash must reach the log.
    "PYTHONFAULTHANDLER": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}

OWN = frozenset((*_INHERITED, *_EMPTY_FOLDERS, *_FIXED, "PYTHONHASHSEED"))
"""The variables that every worker has, whatever golden.toml says."""

_MOVES: list[tuple[str, str]] = []  # In a forked worker: the launcher's cache folder, and its own.


def inherited(project: Project) -> dict[str, str]:
    return {name: os.environ[name] for name in (*_INHERITED, *project.pass_env) if name in os.environ}


def passed(project: Project) -> dict[str, str]:
    """The variables of `pass_env` that reach a worker."""
    names = set(project.pass_env).difference(_EMPTY_FOLDERS)
    return {name: value for name, value in inherited(project).items() if name in names}


def prepare(project: Project, flavor: Flavor, folder: Path, hash_seed: int) -> dict[str, str]:
    folders = {name: folder / CACHES / name.lower() for name in (*_EMPTY_FOLDERS, "env")}
    for path in folders.values():
        path.mkdir(parents=True)
    variables = {
        **_FIXED,
        **inherited(project),
        **{name: str(folders[name]) for name in _EMPTY_FOLDERS},  # After `pass_env`: a warm cache can lie.
        **{name: value.replace("{tmp}", str(folders["env"])) for name, value in flavor.env.items()},
        "PYTHONHASHSEED": str(hash_seed),
    }
    if flavor.requirements:  # Its packages may bring programs.
        own = flavor.requirements.folder / "bin"
        variables["PATH"] = f"{own}{os.pathsep}{variables.get('PATH', os.defpath)}"
    return variables


def install(project: Project) -> None:
    """Builds the environments of the flavors with `requirements`, unless they are there."""
    for requirements in {flavor.requirements for flavor in project.flavors.values()}:
        if requirements:
            from harness.emit.installing.build import build

            project.state()
            build(requirements, project)


def give_own_caches(launcher: Path, worker: Path, copy: bool) -> None:
    """Points this process at cache folders of its own, so that no family is served another's cached output.

    With `copy`, they hold what importing the families left in the launcher's.
    """
    shared, own = launcher / CACHES, worker / CACHES
    for folder in shared.iterdir():
        (own / folder.name).mkdir(parents=True, exist_ok=True)
        if copy and any(folder.iterdir()):
            with suppress(shutil.Error):  # It copies all that it can, but not a socket.
                shutil.copytree(folder, own / folder.name, symlinks=True, dirs_exist_ok=True)
    _MOVES.append((str(shared), str(own)))
    _repoint(str(shared), str(own))


def are_empty(caches: Path) -> bool:
    """Whether it holds the folders that `prepare` makes, and nothing else."""
    found = {each.name: any(each.iterdir()) or each.is_symlink() for each in caches.iterdir()}
    return found == dict.fromkeys(map(str.lower, (*_EMPTY_FOLDERS, "env")), False)


@contextmanager
def as_at_import(text: str) -> Iterator[str]:
    """Spells the cache folders as the launcher did, in `text` and in the environment.

    A scrub function may read `TMPDIR` at import or when it is called, and must match either way.
    """
    with ExitStack() as stack:
        for shared, own in _MOVES:
            if own in text:
                text = text.replace(own, shared)
                _repoint(own, shared)
                stack.callback(_repoint, shared, own)
        yield text


def _repoint(old: str, new: str) -> None:
    for name, value in os.environ.items():
        if old in value:
            os.environ[name] = value.replace(old, new)
    if tempfile.tempdir:
        tempfile.tempdir = tempfile.tempdir.replace(old, new)
