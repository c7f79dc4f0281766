"""Which folder the project was in at other revisions, found by following its golden.toml."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from os.path import normpath, relpath
from pathlib import Path

from harness.history.git import GitError, Repository, git
from harness.project.config import FILE


def folder_at(repository: Repository, commit: str, tree: str | None = None) -> Path | None:
    """The project's folder at an earlier or a later revision, as a path in the user's checkout."""
    top, tree = repository.top, tree or commit
    if git(top, "ls-tree", tree, "--", repository.folder / FILE):
        return repository.folder
    ours, theirs = folders(repository), projects_at(top, tree)
    earlier = (folder for folder in ours if folder in theirs)
    later = (other for other in theirs if not set(ours).isdisjoint(_folders_until(top, commit, other)))
    return next(earlier, None) or next(later, None)


def folders(repository: Repository, also_until: Iterable[str] = ()) -> list[Path]:
    """Every folder that the project has been in, up to HEAD and to these other commits. Today's is first."""
    top, committed = repository.top, repository.folder
    if not git(top, "ls-tree", repository.head, "--", committed / FILE):  # A move may be only staged.
        staged = git(top, "diff-index", "--cached", "-M", "--name-status", "-z", repository.head, "--")
        committed = next((old for old, new in _renames(top, staged) if new == committed), committed)
    found = [repository.folder, *_folders_until(top, repository.head, committed)]
    for commit in also_until:
        if (folder := folder_at(repository, commit)) and folder not in found:
            found += _folders_until(top, commit, folder)
    return list(dict.fromkeys(found))


def projects_at(top: Path, tree: str) -> list[Path]:
    """The folders that have a golden.toml."""
    names = git(top, "ls-tree", "-r", "-z", "--name-only", tree).split("\0")
    return [(top / name).parent for name in names if name.rpartition("/")[2] == FILE]


def log(repository: Repository, path: Path, *options: str) -> Iterator[tuple[str, list[str]]]:
    """As `Repository.log`, but it also looks where `path` was before each move of the project."""
    path = path.resolve()
    if not path.is_relative_to(repository.folder):
        return repository.log(path, *options)
    inside = relpath(path, repository.folder)
    return repository.log(path, *options, also=[Path(normpath(f / inside)) for f in folders(repository)[1:]])


@lru_cache(maxsize=64)
def _folders_until(top: Path, commit: str, folder: Path) -> tuple[Path, ...]:
    """`folder`, which the project is in at `commit`, and then those that it was in before.

    Git sees no rename if golden.toml was rewritten as it moved, or was copied first and deleted later.
    So any project that was there when this one appeared, and is gone at `commit`, counts as its past too.
    """
    options = ("--topo-order", "--no-renames", "--diff-filter=A", "--format=%H")
    present, found = None, [folder]
    for each in found:  # It grows as earlier folders turn up.
        for added in git(top, "log", *options, commit, "--", each / FILE).split():
            with suppress(GitError):  # The first commit has no parent.
                if not (earlier := projects_at(top, f"{added}^")):
                    continue
                present = present or projects_at(top, commit)
                edits = git(top, "diff-tree", "-r", "-M", "--name-status", "-z", f"{added}^", added)
                renamed = [old for old, new in _renames(top, edits) if new == each]
                gone = [other for other in earlier if other not in present]
                found += [other for other in renamed or gone if other not in found]
    return tuple(found)


def _renames(top: Path, listing: str) -> Iterator[tuple[Path, Path]]:
    """The old and the new folder of each golden.toml that the output of `--name-status -z` renames."""
    fields = iter(listing.split("\0"))
    for status in filter(None, fields):
        old = top / next(fields)
        if status[0] == "R" and (new := top / next(fields)).name == old.name == FILE:
            yield old.parent, new.parent
