"""Which runs await review: the latest of each branch, until it passes, is dismissed or is abandoned."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select, update

from harness.pins.db.columns import AnyRow, now
from harness.service import audit, runs
from harness.service.models import RunRow

IDLE_DAYS = 14


def is_open() -> ColumnElement[bool]:
    is_active = or_(RunRow.trunk, RunRow.seen > now() - timedelta(IDLE_DAYS))
    return and_(RunRow.is_latest, RunRow.verdict != "pass", ~RunRow.dismissed, is_active)


def enter(connection: Connection, project: str, run_id: int, pushed: str | None) -> bool:
    """Makes an uploaded run the latest of its line, unless it is of an earlier push. Says whether it did."""
    run, this = runs.find(connection, project, run_id), update(RunRow).where(RunRow.id == run_id)
    others = RunRow.project == project, RunRow.line == run.line, RunRow.is_latest, RunRow.id != run_id
    latest = connection.execute(select(RunRow.head, RunRow.commits).where(*others)).first()
    is_latest = not (latest and _is_older(connection, run, latest, pushed))
    if is_latest:
        connection.execute(update(RunRow).where(*others).values(is_latest=False))
    connection.execute(this.values(is_latest=is_latest, dismissed=False, seen=now()))
    return is_latest


def _is_older(connection: Connection, run: AnyRow, latest: AnyRow, pushed: str | None) -> bool:
    """Whether the run is of an earlier push than the latest run.

    An older commit alone does not say so: its job may have been run again, or the branch forced back to it.
    CI's numbers decide, or else `pushed`, which is where the run's clone has the remote's branch.
    """
    if not (run.head and latest.head) or run.head == latest.head:
        return False
    line = RunRow.project == run.project, RunRow.line == run.line, RunRow.head.in_([run.head, latest.head])
    pipeline = connection.scalar(select(func.max(RunRow.pipeline)).where(*line, RunRow.head == latest.head))
    if run.pipeline and pipeline:
        return bool(run.pipeline < pipeline)
    if pushed in (run.head, latest.head):
        return bool(pushed == latest.head)
    if run.head in latest.commits:
        return True
    in_order = select(RunRow.head).where(*line).group_by(RunRow.head).order_by(func.min(RunRow.id))
    return bool(connection.scalar(in_order.limit(1)) == run.head)


def dismiss(connection: Connection, actor: str, project: str, run_id: int) -> None:
    """Takes a run out of the queue until its branch is uploaded again. It decides nothing."""
    run = runs.find(connection, project, run_id)
    connection.execute(update(RunRow).where(RunRow.id == run_id).values(dismissed=True))
    audit.record(connection, project, actor, "dismiss", run.branch or run.title, run_id=run_id)
