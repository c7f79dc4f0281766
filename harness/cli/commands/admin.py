"""`golden admin`: the operator's commands, which work directly on a team server's database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.commands.serve import DEFAULT_PORT, TEAM_DATABASE, DatabaseUrl
from harness.errors import GoldenError, nearest
from harness.report.terminal import Terminal
lazy from harness.ids import check_name
lazy from harness.pins.db.connection import Database
lazy from harness.service import accounts, audit, maintenance, trunk
lazy from harness.service.access import Role

if TYPE_CHECKING:
    from sqlalchemy import Connection


admin = typer.Typer(
    name="admin", help="Set up and look after a team server.", no_args_is_help=True, rich_markup_mode=None
)
OPERATOR = "(operator)"


@contextmanager
def _opened(url: str | None) -> Iterator[Database]:
    with Database(url or TEAM_DATABASE).opened() as database:
        yield database


@contextmanager
def _writing(url: str | None) -> Iterator[Connection]:
    with _opened(url) as database, database.write() as connection:
        yield connection


@admin.command()
def project(
    name: str,
    repository: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="For GitHub statuses.")] = None,
    database: DatabaseUrl = None,
) -> None:
    """Add a project. Example: golden admin project compiler --repository acme/compiler"""
    with _writing(database) as connection:
        accounts.set_project(connection, OPERATOR, name, repository)
    Terminal().say(f"{name} is set up. For its CI: golden admin token --project {name}")


@admin.command()
def account(
    name: str,
    email: Annotated[
        list[str] | None, typer.Option(help="Each address that they commit or sign in with.")
    ] = None,
    login: Annotated[list[str] | None, typer.Option(help="Each of their forge logins.")] = None,
    remove_email: Annotated[list[str] | None, typer.Option(help="An address to take away.")] = None,
    remove_login: Annotated[list[str] | None, typer.Option(help="A login to take away.")] = None,
    database: DatabaseUrl = None,
) -> None:
    """Add an account, or change one. Example: golden admin account NAME --email NAME@example.com"""
    added, removed = _identities(email, login), _identities(remove_email, remove_login)
    with _writing(database) as connection:
        accounts.add_account(connection, OPERATOR, check_name(name, "an account"), added, removed)
        if not accounts.has_address(connection, name):
            raise GoldenError(
                f"{name} would have no email address, so their own changes would not be known as theirs. "
                f"Give one with --email, or run: golden admin remove-account {name}"
            )
    Terminal().say(f"{name} is set up. Next: golden admin role PROJECT {name} reviewer")


def _identities(emails: list[str] | None, logins: list[str] | None) -> list[str]:
    return [*(f"email:{e.strip()}" for e in emails or ()), *(f"login:{e.strip()}" for e in logins or ())]


@admin.command("accounts")
def list_accounts(database: DatabaseUrl = None) -> None:
    """List the accounts, with their addresses and logins. Example: golden admin accounts"""
    with _writing(database) as connection:
        for name, identities in accounts.listed(connection).items():
            Terminal().say("  ".join([name, *identities]))


@admin.command()
def remove_account(name: str, database: DatabaseUrl = None) -> None:
    """Remove an account, with its roles and tokens. Example: golden admin remove-account NAME"""
    with _writing(database) as connection:
        accounts.remove_account(connection, OPERATOR, name)
    Terminal().say(f"Removed {name}. Their decisions stand until somebody revokes them.")


@admin.command()
def role(
    project: str,
    account: str,
    role: Annotated[str, typer.Argument(help="viewer, submitter, reviewer, admin or none.")],
    database: DatabaseUrl = None,
) -> None:
    """Give an account its role in a project. Example: golden admin role compiler NAME reviewer"""
    if role not in (names := [*Role, "none"]):
        raise GoldenError(f"there is no role {role!r}. {nearest(role, map(str, names))}")
    with _writing(database) as connection:
        accounts.set_role(connection, OPERATOR, project, account, None if role == "none" else Role(role))
    Terminal().say(f"{account} is now {role} in {project}.")


@admin.command()
def link(
    account: str,
    url: Annotated[
        str, typer.Option("--url", envvar="GOLDEN_URL", metavar="URL")
    ] = f"http://127.0.0.1:{DEFAULT_PORT}",
    database: DatabaseUrl = None,
) -> None:
    """Print a sign-in link that works once, within a day. Example: golden admin link NAME"""
    with _writing(database) as connection:
        secret = accounts.issue_link(connection, OPERATOR, account)
    Terminal().say(f"{url.rstrip('/')}/sign-in/link/{secret}")


@admin.command()
def token(
    project: Annotated[str | None, typer.Option(help="For CI: it can upload and never approve.")] = None,
    account: Annotated[str | None, typer.Option(help="For a person: it has their roles.")] = None,
    label: str = "default",
    database: DatabaseUrl = None,
) -> None:
    """Print a new token. Example: golden admin token --project compiler --label actions"""
    if bool(project) == bool(account):
        raise GoldenError("a token is for CI or for a person. Give one of --project and --account.")
    with _writing(database) as connection:
        _, secret = accounts.issue_token(connection, OPERATOR, label, account=account, project=project)
    Terminal().say(secret)


@admin.command()
def tokens(database: DatabaseUrl = None) -> None:
    """List tokens, sessions and unused links. Example: golden admin tokens"""
    with _writing(database) as connection:
        for row in accounts.credentials(connection):
            Terminal().say(f"{row.id:>6}  {row.kind:8} {row.account or f'CI of {row.project}'}  {row.label}")


@admin.command()
def revoke(number: int, database: DatabaseUrl = None) -> None:
    """End a token, session or link at once. Example: golden admin revoke 7"""
    with _writing(database) as connection:
        accounts.revoke(connection, OPERATOR, number)
    Terminal().say(f"Revoked {number}.")


@admin.command()
def log(
    last: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="How many entries to show.")] = 100,
    database: DatabaseUrl = None,
) -> None:
    """Show the log of every project and account, oldest first. Example: golden admin log --last 20"""
    with _opened(database) as opened, opened.read() as connection:
        entries = audit.entries(connection, most=last)
    for each in reversed(entries):
        where = f"{each.id:>6}  {each.time:%Y-%m-%d %H:%M} UTC  {each.project or '-'}"
        line = f"{where}  {each.actor}  {each.action}: {each.what}  {each.comment}"
        Terminal().say(line.replace("\n", " ").rstrip())  # A label or a comment must not forge an entry.


@admin.command()
def restart_trunk(project: str, database: DatabaseUrl = None) -> None:
    """Let the trunk's next run choose its base. Example: golden admin restart-trunk compiler"""
    with _opened(database) as opened, opened.write(project) as connection:
        trunk.restart(connection, OPERATOR, project)
    Terminal().say("Now run, from CI: check-golden --server URL --trunk --base REV")


@admin.command()
def backup(file: Path, database: DatabaseUrl = None) -> None:
    """Copy the database, while the server runs. Example: golden admin backup golden.backup"""
    with _opened(database) as opened:
        Terminal().say(f"Wrote {maintenance.backup(opened, file):,} rows to {file}.")


@admin.command()
def restore(file: Path, database: DatabaseUrl = None) -> None:
    """Fill a new database from a backup. Example: golden admin restore golden.backup"""
    with _opened(database) as opened:
        Terminal().say(f"Restored {maintenance.restore(opened, file):,} rows.")


@admin.command()
def prune(days: Annotated[int, typer.Option(min=0, max=36500)] = 90, database: DatabaseUrl = None) -> None:
    """Delete old runs that nobody reviewed. Blessed text stays. Example: golden admin prune --days 30"""
    with _opened(database) as opened:
        runs, texts = maintenance.prune(opened, OPERATOR, days)
    Terminal().say(f"Deleted {runs:,} runs and {texts:,} texts.")


COMMANDS = (admin,)
