"""What GitHub must be told. It is noted in the transaction that made it true, so a crash cannot lose it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, case, literal, select, update

from harness.pins.db.columns import Moment, now
from harness.pins.db.connection import Database, batches, insert
from harness.pins.db.models import ProjectRow
from harness.service import audit
from harness.service.models import OutboxRow, RunRow

IN_DOUBT = "?"
"""`last_sent` while a post may or may not have arrived."""

_LEASE = timedelta(minutes=2)  # Longer than any one request can take.
_IDLE = datetime(9000, 1, 1, tzinfo=UTC)  # `due` once all is sent, which keeps the row out of every poll.
_RATE_LIMITED = "rate limited"  # A row with this `error` holds back all rows until it is due.


def announce(connection: Connection, project: str, run_ids: Iterable[int]) -> None:
    if not connection.scalar(select(ProjectRow.repository).where(ProjectRow.name == project)):
        return
    query = select(RunRow.head, RunRow.pull_request).where(RunRow.complete)
    runs = [
        run
        for batch in batches(list(run_ids))
        for run in connection.execute(query.where(RunRow.id.in_(batch)))
    ]
    targets = {("status", run.head) for run in runs}
    targets |= {("comment", str(run.pull_request)) for run in runs if run.pull_request}
    for kind, target in sorted(targets):
        row = insert(connection, OutboxRow).values(project=project, kind=kind, target=target, due=now())
        # Any other `due` stays, since it may be a sender's lease or a wait that GitHub asked for.
        due = case((OutboxRow.due == _IDLE, row.excluded.due), else_=OutboxRow.due)
        again = {"wanted": OutboxRow.wanted + 1, "due": due}
        connection.execute(
            row.on_conflict_do_update(index_elements=["project", "kind", "target"], set_=again)
        )


class LeaseLost(Exception):
    """The sender took too long, and another sender has taken the row over."""


@dataclass
class Lease:
    """One sender's hold on a row. It lasts while the row's `due` is the one that it wrote."""

    database: Database
    repository: str | None
    project: str
    kind: str
    target: str
    wanted: int
    sent: int
    due: datetime
    attempts: int
    error: str | None
    last_sent: str | None
    comment_id: str | None

    @property
    def what(self) -> str:
        return (
            f"the status of {self.target[:10]}" if self.kind == "status" else f"the comment on #{self.target}"
        )

    def before_posting(self) -> None:
        due = now() + _LEASE
        with self.database.write(self.project) as connection:
            self._set(connection, due=due, last_sent=IN_DOUBT)
        self.due = due

    def finish(self) -> None:
        with self.database.write(self.project) as connection:
            self._settle(connection, error=None, last_sent=self.last_sent, comment_id=self.comment_id)
            if self.error not in (None, _RATE_LIMITED):
                audit.record(connection, self.project, "GitHub", "sent", f"{self.what}, after all")

    def fail(self, error: str | None, seconds: float | None) -> None:
        """Logs `error` if it is new. It retries after `seconds`, or with None once there is more to send."""
        standing = error or (None if self.error == _RATE_LIMITED else self.error)
        with self.database.write(self.project) as connection:
            if seconds is None:
                self._settle(connection, error=standing)
            else:
                due = now() + timedelta(seconds=seconds)
                self._set(connection, error=standing, attempts=self.attempts + 1, due=due)
            if error and error != self.error:
                audit.record(connection, self.project, "GitHub", "not sent", self.what, error)

    def pause_all(self, seconds: float) -> None:
        """GitHub limits the token, so every row and every worker must wait."""
        with self.database.write(self.project) as connection:
            self._set(connection, error=_RATE_LIMITED, due=now() + timedelta(seconds=seconds))

    def _settle(self, connection: Connection, **values: Any) -> None:
        due = case((OutboxRow.wanted == self.wanted, literal(_IDLE, Moment)), else_=literal(now(), Moment))
        self._set(connection, sent=self.wanted, attempts=0, due=due, **values)

    def _set(self, connection: Connection, /, **values: Any) -> None:
        row = update(OutboxRow).filter_by(
            project=self.project, kind=self.kind, target=self.target, due=self.due
        )
        if not connection.execute(row.values(values)).rowcount:
            raise LeaseLost


def claim(database: Database) -> Lease | None:
    """Takes a lease on the row that has waited longest."""
    paused = select(OutboxRow.due).where(
        OutboxRow.due > now(), OutboxRow.due < _IDLE, OutboxRow.error == _RATE_LIMITED
    )
    first = (
        select(OutboxRow, ProjectRow.repository)
        .join(ProjectRow)
        .where(OutboxRow.due <= now(), ~paused.correlate(None).exists())
    )
    first = first.order_by(OutboxRow.due).limit(1)
    with database.read() as connection:  # So that an idle poll holds up no writer.
        if not (waiting := connection.execute(first).first()):
            return None
    with database.write(waiting.project) as connection:
        if not (row := connection.execute(first.where(OutboxRow.project == waiting.project)).first()):
            return None
        lease, due = Lease(database, **row._asdict()), now() + _LEASE
        lease._set(connection, due=due)
    lease.due = due
    return lease
