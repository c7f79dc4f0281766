"""A case's pins: those that the trunk has had, in order, and the blessings that never reached it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, and_, select

from harness.gate.review.api_models import LONGEST_REASON, MAX_REASONS
from harness.gate.review.origin import words
from harness.history.line import PinMove
from harness.outcomes import Content
from harness.pins.changes import state
from harness.pins.db import pins
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.pins.db.models import BlessingRow, PinRow
from harness.service.approvals import APPROVED
from harness.service.models import (
    AuditRow,
    ChangeRow,
    RunChangeRow,
    RunRow,
    StanceRow,
    TrunkCommitRow,
    TrunkPinRow,
)
from harness.service.pages.stances import DECISION


@dataclass
class HistoryEntry:
    key: str  # Names it in a link: the id of its blessing, unless an earlier entry has that.
    blessing: str
    content: Content | None  # None is a removal.
    digest: str  # The deciding one.
    commit: AnyRow | None = None  # Of the trunk.
    is_revert: bool = False
    record: AnyRow | None = None
    before: HistoryEntry | None = None  # The pin that it replaced, or would replace.
    run: AnyRow | None = None  # For a branch's blessing, the latest run that has it.
    decisions: list[AnyRow] = field(default_factory=list)


@dataclass(frozen=True)
class CaseHistory:
    line: list[HistoryEntry]  # Newest first, as are the others.
    branches: list[HistoryEntry]

    @property
    def entries(self) -> list[HistoryEntry]:
        return [*self.line, *self.branches]


def lines(connection: Connection, project: str, exact: Mapping[str, bool]) -> dict[str, list[HistoryEntry]]:
    """The trunk's pins of each case, oldest first. `exact` says by case whether its bytes are compared."""
    same_commit = and_(
        TrunkCommitRow.project == TrunkPinRow.project, TrunkCommitRow.position == TrunkPinRow.position
    )
    query = select(TrunkPinRow, TrunkCommitRow.sha, TrunkCommitRow.time, TrunkCommitRow.title).join(
        TrunkCommitRow, same_commit
    )
    query = query.where(TrunkPinRow.project == project, among(connection, TrunkPinRow.case_id, exact))
    found: dict[str, list[HistoryEntry]] = defaultdict(list)
    seen: set[tuple[str, str, str]] = set()
    for row in connection.execute(query.order_by(TrunkPinRow.position, TrunkPinRow.step)):
        case, blessing, content = PinMove.parsed(row.pin)
        digest, before = state(content, exact[case]), next(reversed(found[case]), None)
        if before and (before.blessing, before.digest) == (blessing, digest):
            continue  # A cosmetic re-pin.
        is_revert = bool(content) and (case, blessing, digest) in seen
        key = blessing if content and not is_revert else f"{row.position}.{row.step}"
        found[case].append(HistoryEntry(key, blessing, content, digest, row, is_revert, before=before))
        seen.add((case, blessing, digest))
    return found


def history(connection: Connection, project: str, case: str, exact: bool, guess: bool) -> CaseHistory:
    """With `guess` the trunk's line is not known, so the blessings that no branch proposes stand in."""
    line = lines(connection, project, {case: exact})[case]
    record = [column for column in BlessingRow.__table__.c if column.name != "changes"]
    query = select(PinRow.raw, PinRow.canonical, PinRow.refusal, *record).join(BlessingRow)
    query = query.where(PinRow.project == project, PinRow.case_id == case)
    records = {row.id: row for row in connection.execute(query.order_by(BlessingRow.time, BlessingRow.id))}
    changes, holders = _Changes(connection, project, case), _holders(connection, project, case)

    on_line, branches = {entry.blessing for entry in line}, []
    for row in records.values():
        if row.id not in on_line:
            content = pins.content(row.raw, row.canonical, row.refusal)
            entry = HistoryEntry(row.id, row.id, content, state(content, exact))
            entry.run = _holder(holders[entry.digest], row.reason)
            if guess and not entry.run:
                entry.before = next(reversed(line), None)
                line.append(entry)
            else:
                branches.append(entry)

    by_blessing = {entry.blessing: entry for entry in (*branches, *line)}
    for at, entry in enumerate(line):
        entry.decisions = changes.decisions(entry.digest, changes.leading_to(line[: at + 1]))
    for entry in branches:
        change = changes.by_id[entry.run.change_id] if entry.run else None
        entry.before = by_blessing.get(change.blessing) if change else next(reversed(line), None)
        entry.decisions = changes.decisions(entry.digest, [change] if change else [])
    for entry in (*line, *branches):
        entry.record = records.get(entry.blessing)
    return CaseHistory(line[::-1], branches[::-1])


