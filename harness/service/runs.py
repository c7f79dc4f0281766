"""Reading a run back: its changes, and where each cause stands."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, and_, distinct, exists, func, select

from harness.gate.review.api_models import CauseState, CauseStatus, RunDetail, RunStatus
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.service import approvals, run_changes, stored_evidence
from harness.service.approvals import APPROVED, PENDING, REJECTED
from harness.service.errors import NotFound
from harness.service.models import REVIEWABLE, CauseRow, ChangeRow, RunChangeRow, RunRow, StanceRow
from harness.service.run_changes import Member, RunChanges
from harness.service.settings import Settings


def of_project(project: str) -> Select[*tuple[Any, ...]]:
    """Without the large columns."""
    large = ("pin_files", "faults", "commits", "kernels")
    columns = [column for column in RunRow.__table__.c if column.name not in large]
    return select(*columns).where(RunRow.project == project)


def find(connection: Connection, project: str, run_id: int) -> AnyRow:
    run = (
        connection.execute(of_project(project).where(RunRow.id == run_id)).first()
        if 0 < run_id < 2**31
        else None
    )
    if not run:
        raise NotFound(f"{project} has no run {run_id}. It may have been pruned; run the gate again.")
    return run


def states(connection: Connection, members: Iterable[Member]) -> dict[int, str]:
    """By change."""
    wanted = among(connection, ChangeRow.id, (member.id for member in members))
    return dict(connection.execute(select(ChangeRow.id, ChangeRow.state).where(wanted)).all())


def any_pending(connection: Connection, members: Iterable[Member]) -> bool:
    wanted = among(connection, ChangeRow.id, (member.id for member in members))
    return bool(connection.scalar(select(ChangeRow.id).where(wanted, ChangeRow.state == PENDING).limit(1)))


def in_state(connection: Connection, run: AnyRow, state: str) -> Sequence[int]:
    query = select(ChangeRow.id).join(RunChangeRow).where(RunChangeRow.run_id == run.id)
    return connection.scalars(query.where(ChangeRow.state == state, RunChangeRow.mark.in_(REVIEWABLE))).all()


@dataclass(frozen=True)
class Standing:
    """Of one cause in one run."""

    members: list[Member]
    reviewable: int  # Members that are not set aside.
    approved: int  # Members on which this cause is approved. They may still wait on another.
    rejected: int

    @property
    def state(self) -> CauseState:
        if not self.reviewable:
            return "set aside"
        return "rejected" if self.rejected else "approved" if self.approved == self.reviewable else "pending"


def standings(connection: Connection, run: AnyRow, shown: RunChanges) -> Mapping[str, Standing]:
    """The database counts, so that no row for each change crosses to us."""
    if not (run.pending or run.rejected):
        return {
            cause: Standing(shown.by_cause[cause], count, count, 0)
            for cause, count in shown.reviewable.items()
        }
    held = select().select_from(RunChangeRow).join(ChangeRow).where(RunChangeRow.run_id == run.id)
    held = held.where(RunChangeRow.mark.in_(REVIEWABLE))
    grouped_alike = and_(
        StanceRow.change_id == RunChangeRow.change_id, StanceRow.causes == RunChangeRow.causes
    )
    counts = {APPROVED: Counter[str](), REJECTED: Counter[str]()}

    # A rejection made where the change was grouped otherwise counts against all its causes here.
    otherwise = and_(ChangeRow.state == REJECTED, ~exists().where(grouped_alike, ~StanceRow.approves))
    whole = held.where((ChangeRow.state == APPROVED) | otherwise).group_by(
        RunChangeRow.causes, ChangeRow.state
    )
    for causes, state, count in connection.execute(
        whole.add_columns(RunChangeRow.causes, ChangeRow.state, func.count())
    ):
        counts[state].update(dict.fromkeys(causes.split(), count))

    columns = StanceRow.cause, StanceRow.approves
    partly = held.join(StanceRow, grouped_alike).where(ChangeRow.state != APPROVED).group_by(*columns)
    for cause, approves, count in connection.execute(
        partly.add_columns(*columns, func.count(distinct(StanceRow.change_id)))
    ):
        counts[APPROVED if approves else REJECTED][cause] += count
    return {
        cause: Standing(members, shown.reviewable[cause], counts[APPROVED][cause], counts[REJECTED][cause])
        for cause, members in shown.by_cause.items()
    }


def status(settings: Settings, run: AnyRow) -> RunStatus:
    fields = {name: getattr(run, name) for name in RunStatus.model_fields if name != "url"}
    return RunStatus(**fields, url=settings.run_url(run.project, run.id))


def detail(connection: Connection, settings: Settings, project: str, run_id: int) -> RunDetail:
    run = find(connection, project, run_id)
    standing = standings(connection, run, run_changes.of(connection, run))
    query = select(CauseRow.id, CauseRow.summary, CauseRow.reach, CauseRow.tally).where(
        CauseRow.run_id == run_id
    )
    causes = [
        CauseStatus(
            id=cause.id,
            summary=cause.summary,
            reach=cause.reach,
            cases=[member.subject for member in standing[cause.id].members],
            state=standing[cause.id].state,
            evidence=stored_evidence.tally_of_cause(connection, run_id, cause, standing[cause.id].members),
        )
        for cause in connection.execute(query.order_by(CauseRow.rank)).all()
    ]
    rejected = in_state(connection, run, REJECTED) if run.rejected else []
    rejections = approvals.reviews(connection, settings, project, rejected, approves=False)
    return RunDetail(
        **dict(status(settings, run)),
        set_aside=run.set_aside,
        causes=causes,
        rejections=rejections,
        faults=stored_evidence.faults(connection, run_id),
        caveats=run.caveats,
        kernels=stored_evidence.kernels(connection, run_id),
    )
