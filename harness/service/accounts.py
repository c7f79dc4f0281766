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
_FORMS = {
    "email": re.compile(r"(?=.{,254}$)\w[\w.!#$%&'*+/=?^`{|}~\[\]-]*@[\w-]+(\.[\w-]+)*"),
    "login": re.compile(r"\w[\w.-]{,254}(\[bot\])?", re.ASCII),
}


def identities(written: Iterable[str]) -> set[str]:
    """Normalizes `email:...` and `login:...` for comparing. GitHub's private addresses name a login too."""
    found = {identity.strip().lower() for identity in written}
    return found | {f"login:{match[1]}" for each in found if (match := _NO_REPLY.fullmatch(each))}


def identities_of(connection: Connection, account: str) -> list[str]:
    own = connection.scalars(select(IdentityRow.identity).where(IdentityRow.account == account))
    return [f"account:{account}", *own]


def listed(connection: Connection) -> dict[str, list[str]]:
    """Every account, with its identities."""
    names = connection.scalars(select(AccountRow.name).order_by(AccountRow.name))
    found: dict[str, list[str]] = {name: [] for name in names}
    for row in connection.execute(select(IdentityRow).order_by(IdentityRow.identity)):
        found[row.account].append(row.identity)
    return found


def set_project(connection: Connection, actor: str, name: str, repository: str | None = None) -> None:
    if name == LOCAL:
        raise GoldenError(f"{LOCAL!r} is the name of every checkout's own project. Choose another.")
    if repository and not re.fullmatch(r"[-\w]+/(?!\.+$)[-\w.]+", repository, re.ASCII):
        raise GoldenError(f"{repository!r} is no repository. Write owner/name.")
    row = insert(connection, ProjectRow).values(name=ids.check_name(name, "a project"), repository=repository)
    renaming = row.on_conflict_do_update(index_elements=["name"], set_={"repository": repository or None})
    connection.execute(row.on_conflict_do_nothing() if repository is None else renaming)
    audit.record(connection, name, actor, "set project", f"{name} {repository or ''}".strip())


def add_account(
    connection: Connection, actor: str, name: str, written: Iterable[str], removed: Iterable[str] = ()
) -> None:
    """Makes the account if it is new, and adds and removes its `email:...` and `login:...` identities."""
    connection.execute(insert(connection, AccountRow).values(name=name).on_conflict_do_nothing())
    for identity in (dropped := sorted({each.strip().lower() for each in removed})):
        if not connection.execute(delete(IdentityRow).filter_by(identity=identity, account=name)).rowcount:
            raise NotFound(f"{name} has no {identity}. `golden admin accounts` lists what each account has.")
    for identity in (wanted := sorted(identities(map(_checked, written)))):
        connection.execute(
            insert(connection, IdentityRow).values(identity=identity, account=name).on_conflict_do_nothing()
        )
        owner = connection.scalar(select(IdentityRow.account).where(IdentityRow.identity == identity))
        if owner != name:
            raise GoldenError(f"{identity} belongs to {owner}. One person has one account, so use that.")
    what = " ".join([name, *wanted, *(f"without {each}" for each in dropped)])
    audit.record(connection, None, actor, "set account", what, account=name)


def _checked(identity: str) -> str:
    """An identity that no commit can match would let its owner approve their own changes."""
    kind, _, value = identity.partition(":")
    if not _FORMS[kind].fullmatch(value):
        example = "name@example.com" if kind == "email" else "name"
        raise GoldenError(
            f"{value!r:.300} is not one plain {kind}. Write it as {example}, and repeat --{kind} for each."
        )
    return identity


def has_address(connection: Connection, account: str) -> bool:
    own = (each.partition(":") for each in identities_of(connection, account))
    return any(kind == "email" and _FORMS[kind].fullmatch(value) for kind, _, value in own)


def remove_account(connection: Connection, actor: str, name: str) -> None:
    """Ends its roles, tokens, sessions and links. Its decisions stand, and the log keeps its name."""
    require(connection, AccountRow, name)
    for project in connection.scalars(select(MemberRow.project).where(MemberRow.account == name)).all():
        set_role(connection, actor, project, name, None)
    what = " ".join([name, *sorted(identities_of(connection, name)[1:])])
    for table in (CredentialRow, IdentityRow):
        connection.execute(delete(table).where(table.account == name))
    connection.execute(delete(AccountRow).where(AccountRow.name == name))
    audit.record(connection, None, actor, "remove account", what, account=name)


def role_of(connection: Connection, project: str, account: str) -> str | None:
    return connection.scalar(select(MemberRow.role).filter_by(project=project, account=account))


def set_role_as_admin(
    connection: Connection, actor: str, project: str, account: str, role: Role | None
) -> None:
    """Unlike the operator, a project's admins could not undo leaving it with none. So that is refused."""
    set_role(connection, actor, project, account, role)
    if not connection.scalar(select(MemberRow.account).filter_by(project=project, role=Role.ADMIN).limit(1)):
        raise GoldenError(f"{account} is the last admin of {project}. Make someone else an admin first.")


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
    what = f"{number} ({label.strip()}) for {account or 'CI'}"
    audit.record(connection, project, actor, "issue token", what, account=account)
    return number, secret


def issue_link(connection: Connection, actor: str, account: str) -> str:
    require(connection, AccountRow, account)
    number, secret = access.issue(connection, "link", "sign-in link", account=account)
    audit.record(connection, None, actor, "issue sign-in link", f"{number} for {account}", account=account)
    return secret


def credentials(connection: Connection, **holder: str) -> Sequence[AnyRow]:
    """The tokens, sessions and links that have the given `account`, `project` or `kind`."""
    columns = [column for column in CredentialRow.__table__.c if column.name != "digest"]
    return connection.execute(select(*columns).filter_by(**holder).order_by(CredentialRow.id)).all()


def revoke(connection: Connection, actor: str, number: int, **holder: str) -> None:
    found = next((row for row in credentials(connection, **holder) if row.id == number), None)
    if not found:
        raise NotFound(f"there is no token {number}. List them to see their numbers.")
    connection.execute(delete(CredentialRow).where(CredentialRow.id == number))
    what = f"{number} ({found.label}) of {found.account or 'CI'}"
    audit.record(connection, found.project, actor, f"revoke {found.kind}", what, account=found.account)


def require(connection: Connection, table: type[ProjectRow] | type[AccountRow], name: str) -> None:
    if not connection.scalar(select(table.name).where(table.name == name)):
        what = "project" if table is ProjectRow else "account"
        hint = nearest(name, connection.scalars(select(table.name))) if table is ProjectRow else ""
        raise NotFound(f"there is no {what} {name!r}; `golden admin {what}` adds one. {hint}".strip())
