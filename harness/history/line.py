"""The line of pins that leads to a commit: what each of its first parents did to the pins."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from harness import ids
from harness.errors import GoldenError
from harness.history.git import Repository, git
from harness.history.pins import added_records, pin_edits
from harness.outcomes import Content, render_content
from harness.pins import blessing
from harness.pins.blessing import Blessing
from harness.pins.file import Pin, parse_pin

MOST_MOVES = 1_000_000
MOST_COMMITS = 20_000
_RECENT = 2000  # Of older commits, only those that moved a pin are listed.
_REMOVAL = re.compile(r"(\S+/\S+) removed ([0-9a-f]{12}|)")


class PinMove(NamedTuple):
    case: str
    blessing: str  # Empty for a removal that no one blessing accounts for.
    content: Content | None  # None is a removal.

    def spelt(self) -> str:
        """As a pin line; or for a removal, `CASE removed BLESSING`."""
        return f"{self.case} {render_content(self.content) if self.content else 'removed'} {self.blessing}"

    @classmethod
    def parsed(cls, line: str) -> PinMove:
        if found := parse_pin(line):
            return cls(found[0], found[1].blessing, found[1].content)
        if removal := _REMOVAL.fullmatch(line):
            return cls(removal[1], removal[2], None)
        raise GoldenError(f"{line!r:.200} is neither a pin line nor `CASE removed BLESSING`. Fix it.")


@dataclass(frozen=True)
class LineCommit:
    sha: str
    time: datetime
    title: str
    moves: Sequence[PinMove]
    blessings: Sequence[str]  # Those whose records it added.


@dataclass(frozen=True)
class PinLine:
    since: str | None  # The commit that it goes on from. None if it starts at the beginning.
    commits: Sequence[LineCommit]  # Oldest first.
    merged: Sequence[PinMove]  # What the commits of merged branches pinned.
    records: Sequence[Blessing]


def pin_line(repository: Repository, known: Container[str] = ()) -> PinLine:
    """The line up to the checked-out commit, from the newest commit on it that is `known`."""
    since, listed = _first_parents(repository, known)
    if not listed:
        return PinLine(since, [], [], [])
    on_line, merged = {sha for sha, _, _ in listed}, []
    pins: dict[str, dict[str, Pin | None]] = defaultdict(dict)
    for edit in pin_edits(repository, None, [repository.head], since):
        changed = {case: pin for case, _, pin in edit.cases()} if edit.from_first_parent else {}
        if edit.commit in on_line:
            pins[edit.commit] |= changed
        else:
            merged += [PinMove(case, pin.blessing, pin.content) for case, pin in changed.items() if pin]

    parents = {sha: parent for (sha, _, _), (parent, _, _) in pairwise(listed)}
    texts = added_records(repository, {commit: parents.get(commit, since) for commit in pins})
    merged = merged[-MOST_MOVES // 2 :]
    commits, records, room = list[LineCommit](), list[Blessing](), MOST_MOVES - len(merged)
    for age, (sha, time, title) in enumerate(listed):
        if age < _RECENT or sha in pins:
            added = _readable(texts.get(sha, {}))
            moves = moves_of(pins.get(sha, {}), added)
            if (room := room - len(moves)) < 0 or len(commits) == MOST_COMMITS:
                break  # The oldest are left out.
            commits.append(LineCommit(sha, time, title, moves, [each.id for each in added]))
            records += added
    return PinLine(since, commits[::-1], merged, records)


def moves_of(pins: Mapping[str, Pin | None], added: Sequence[Blessing]) -> list[PinMove]:
    """`pins` has the new pin of each case that a commit changed, and `added` the records that it brought."""
    removers: dict[str, list[str]] = defaultdict(list)
    for record in added:
        for family, counts in record.changes.items():
            if counts.get("removed"):
                removers[family].append(record.id)

    def removal(case: str) -> PinMove:
        # Records list no cases, so with two removing blessings neither is named.
        found = removers[ids.family_of(case)]
        return PinMove(case, found[0] if len(found) == 1 else "", None)

    return [
        PinMove(case, pin.blessing, pin.content) if pin else removal(case)
        for case, pin in sorted(pins.items())
    ]


def _first_parents(
    repository: Repository, known: Container[str]
) -> tuple[str | None, list[tuple[str, datetime, str]]]:
    """The newest known commit, and the sha, time and title of each after it, newest first."""
    for most in (_RECENT, -1):  # A long history is read whole only once.
        options = "--first-parent", f"--max-count={most}", "--format=%x00%H %ct %s"
        listed: list[tuple[str, datetime, str]] = []
        for line in git(repository.top, "log", *options, repository.head, "--").split("\0")[1:]:
            sha, seconds, title = f"{line} ".split(" ", 2)
            if sha in known:
                return sha, listed
            listed.append((sha, _time(seconds), title.strip()))
        if len(listed) < _RECENT:
            break
    return None, listed


def _time(seconds: str) -> datetime:
    """Git takes any date, even one that Python cannot hold."""
    return datetime.fromtimestamp(min(int(seconds) if seconds.isdecimal() else 0, 2**37), UTC)


def _readable(texts: Mapping[str, str]) -> list[Blessing]:
    found = []
    for name, text in texts.items():
        with suppress(GoldenError):  # An old commit's damaged record cannot be fixed any more.
            if (record := blessing.parse(text, name)).id == name and re.fullmatch("[0-9a-f]{12}", name):
                found.append(record)
    return found
