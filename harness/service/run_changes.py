"""The changes that a run shows. They never change, so those of a large run are read once and kept."""

import sys
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Text, cast, func, select

from harness.pins.db.columns import AnyRow
from harness.service.models import ChangeRow, RunChangeRow

_FEWEST_KEPT, _MOST_KEPT = 500, 250_000  # Changes of one run, and of all that a process keeps.

Compiled = Mapping[str, Any]


class Member(NamedTuple):
    """A change, without its state: that moves, so it is never kept."""

    id: int
    subject: str
    causes: str  # Their ids, sorted, with spaces between.
    place: str  # `family/arch/flavor`, or for rules the family.


@dataclass(frozen=True)
class Roster:
    members: list[Member]  # Sorted by subject, as are those of each cause.
    compiled: Mapping[int, Compiled]  # By change.
    unpinned: int

    @cached_property
    def by_cause(self) -> Mapping[str, list[Member]]:
        found: dict[str, list[Member]] = defaultdict(list)
        for member in self.members:
            for cause in member.causes.split():
                found[cause].append(member)
        return dict(found)

    @cached_property
    def places(self) -> Mapping[str, int]:
        return Counter(member.place for member in self.members)

    def named(self, subject: str) -> Member | None:
        at = position(self.members, subject)
        return None if at is None else self.members[at]

    def of_causes(self, causes: Iterable[str]) -> list[Member]:
        """Each once."""
        wanted = set(causes)
        groupings = {each for each in self._groupings if not wanted.isdisjoint(each.split())}
        return [member for member in self.members if member.causes in groupings]

    @cached_property
    def _groupings(self) -> set[str]:
        return {member.causes for member in self.members}


def position(members: Sequence[Member], subject: str) -> int | None:
    """In a list that is sorted by subject."""
    at = bisect_left(members, subject, key=attrgetter("subject"))
    return at if at < len(members) and members[at].subject == subject else None


_kept: dict[tuple[object, ...], Roster] = {}  # The least recently used first.
_lock = threading.Lock()


def of(connection: Connection, run: AnyRow) -> Roster:
    """`run` must have been read in this transaction, which shows that it is there and the caller's to see."""
    if run.changes < _FEWEST_KEPT:
        return _read(connection, run.id)
    # A database that was put back from a copy gives ids out again.
    key = connection.engine.url, run.id, run.fingerprint, run.created
    with _lock:  # Held while reading, or twenty visitors would make twenty copies.
        _kept[key] = found = _kept.pop(key, None) or _read(connection, run.id)
        while sum(len(each.members) for each in _kept.values()) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
    return found


def _read(connection: Connection, run_id: int) -> Roster:
    held = RunChangeRow.run_id == run_id
    query = select(ChangeRow.id, ChangeRow.subject, RunChangeRow.causes).join(RunChangeRow).where(held)
    members = [
        Member(change, subject, sys.intern(causes), sys.intern(subject.rpartition("/")[0] or subject))
        for change, subject, causes in connection.execute(query.execution_options(yield_per=5000))
    ]
    members.sort(key=attrgetter("subject"))
    compiled = select(RunChangeRow.change_id, RunChangeRow.evidence).where(
        held, cast(RunChangeRow.evidence, Text) != "null"
    )
    return Roster(
        members,
        {change: found for change, found in connection.execute(compiled) if found},
        connection.execute(select(func.count()).where(held, ~RunChangeRow.pinned)).scalar_one(),
    )
