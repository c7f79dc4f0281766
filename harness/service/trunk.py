"""What the server knows of the trunk, and checks other runs against."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, and_, select, update

from harness.errors import GoldenError
from harness.gate.review.api_models import RunUpload
from harness.pins.db.models import ProjectRow
from harness.pins.file import FamilyPins
from harness.service import accounts, audit, pinfiles
from harness.service.models import RunRow

_RECORDED = and_(RunRow.trunk, RunRow.complete)
PASSED: ColumnElement[bool] = and_(_RECORDED, RunRow.verdict == "pass")


def check_base(connection: Connection, actor: str, project: str, base: str | None) -> None:
    """A trunk run's base must have passed, or the run would skip review of what was pushed before it."""
    passed = select(RunRow.id).where(RunRow.project == project, PASSED).limit(1)
    if not connection.scalar(passed):
        audit.record(connection, project, actor, "start trunk", f"the pins of {base} need no review")
    elif not connection.scalar(passed.where(RunRow.head == base)):
        raise GoldenError(
            f"the trunk has not passed at {base}, so that cannot be its base. Run the gate again; "
            "or if history was rewritten, have an operator run `golden admin restart-trunk`."
        )


def check_base_pins(connection: Connection, project: str, upload: RunUpload) -> None:
    """A branch can lead the gate to another project's pins, as by making the project's folder a link."""
    base, claimed = upload.origin.base, upload.base_pins
    query = select(RunRow.pin_files).where(RunRow.project == project, _RECORDED, RunRow.head == base)
    known = connection.scalar(query.order_by(RunRow.id.desc()).limit(1)) if base else None
    if known is None:
        return

    def read(files: Mapping[str, str], family: str) -> FamilyPins | None:
        return pinfiles.read(connection, project, family, files[family]) if family in files else None

    # Another release may write the same pins with other comments, so differing files are read.
    differing = {family for family, _ in known.items() ^ claimed.items()}
    if any(read(known, family) != read(claimed, family) for family in differing):
        raise GoldenError(
            f"the run's pins for its base {base} are not those that the trunk had there. "
            "Run the gate in the folder that the trunk's job uses, and move a project only with `git mv`."
        )


def restart(connection: Connection, actor: str, project: str) -> None:
    """Forgets where the trunk has passed."""
    accounts.require(connection, ProjectRow, project)
    connection.execute(update(RunRow).where(RunRow.project == project, PASSED).values(complete=False))
    audit.record(connection, project, actor, "restart trunk", "its next run may choose a base")
