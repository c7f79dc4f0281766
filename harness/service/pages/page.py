"""What every page has: who is looking, links that keep the filters, and paging."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

from harness.pins.db.columns import AnyRow, now
from harness.report.html import templates
from harness.service import decisions
from harness.service.access import Caller
from harness.service.context import Served, csrf_token
from harness.wording import counted

_KEPT = ("risk", "family", "arch", "flavor", "state", "q", "view")
_UNITS = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))

Number = Annotated[int, Query(gt=0, lt=2**31)]


def address(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, safe='/,', errors='replace')}" if given else path


def ago(time: datetime) -> str:
    seconds = int((now() - time).total_seconds())
    return next((f"{counted(seconds // n, unit)} ago" for unit, n in _UNITS if seconds >= n), "just now")


@dataclass(frozen=True)
class Paged[T]:
    rows: Sequence[T]
    number: int
    last: int
    total: int


def paged[T](rows: Sequence[T], number: int, size: int) -> Paged[T]:
    """A page past the end is the last, since a decision can shorten a filtered list."""
    last = max(1, -(-len(rows) // size))
    number = min(number, last)
    return Paged(rows[(number - 1) * size : number * size], number, last, len(rows))


class Page:
    def __init__(self, request: Request, service: Served) -> None:
        self.request, self.settings = request, service.settings
        self.path: str = request.url.path
        self.query: Mapping[str, str] = dict(request.query_params)
        self.kept = {name: self.query[name] for name in _KEPT if self.query.get(name)}
        self.caller: Caller | None = request.state.caller
        self.alone = bool(service.settings.checkout)
        self.csrf = csrf_token(request)
        project = request.path_params.get("project")
        self.project = project if self.caller and project in self.caller.roles else None

    def to(self, path: str, /, **changes: object) -> str:
        """Another page, with the same filters."""
        return address(path, **(self.kept | changes))

    def but(self, /, **changes: object) -> str:
        """This page, with some of its query changed."""
        return address(self.path, **{**self.query, **changes})

    def may_revoke(self, decided: AnyRow) -> bool:
        return bool(self.caller and self.project and decisions.may_revoke(self.caller, self.project, decided))

    def render(self, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        shared = {"page": self, "root": f"/p/{self.project}", "address": address, "ago": ago}
        return HTMLResponse(templates.render(template, **shared, **values), status)


ThisPage = Annotated[Page, Depends()]
