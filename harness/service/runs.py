"""Reading a run back: its changes, and where each cause stands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Select, select

from harness.db.columns import AnyRow
from harness.db.models import CauseRow, ChangeRow, RunChangeRow, RunRow, StanceRow
from harness.review.messages import CauseStatus, RunDetail, RunStatus
from harness.service import approvals
from harness.service.approvals import APPROVED, REJECTED
from harness.service.errors import NotFound
from harness.service.settings import Settings

State = Literal["approved", "rejected", "pending"]


def of_project(project: str) -> Select[*tuple[Any, ...]]:
    """Without the large columns."""
    columns = [column for column in RunRow.__table__.c if column.name not in ("pin_files", "faults")]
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


def members(connection: Connection, run_id: int) -> Sequence[AnyRow]:
    """Each change of a run, with its id, subject, state, causes and status."""
    columns = ChangeRow.id, ChangeRow.subject, ChangeRow.state, RunChangeRow.causes, RunChangeRow.status
    return connection.execute(select(*columns).join(RunChangeRow).where(RunChangeRow.run_id == run_id)).all()


@dataclass(frozen=True)
class Standing:
    """Of one cause in one run."""

    members: list[AnyRow]
    approved: int  # Members on which this cause is approved. They may still wait on another.
    rejected: int

    @property
    def state(self) -> State:
        return (
            "rejected" if self.rejected else "approved" if self.approved == len(self.members) else "pending"
        )


def standings(connection: Connection, run_id: int, changes: Iterable[AnyRow]) -> Mapping[str, Standing]:
    held = select(StanceRow.change_id, StanceRow.causes, StanceRow.cause, StanceRow.approves).join(
        RunChangeRow, RunChangeRow.change_id == StanceRow.change_id
    )
    stances = set(map(tuple, connection.execute(held.where(RunChangeRow.run_id == run_id))))
    by_cause: dict[str, list[AnyRow]] = defaultdict(list)
    approved, rejected = defaultdict[str, int](int), defaultdict[str, int](int)
    for row in changes:
        change, _, state, causes, _ = row
        named = causes.split()
        # A rejection made where the change was grouped otherwise counts against all its causes here.
        against = [cause for cause in named if (change, causes, cause, False) in stances] or named
        for cause in named:
            by_cause[cause].append(row)
            approved[cause] += state == APPROVED or (change, causes, cause, True) in stances
            rejected[cause] += state == REJECTED and cause in against
    return {cause: Standing(rows, approved[cause], rejected[cause]) for cause, rows in by_cause.items()}


def status(settings: Settings, run: AnyRow) -> RunStatus:
    fields = {name: getattr(run, name) for name in RunStatus.model_fields if name != "url"}
    return RunStatus(**fields, url=settings.run_url(run.project, run.id))


def detail(connection: Connection, settings: Settings, project: str, run_id: int) -> RunDetail:
    run, changes = find(connection, project, run_id), members(connection, run_id)
    standing = standings(connection, run_id, changes)
    query = select(CauseRow.id, CauseRow.summary, CauseRow.reach).where(CauseRow.run_id == run_id)
    causes = [
        CauseStatus(
            id=cause,
            summary=summary,
            reach=reach,
            cases=sorted(row.subject for row in standing[cause].members),
            state=standing[cause].state,
        )
        for cause, summary, reach in connection.execute(query.order_by(CauseRow.rank))
    ]
    rejected = [row.id for row in changes if row.state == REJECTED]
    rejections = approvals.reviews(connection, settings, project, rejected, approves=False)
    return RunDetail(**dict(status(settings, run)), causes=causes, rejections=rejections)
