"""Where the project was at other revisions. It goes where git says that its golden.toml went."""

from collections.abc import Iterator
from functools import lru_cache
from os.path import normpath, relpath
from pathlib import Path

from harness.history.git import Repository, git
from harness.project.config import FILE


def home_at(repository: Repository, commit: str, tree: str | None = None) -> Path | None:
    """The project's folder at a revision, as a path in the user's checkout."""
    top, tree = repository.top, tree or commit
    if git(top, "ls-tree", tree, "--", repository.folder / FILE):
        return repository.folder
    homes, others = _homes(repository), projects_at(repository, tree)
    former = (home for home in homes if home in others)
    later = (other for other in others if not set(homes).isdisjoint(_trail(top, commit, other)))
    return next(former, None) or next(later, None)


def projects_at(repository: Repository, tree: str) -> list[Path]:
    names = git(repository.top, "ls-tree", "-r", "-z", "--name-only", tree).split("\0")
    return [(repository.top / name).parent for name in names if name.rpartition("/")[2] == FILE]


def moved(repository: Repository, path: Path, home: Path) -> Path:
    """Where `path` was while the project was in `home`. What lies outside the project stays."""
    path = path.resolve()
    inside = path.is_relative_to(repository.folder)
    return Path(normpath(home / relpath(path, repository.folder))) if inside else path


def log(repository: Repository, path: Path, *options: str) -> Iterator[tuple[str, list[str]]]:
    """As `Repository.log`, and on through the project's moves."""
    return repository.log(path, *options, also=[moved(repository, path, h) for h in _homes(repository)[1:]])


def _homes(repository: Repository) -> list[Path]:
    """Today's first."""
    top, folder = repository.top, repository.folder
    committed = folder
    if not git(top, "ls-tree", repository.head, "--", folder / FILE):
        staged = git(top, "diff-index", "--cached", "-M", "--name-status", "-z", repository.head, "--")
        committed = next((old for _, old, new in _changes(top, staged) if new == folder), folder)
    return list(dict.fromkeys([folder, *_trail(top, repository.head, committed)]))


@lru_cache(maxsize=64)
def _trail(top: Path, commit: str, folder: Path) -> tuple[Path, ...]:
    options = ("--follow", "--topo-order", "--format=", "--name-status", "-z")
    trail = [folder]
    for letter, old, _ in _changes(top, git(top, "log", *options, commit, "--", folder / FILE)):
        if letter == "C":  # It began as a copy of another project.
            break
        trail.append(old)
    return tuple(trail)


def _changes(top: Path, listing: str) -> Iterator[tuple[str, Path, Path]]:
    """From `--name-status -z`, each rename or copy of a golden.toml, with its two folders."""
    fields = iter(listing.split("\0"))
    for status in filter(None, map(str.strip, fields)):
        old = top / next(fields)
        if status[0] in "RC" and (top / (new := next(fields))).name == old.name == FILE:
            yield status[0], old.parent, (top / new).parent