def _holders(connection: Connection, project: str, case: str) -> dict[str, list[AnyRow]]:
    """By digest, the runs of branches that pin the case to it, newest first."""
    run = RunRow.id, RunRow.branch, RunRow.pull_request, RunRow.reasons
    query = (
        select(ChangeRow.new, RunChangeRow.change_id, *run)
        .select_from(ChangeRow)
        .join(RunChangeRow)
        .join(RunRow)
    )
    query = query.where(
        ChangeRow.project == project, ChangeRow.subject == case, RunChangeRow.pinned, ~RunRow.trunk
    )
    found: dict[str, list[AnyRow]] = defaultdict(list)
    for row in connection.execute(query.order_by(RunRow.id.desc())):
        found[row.new].append(row)
    return found


def _holder(runs: Sequence[AnyRow], reason: str) -> AnyRow | None:
    """Two blessings may pin the same output, so a run's own is told by its reason, if the run lists all."""
    named = (run for run in runs if words(reason, LONGEST_REASON) in run.reasons)
    return next(named, None) or next((run for run in runs if len(run.reasons) in (0, MAX_REASONS)), None)


class _Changes:
    """Every change to one case that any run has shown, and the decisions that stand on them."""

    def __init__(self, connection: Connection, project: str, case: str) -> None:
        of_case = ChangeRow.project == project, ChangeRow.subject == case
        self.by_id = {row.id: row for row in connection.execute(select(ChangeRow).where(*of_case))}
        self._to: dict[str, list[AnyRow]] = defaultdict(list)
        for row in self.by_id.values():
            self._to[row.new].append(row)
        query = select(StanceRow.change_id, *DECISION).select_from(StanceRow).join(AuditRow).join(ChangeRow)
        self._decided: dict[int, list[AnyRow]] = defaultdict(list)
        for decided in connection.execute(query.where(*of_case).distinct()):
            self._decided[decided.change_id].append(decided)

    def leading_to(self, line: Sequence[HistoryEntry]) -> list[AnyRow]:
        """The changes that led to the last entry, without those that gave its output on another occasion."""
        *earlier, entry = line
        starts = set[str]()
        for each in reversed(earlier):
            if each.digest == entry.digest:
                break
            starts.add(each.blessing if each.content else "")
        else:
            starts.add("")
        # A revert ends every earlier approval, and raises `returns` in the changes that follow it.
        reverts = sum(each.is_revert for each in earlier)
        found = [row for row in self._to[entry.digest] if row.blessing in starts and row.returns >= reverts]
        occasion = min((row.returns for row in found), default=0)
        return [row for row in found if row.returns == occasion]

    def decisions(self, digest: str, changes: Iterable[AnyRow]) -> list[AnyRow]:
        """The approvals of those changes that are approved, and every rejection of the output."""
        approved = [change for change in changes if change.state == APPROVED]
        found = {row.id: row for change in approved for row in self._decided[change.id]}
        for change in self._to[digest]:
            found |= {row.id: row for row in self._decided[change.id] if row.action == "reject"}
        return [found[number] for number in sorted(found)]
