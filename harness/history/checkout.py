"""A temporary checkout. Unlike `git worktree`, it leaves no trace in git, even after `kill -9`."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import GoldenError
from harness.history.git import GitError, git, git_bytes
from harness.outcomes import encoded

_SUBMODULE, _LINK = "160000", "120000"


class MissingObjects(GoldenError):
    """The clone lacks something that a revision needs. The revision itself may be fine."""


@contextmanager
def checkout(
    top: Path, commit: str, folder: Path, tree: str | None, moved: Callable[[str], str]
) -> Iterator[Path]:
    """The files of `commit`, or of `tree` on top of it, with those of its submodules.

    `moved` maps a path in the user's checkout to the same path in this one.
    """
    try:
        _fill(top, commit, tree or commit, folder, moved)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def relink(link: Path, moved: Callable[[str], str]) -> None:
    """An absolute link into the user's checkout would bring in today's file."""
    if (target := link.readlink()).is_absolute():
        # The target may be a link too. Follow the revision's version of that link, and not today's.
        beside = Path(moved(str(target.parent)), target.name)
        is_own = beside != target and os.path.lexists(beside)
        link.unlink()
        link.symlink_to(beside if is_own else moved(str(target)))


def _fill(top: Path, commit: str, tree: str, folder: Path, moved: Callable[[str], str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    answer = git(top, "rev-parse", "--show-object-format", "--absolute-git-dir", "--git-common-dir")
    algorithm, own, common = answer.split("\n")
    # A repository of its own that borrows the objects, for builds that ask git for a version.
    git(folder, "init", "--quiet", "--template=", f"--object-format={algorithm}")
    (folder / ".git/objects/info/alternates").write_bytes(encoded(f"{top / common / 'objects'}\n"))
    (folder / ".git/HEAD").write_text(f"{commit}\n")
    if (top / common / "shallow").exists():
        shutil.copy(top / common / "shallow", folder / ".git")
    # The user's repository reads the tree, since it has the filters and a partial clone's remote.
    places = {"GIT_DIR": own, "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(folder / ".git/index")}
    git_bytes(folder, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree, variables=places)

    for entry in git(folder, "ls-files", "--stage", "-z").split("\0"):
        fields, _, name = entry.partition("\t")
        if fields.startswith(_LINK) and (folder / name).is_symlink():
            relink(folder / name, moved)
        # A submodule that the user has not checked out is taken to be unneeded.
        if fields.startswith(_SUBMODULE) and (top / name / ".git").exists():
            pinned = fields.split()[1]
            try:
                _fill(top / name, pinned, pinned, folder / name, moved)
            except GitError:
                raise MissingObjects(
                    f"the submodule {name} lacks a commit that {commit[:10]} uses. "
                    f"In {top / name}, run: git fetch origin {pinned}"
                ) from None
