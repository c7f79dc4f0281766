"""Who is blessing now, and which commits brought earlier blessings and pins."""

import getpass
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from harness.history import moves
from harness.history.git import GitError, Repository, git
from harness.outcomes import Content
from harness.pins.file import parse_pin
from harness.pins.goldens import Goldens


def author(folder: Path) -> str:
    try:
        return git(folder, "var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]
    except GitError:
        pass
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def blessing_commits(repository: Repository, goldens: Goldens) -> dict[str, str]:
    """The commit that first added each blessing's record."""
    added = moves.log(repository, goldens.records, "--topo-order", "--diff-filter=A", "--name-only")
    return {PurePosixPath(name.strip('"')).stem: commit for commit, names in added for name in names if name}


def committed_pins(
    repository: Repository, goldens: Goldens, family: str
) -> Iterator[tuple[str, str, Content | None]]:
    """Each (case, blessing, content) that the family's file has held. A removal has no content."""
    removers: dict[str, list[str]] = {}
    recorded = goldens.blessing_ids()
    for blessing, commit in blessing_commits(repository, goldens).items():
        if blessing in recorded and goldens.read_blessing(blessing).changes.get(family, {}).get("removed"):
            removers.setdefault(commit, []).append(blessing)
    for commit, lines in repository.log(goldens.pin_path(family), "--patch", "--text", "--unified=0"):
        added, dropped = (dict(filter(None, (parse_pin(x[1:]) for x in lines if x[:1] == s))) for s in "+-")
        yield from ((case, pin.blessing, pin.content) for case, pin in added.items())
        # Records do not list their cases, so with two removals in one commit nobody is named.
        if len(removers.get(commit, ())) == 1:
            yield from ((case, removers[commit][0], None) for case in dropped.keys() - added.keys())
