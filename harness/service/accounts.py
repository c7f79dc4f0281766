"""Projects, accounts, roles and tokens. Each change to them is logged."""

import re
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, select

from harness import ids
from harness.errors import GoldenError, nearest
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import insert
from harness.pins.db.models import LOCAL, ProjectRow
from harness.service import access, audit
from harness.service.access import Role
from harness.service.errors import NotFound
from harness.service.models import AccountRow, CredentialRow, IdentityRow, MemberRow

_NO_REPLY = re.compile(r"email:(?:\d+\+)?(.+)@users\.noreply\.github\.com")


def identities(written: Iterable[str]) -> set[str]:
    """`email:...` and `login:...` as they are compared. GitHub's private addresses name a login too."""
    found = {identity.strip().lower() for identity in written}
    return found | {f"login:{match[1]}" for each in found if (match := _NO_REPLY.fullmatch(each))}


def identities_of(connection: Connection, account: str) -> list[str]:
    own = connection.scalars(select(IdentityRow.identity).where(IdentityRow.account == account))
    return [f"account:{account}", *own]


def set_project(connection: Connection, actor: str, name: str, repository: str | None = None) -> None:
    if name == LOCAL:
        raise GoldenError(f"{LOCAL!r} is the name of every checkout's own project. Choose another.")
    if repository and not re.fullmatch(r"[-\w]+/(?!\.+$)[-\w.]+", repository, re.ASCII):
        raise GoldenError(f"{repository!r} is no repository. Write owner/name.")
    row = insert(connection, ProjectRow).values(name=ids.check_name(name, "a project"), repository=repository)
    renaming = row.on_conflict_do_update(index_elements=["name"], set_={"repository": repository or None})
    connection.execute(row.on_conflict_do_nothing() if repository is None else renaming)
    audit.record(connection, name, actor, "set project", f"{name} {repository or ''}".strip())


def add_account(connection: Connection, actor: str, name: str, written: Iterable[str]) -> None:
    """Adds to an account that exists. Nothing is taken away, so an author cannot shed an address."""
    connection.execute(insert(connection, AccountRow).values(name=name).on_conflict_do_nothing())
    for identity in (wanted := sorted(identities(written))):
        connection.execute(
            insert(connection, IdentityRow).values(identity=identity, account=name).on_conflict_do_nothing()
        )
        owner = connection.scalar(select(IdentityRow.account).where(IdentityRow.identity == identity))
        if owner != name:
            raise GoldenError(f"{identity} belongs to {owner}. One person has one account, so use that.")
    audit.record(connection, None, actor, "set account", " ".join([name, *wanted]))


def set_role(connection: Connection, actor: str, project: str, account: str, role: Role | None) -> None:
    require(connection, ProjectRow, project)
    require(connection, AccountRow, account)
    connection.execute(delete(MemberRow).where(MemberRow.project == project, MemberRow.account == account))
    if role:
        connection.execute(insert(connection, MemberRow).values(project=project, account=account, role=role))
    audit.record(connection, project, actor, "set role", f"{account}: {role or 'none'}")


def issue_token(
    connection: Connection, actor: str, label: str, *, account: str | None = None, project: str | None = None
) -> tuple[int, str]:
    if not 0 < len(label.strip()) <= 100:
        raise GoldenError("a token needs a label of up to 100 characters, such as `laptop`.")
    require(connection, AccountRow if account else ProjectRow, account or project or "")
    number, secret = access.issue(connection, "token", label.strip(), account=account, project=project)
    audit.record(
        connection, project, actor, "issue token", f"{number} ({label.strip()}) for {account or 'CI'}"
    )
    return number, secret


def issue_link(connection: Connection, actor: str, account: str) -> str:
    require(connection, AccountRow, account)
    audit.record(connection, None, actor, "issue sign-in link", account)
    return access.issue(connection, "link", "sign-in link", account=account)[1]


def credentials(connection: Connection, **holder: str) -> Sequence[AnyRow]:
    """Those with the given `account`, `project` or `kind`."""
    columns = [column for column in CredentialRow.__table__.c if column.name != "digest"]
    return connection.execute(select(*columns).filter_by(**holder).order_by(CredentialRow.id)).all()


def revoke(connection: Connection, actor: str, number: int, **holder: str) -> None:
    found = next((row for row in credentials(connection, **holder) if row.id == number), None)
    if not found:
        raise NotFound(f"there is no token {number}. List them to see their numbers.")
    connection.execute(delete(CredentialRow).where(CredentialRow.id == number))
    audit.record(connection, found.project, actor, f"revoke {found.kind}", f"{number} ({found.label})")


def require(connection: Connection, table: type[ProjectRow] | type[AccountRow], name: str) -> None:
    if not connection.scalar(select(table.name).where(table.name == name)):
        what = "project" if table is ProjectRow else "account"
        hint = nearest(name, connection.scalars(select(table.name))) if table is ProjectRow else ""
        raise NotFound(f"there is no {what} {name!r}; `golden admin {what}` adds one. {hint}".strip())
