"""The dependencies that routes ask for: the service, the caller, and a check of the form."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Form, Request

from harness.pins.db.connection import Database
from harness.service import access
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden, NotSignedIn
from harness.service.guard import session_cookie
from harness.service.settings import Settings

_FormField = Annotated[str, Form()]


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller | None = request.state.caller
    if request.state.database_error:
        raise request.state.database_error
    if not caller:
        raise NotSignedIn("sign in first.")
    return caller


def _needing(role: Role) -> Any:
    async def allowed(project: str, caller: Annotated[Caller, Depends(_caller)]) -> Caller:
        caller.require(project, role)
        return caller

    return Depends(allowed)


def csrf_token(request: Request) -> str:
    return access.csrf_token(request.cookies.get(session_cookie(request.app.state.service.settings), ""))


@dataclass(frozen=True)
class Draft:
    """What was typed into a form. If the form is refused, the error page gives it back."""

    comment: str
    back: str  # The form's page.
    form: str  # The form's id on that page.


async def _keep_draft(
    request: Request, comment: _FormField = "", back: _FormField = "", form: _FormField = ""
) -> None:
    request.state.draft = Draft(comment, back, form)


async def _from_our_page(
    request: Request, _: Annotated[Caller, Depends(_caller)], csrf: _FormField = ""
) -> None:
    if not hmac.compare_digest(csrf.encode(errors="replace"), csrf_token(request).encode()):
        raise Forbidden("the form did not come from this server's page. Reload the page and try again.")


Served = Annotated[Service, Depends(_service)]
SignedIn = Annotated[Caller, Depends(_caller)]
Viewer = Annotated[Caller, _needing(Role.VIEWER)]
Submitter = Annotated[Caller, _needing(Role.SUBMITTER)]
Reviewer = Annotated[Caller, _needing(Role.REVIEWER)]
Admin = Annotated[Caller, _needing(Role.ADMIN)]
FROM_OUR_PAGE = [Depends(_keep_draft), Depends(_from_our_page)]
"""The dependencies of every page route that changes something."""
