"""Who is blessing now, and which commits brought earlier blessings."""

import getpass
from pathlib import Path, PurePosixPath

from harness.history import moves
from harness.history.git import GitError, Repository, git
from harness.pins.goldens import Goldens


def author(folder: Path) -> str:
    try:
        return git(folder, "var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]
    except GitError:
        pass
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container's user may have no name.
        return "unknown"


def blessing_commits(repository: Repository, goldens: Goldens) -> dict[str, str]:
    """The commit that first added each blessing's record."""
    added = moves.log(repository, goldens.records, "--topo-order", "--diff-filter=A", "--name-only")
    return {PurePosixPath(name.strip('"')).stem: commit for commit, names in added for name in names if name}
