"""What GitHub must be told. It is noted in the transaction that made it true, so a crash cannot lose it."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from harness.db.columns import now
from harness.db.connection import batches, insert
from harness.db.models import OutboxRow, ProjectRow, RunRow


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
        # `due` stays, since it may be a sender's lease or a wait that GitHub asked for.
        again = {"wanted": OutboxRow.wanted + 1}
        connection.execute(
            row.on_conflict_do_update(index_elements=["project", "kind", "target"], set_=again)
        )
