"""The append-only log."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, insert, or_, select

from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import inserted_id
from harness.service.access import Caller, Role
from harness.service.models import AuditRow, MemberRow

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
    account: str | None = None,
) -> int:
    """An entry concerns either a project or an account."""
    values = {"project": project, "account": account, "actor": actor, "action": action, "what": what}
    entry = insert(AuditRow).values(**values, comment=comment, run_id=run_id, change_ids=list(change_ids))
    return inserted_id(connection, entry)


def of_project(project: str, reader: Caller) -> ColumnElement[bool]:
    """An admin also reads about the members' accounts, since whoever signs in to one can decide here."""
    if not reader.may(project, Role.ADMIN):
        return AuditRow.project == project
    members = select(MemberRow.account).where(MemberRow.project == project)
    return or_(AuditRow.project == project, and_(AuditRow.project.is_(None), AuditRow.account.in_(members)))


def entries(
    connection: Connection, *wanted: ColumnElement[bool], before: int = 2**31 - 1, most: int = PAGE
) -> Sequence[AnyRow]:
    """Newest first."""
    columns = [column for column in AuditRow.__table__.c if column.name != "change_ids"]
    query = select(*columns).where(*wanted, AuditRow.id < before).order_by(AuditRow.id.desc())
    return connection.execute(query.limit(most)).all()
