"""The dashboard."""

from http import HTTPStatus

from fastapi import Request, Response

from harness.service.pages import account, cases, coverage, deciding, history, queue, review, timeline
from harness.service.pages.page import Page
from harness.service.signin import own_path

ROUTERS = [each.router for each in (queue, review, deciding, cases, history, coverage, timeline, account)]


def refusal(request: Request, status: int, message: str) -> Response:
    """The page for an error. If a form was refused, it keeps the typed comment and leads back to the form."""
    page, draft = Page(request, request.app.state.service), getattr(request.state, "draft", None)
    back = own_path(draft.back) if draft and draft.back else None
    if status == HTTPStatus.UNAUTHORIZED:  # Shown at the wanted URL, so that a reload goes on from there.
        wanted = own_path(page.but()) if request.method == "GET" else back or _referring_page(page)
        return page.render("sign-in.html", status, next=wanted, draft=draft)
    heading = "That did not work" if status == 422 else HTTPStatus(status).phrase
    return page.render("refusal.html", status, heading=heading, message=message, draft=draft, back=back)


def _referring_page(page: Page) -> str:
    return own_path(page.request.headers.get("referer", "").removeprefix(page.settings.url))
