"""The changes that a run shows. They never change, so those of a large run are read once and kept."""

import sys
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from harness.causes.risk import Proof, Risk
from harness.pins.db.columns import AnyRow
from harness.service.models import REVIEWABLE, ChangeRow, RunChangeRow

_FEWEST_KEPT, _MOST_KEPT = 500, 250_000  # Changes of one run, and of all that a process keeps.


class Member(NamedTuple):
    """A change, without its state: that moves, so it is never kept."""

    id: int
    subject: str
    causes: str  # Their ids, sorted, with spaces between.
    place: str  # `family/arch/flavor`, or for rules the family.
    mark: str
    risk: str

    @property
    def is_reviewable(self) -> bool:
        return self.mark in REVIEWABLE


@dataclass(frozen=True)
class RunChanges:
    members: list[Member]  # Sorted by subject, as are those of each cause.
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

    @cached_property
    def reviewable(self) -> Mapping[str, int]:
        """By cause, how many of its members a decision covers."""
        return {
            cause: sum(each.is_reviewable for each in members) for cause, members in self.by_cause.items()
        }

    @cached_property
    def risks(self) -> Mapping[str, int]:
        """By class, the number of changes to review."""
        return Counter(member.risk for member in self.members if member.is_reviewable)

    def proven(self, proof: Proof) -> list[Member]:
        risks = {risk for risk in Risk if proof.holds_for(risk)}
        return [member for member in self.members if member.risk in risks]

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


_kept: dict[tuple[object, ...], RunChanges] = {}  # The least recently used first.
_lock = threading.Lock()


def of(connection: Connection, run: AnyRow) -> RunChanges:
    """`run` must have been read in this transaction, which shows that it is there and the caller's to see."""
    if run.changes + run.set_aside < _FEWEST_KEPT:
        return _read(connection, run.id)
    # A database that was put back from a copy gives ids out again.
    key = connection.engine.url, run.id, run.fingerprint, run.created
    with _lock:  # Held while reading, or twenty visitors would make twenty copies.
        _kept[key] = found = _kept.pop(key, None) or _read(connection, run.id)
        while sum(len(each.members) for each in _kept.values()) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
    return found


def _read(connection: Connection, run_id: int) -> RunChanges:
    held = RunChangeRow.run_id == run_id
    columns = ChangeRow.id, ChangeRow.subject, RunChangeRow.causes, RunChangeRow.mark, RunChangeRow.risk
    query = select(*columns).join(RunChangeRow).where(held).execution_options(yield_per=5000)
    members = [
        Member(change, subject, *map(sys.intern, (causes, subject.rpartition("/")[0] or subject, mark, risk)))
        for change, subject, causes, mark, risk in connection.execute(query)
    ]
    members.sort(key=attrgetter("subject"))
    drifting = select(func.count()).where(held, ~RunChangeRow.pinned, RunChangeRow.mark.in_(REVIEWABLE))
    return RunChanges(members, connection.execute(drifting).scalar_one())
