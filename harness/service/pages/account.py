"""Signing in, one's own tokens, and a project's members and CI tokens."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import select

from harness.errors import GoldenError
from harness.service import accounts, audit
from harness.service.access import Role
from harness.service.context import FROM_OUR_PAGE, Admin, Served, SignedIn
from harness.service.models import AuditRow, MemberRow
from harness.service.pages.page import ThisPage
from harness.service.signin import account_of_link, by_link, own_path

router = APIRouter(include_in_schema=False)

Field = Annotated[str, Form()]


@router.get("/sign-in")
def sign_in(this: ThisPage, next: str = "/") -> Response:
    if this.caller:
        return RedirectResponse(own_path(next), 303)
    return this.render("sign-in.html", next=own_path(next), draft=None)


@router.get("/sign-in/link/{secret}")
def offer_link(secret: str, service: Served, this: ThisPage, next: str = "/") -> Response:
    """Chat previews and mail scanners fetch links, so only the page's button uses one up."""
    if service.settings.checkout:  # A checkout's link works any number of times.
        return by_link(secret, service, next)
    return this.render("sign-in-link.html", account=account_of_link(service, secret))


@router.get("/account")
def account(caller: SignedIn, service: Served, this: ThisPage) -> Response:
    with service.database.read() as connection:
        tokens = accounts.credentials(connection, account=caller.name, kind="token")
        identities = accounts.identities_of(connection, caller.name)[1:]
        entries = audit.entries(connection, AuditRow.account == caller.name, most=20)
    return this.render("account.html", entries=entries, tokens=tokens, identities=sorted(identities))


@router.post("/account/tokens", dependencies=FROM_OUR_PAGE)
def issue_own_token(caller: SignedIn, service: Served, this: ThisPage, label: Field = "") -> Response:
    with service.database.write() as connection:
        _, secret = accounts.issue_token(connection, caller.name, label, account=caller.name)
    return this.render("token.html", label=label, secret=secret, back="/account")


@router.post("/account/tokens/{token_id}/revoke", dependencies=FROM_OUR_PAGE)
def revoke_own_token(token_id: int, caller: SignedIn, service: Served) -> Response:
    with service.database.write() as connection:
        accounts.revoke(connection, caller.name, token_id, account=caller.name, kind="token")
    return RedirectResponse("/account", 303)


@router.get("/p/{project}/access")
def project_access(project: str, _: Admin, service: Served, this: ThisPage) -> Response:
    query = select(MemberRow.account, MemberRow.role).where(MemberRow.project == project)
    with service.database.read() as connection:
        members = connection.execute(query.order_by(MemberRow.account)).all()
        tokens = accounts.credentials(connection, project=project)
    return this.render("access.html", members=members, tokens=tokens, roles=list(Role))


@router.post("/p/{project}/members", dependencies=FROM_OUR_PAGE)
def set_member(
    project: str,
    caller: Admin,
    service: Served,
    account: Field,
    role: Annotated[Role | Literal["none"], Form()],
    was: Field = "",
) -> Response:
    """`was` is the role that the page showed. The form that adds a member has none."""
    with service.database.write(project) as connection:
        if role != "none" and (held := accounts.role_of(connection, project, account) or "") != was:
            raise GoldenError(
                f"{account} has {f'the role {held}' if held else 'no role'} now, so nothing was changed. "
                "Reload the list of members, and change the role there."
            )
        accounts.set_role_as_admin(
            connection, caller.name, project, account, None if role == "none" else role
        )
    return RedirectResponse("/account" if account == caller.name else f"/p/{project}/access", 303)


@router.post("/p/{project}/tokens", dependencies=FROM_OUR_PAGE)
def issue_ci_token(
    project: str, caller: Admin, service: Served, this: ThisPage, label: Field = ""
) -> Response:
    with service.database.write(project) as connection:
        _, secret = accounts.issue_token(connection, caller.name, label, project=project)
    return this.render("token.html", label=label, secret=secret, back=f"/p/{project}/access")


@router.post("/p/{project}/tokens/{token_id}/revoke", dependencies=FROM_OUR_PAGE)
def revoke_ci_token(project: str, token_id: int, caller: Admin, service: Served) -> Response:
    with service.database.write(project) as connection:
        accounts.revoke(connection, caller.name, token_id, project=project)
    return RedirectResponse(f"/p/{project}/access", 303)
