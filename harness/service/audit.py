"""The append-only log."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert, select

from harness.pins.db.columns import AnyRow
from harness.service.models import AuditRow

PAGE = 100


def record(
    connection: Connection,
    project: str | None,
    actor: str,
    action: str,
    what: str,
    comment: str = "",
    run_id: int | None = None,
    change_ids: Sequence[int] = (),
) -> int:
    values = {"project": project, "actor": actor, "action": action, "what": what, "comment": comment}
    entry = insert(AuditRow).values(**values, run_id=run_id, change_ids=list(change_ids))
    return connection.execute(entry.returning(AuditRow.id)).scalar_one()


def entries(connection: Connection, project: str | None, before: int | None = None) -> Sequence[AnyRow]:
    """A page, newest first. What concerns no project, such as a new account, is under None."""
    columns = [column for column in AuditRow.__table__.c if column.name not in ("project", "change_ids")]
    query = select(*columns).where(AuditRow.project == project).order_by(AuditRow.id.desc()).limit(PAGE)
    return connection.execute(query.where(AuditRow.id < before) if before else query).all()
