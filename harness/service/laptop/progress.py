"""Where each change of a check stands. The pin files on disk decide what is pinned, and nothing else does."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple, get_args

from sqlalchemy import Connection, delete, select

from harness import ids
from harness.errors import GoldenError
from harness.gate.kept.sources import Staleness
from harness.pins.changes import ABSENT, content_of, is_exact, rules_state, state
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.pins.goldens import Goldens
from harness.service import approvals
from harness.service.laptop.pinning import Attempt
from harness.service.models import ChangeRow, RunChangeRow, StanceRow
from harness.service.run_changes import Member

Stage = Literal["refused", "changed", "open", "waiting", "pinned"]
"""The most urgent comes first."""


class Fate(NamedTuple):
    stage: Stage
    words: str = ""  # Why it was refused, what changed, or the reason of the blessing that pinned it.
    causes: tuple[str, ...] = ()  # Those that it waits on.


_OPEN = Fate("open")


@dataclass(frozen=True)
class Acceptances:
    """The accepted causes of the changes that have no pin yet."""

    members: Sequence[Member]
    causes: Mapping[int, Set[str]]  # By change.

    def missing(self) -> dict[int, tuple[str, ...]]:
        """By change, the causes that it needs before it can be pinned."""
        own = {
            each.id: set(each.causes.split()).difference(self.causes.get(each.id, ()))
            for each in self.members
        }
        # A pin file has one set of rules, so a family whose rules change is pinned whole.
        whole = {each.subject: set[str]() for each in self.members if "/" not in each.subject}
        for each in self.members:
            if (family := ids.family_of(each.subject)) in whole:
                whole[family] |= own[each.id]
        return {
            each.id: tuple(sorted(whole.get(ids.family_of(each.subject), own[each.id])))
            for each in self.members
        }


@dataclass(frozen=True)
class PinningProgress:
    changes: Mapping[int, AnyRow]  # All of the run's, by id.
    fates: Mapping[int, Fate]  # Of those that can be accepted.
    accepted: Acceptances
    attempt: Attempt
    drifted_since: Sequence[str]  # Cases that the check did not list.
    staleness: Staleness | None = None

    def fate(self, member: Member, cause: str = "") -> Fate:
        """Seen from one of its causes, a change that needs that very cause is still to review."""
        fate = self.fates[member.id]
        return _OPEN if cause in fate.causes and cause not in self.accepted.causes[member.id] else fate

    def grouped(self, members: Iterable[Member], cause: str = "") -> dict[Fate, list[str]]:
        """The subjects of each fate, the most urgent first."""
        found: dict[Fate, list[str]] = defaultdict(list)
        for member in members:
            if member.is_reviewable:
                found[self.fate(member, cause)].append(member.subject)
        return dict(sorted(found.items(), key=lambda item: get_args(Stage).index(item[0].stage)))

    def unpinned(self, members: Iterable[Member]) -> int:
        return sum(each.is_reviewable and self.fates[each.id].stage != "pinned" for each in members)


def read(
    connection: Connection, goldens: Goldens, run: int, members: Sequence[Member], attempt: Attempt
) -> PinningProgress:
    held = select(
        ChangeRow.id, ChangeRow.key, ChangeRow.subject, ChangeRow.old, ChangeRow.new, ChangeRow.state
    )
    changes = {
        row.id: row for row in connection.execute(held.join(RunChangeRow).where(RunChangeRow.run_id == run))
    }
    members = [each for each in members if each.is_reviewable]
    disk = _PinsOnDisk(goldens, {ids.family_of(each.subject) for each in members})
    fates = {each.id: fate for each in members if (fate := disk.fate(changes[each.id]))}
    accepted = Acceptances(
        [each for each in members if each.id not in fates], _accepted_causes(connection, run)
    )
    missing = accepted.missing()
    for each in accepted.members:
        if each.subject in attempt.refused:
            fates[each.id] = Fate("refused", attempt.refused[each.subject])
        elif each.subject in attempt.changed:
            fates[each.id] = Fate("changed", "output")
        elif missing[each.id] and each.id in accepted.causes:
            fates[each.id] = Fate("waiting", causes=missing[each.id])
        else:
            fates[each.id] = _OPEN
    listed = {row.subject for row in changes.values()}
    return PinningProgress(changes, fates, accepted, attempt, sorted(attempt.changed - listed))


def store(connection: Connection, run: int, progress: PinningProgress) -> None:
    """Makes the stored states, which filters, counts and the API read, agree with the pin files."""
    pinned = {change for change, fate in progress.fates.items() if fate.stage == "pinned"}
    # A pinned change needs no acceptance. If git takes the pin back, the change is to review again.
    connection.execute(delete(StanceRow).where(among(connection, StanceRow.change_id, pinned)))
    states = {approvals.APPROVED: pinned, approvals.PENDING: progress.changes.keys() - pinned}
    approvals.set_states(connection, states, [run])


def _accepted_causes(connection: Connection, run: int) -> dict[int, set[str]]:
    here = (RunChangeRow.change_id == StanceRow.change_id) & (RunChangeRow.causes == StanceRow.causes)
    query = select(StanceRow.change_id, StanceRow.cause).join(RunChangeRow, here)
    found: dict[int, set[str]] = defaultdict(set)
    for change, cause in connection.execute(query.where(RunChangeRow.run_id == run, StanceRow.approves)):
        found[change].add(cause)
    return dict(found)


class _PinsOnDisk:
    def __init__(self, goldens: Goldens, families: Set[str]) -> None:
        self._goldens = goldens
        self._files = {family: goldens.read(family) for family in families & set(goldens.families())}
        self._reason = cache(self._read_reason)

    def fate(self, change: AnyRow) -> Fate | None:
        """None while the pin is still the one that the change starts from."""
        file = self._files.get(ids.family_of(change.subject))
        if "/" in change.subject:
            pin = file.pins.get(change.subject) if file else None
            now, blessing = (
                state(content_of(pin), is_exact(file.rules if file else None)),
                pin.blessing if pin else "",
            )
            # New rules may compare the old pin in the other way.
            is_untouched = change.old in (state(content_of(pin), exact) for exact in (True, False))
        else:
            now, blessing = (rules_state(file.rules), file.rules_blessing) if file else (ABSENT, "")
            is_untouched = change.old == now
        if now == change.new:
            return Fate("pinned", self._reason(blessing))
        return None if is_untouched else Fate("changed", "pin")

    def _read_reason(self, blessing: str) -> str:
        with suppress(GoldenError, OSError):  # A removed pin names no blessing.
            return self._goldens.read_blessing(blessing).reason
        return ""
