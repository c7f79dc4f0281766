"""The trunk's last pass, which is the base of its next run."""

from sqlalchemy import ColumnElement, Connection, and_, select, update

from harness.errors import GoldenError
from harness.pins.db.models import ProjectRow
from harness.service import accounts, audit
from harness.service.models import RunRow

PASSED: ColumnElement[bool] = and_(RunRow.trunk, RunRow.complete, RunRow.verdict == "pass")


def check_base(connection: Connection, actor: str, project: str, base: str | None) -> None:
    """A base of the run's own choosing would wave through whatever was pushed before it."""
    passed = select(RunRow.id).where(RunRow.project == project, PASSED).limit(1)
    if not connection.scalar(passed):
        audit.record(connection, project, actor, "start trunk", f"the pins of {base} need no review")
    elif not connection.scalar(passed.where(RunRow.head == base)):
        raise GoldenError(
            f"the trunk has not passed at {base}, so that cannot be its base. Run the gate again; "
            "or if history was rewritten, have an operator run `golden admin restart-trunk`."
        )


def restart(connection: Connection, actor: str, project: str) -> None:
    accounts.require(connection, ProjectRow, project)
    connection.execute(update(RunRow).where(RunRow.project == project, PASSED).values(complete=False))
    audit.record(connection, project, actor, "restart trunk", "its next run may choose a base")
