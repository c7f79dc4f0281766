"""A case's history: its pins, who approved each, its kernels' figures, and the diff between any two pins."""

from collections.abc import Sequence

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from harness import ids
from harness.kinds import BUILT_IN
from harness.outcomes import Refusal
from harness.pins.changes import is_exact
from harness.pins.db import texts
from harness.service import runs, trunk_line
from harness.service.context import Served, Viewer
from harness.service.errors import NotFound
from harness.service.laptop import line as checkout_line
from harness.service.models import ChangeRow, RunChangeRow, RunRow
from harness.service.pages import case_line, comparing, grid, trends
from harness.service.pages.case_line import HistoryEntry
from harness.service.pages.comparing import Windowed
from harness.service.pages.page import Number, ThisPage, paged

router = APIRouter(prefix="/p/{project}", include_in_schema=False)

_PINS, _RUNS = 25, 10


@router.get("/history")
def history(
    project: str,
    case: str,
    _: Viewer,
    service: Served,
    this: ThisPage,
    window: Windowed,
    old: str = "",
    new: str = "",
    page: Number = 1,
    branches: Number = 1,
) -> Response:
    checkout_line.update(service)
    with service.database.read() as connection:
        family = ids.family_of(case)
        file = grid.files(connection, project, grid.trunk_digests(connection, project), [family]).get(family)
        rules = file.rules if file else {}
        is_guess = not trunk_line.recent_commits(connection, project)
        found = case_line.history(connection, project, case, is_exact(rules), is_guess)
        holding = (
            runs.of_project(project).join(RunChangeRow, RunChangeRow.run_id == RunRow.id).join(ChangeRow)
        )
        holding = holding.where(ChangeRow.project == project, ChangeRow.subject == case)
        changed_in = connection.execute(holding.order_by(RunRow.id.desc()).limit(_RUNS)).all()
        if not (found.entries or changed_in):
            raise NotFound(f"{project} knows no case {case!r}. Look it up under Coverage.")
        after = _chosen(found.entries, new) if new else next(iter(found.entries), None)
        before = _chosen(found.entries, old) if old else after and after.before
        sides = [_text(connection, project, entry) for entry in (before, after)]
        charted = trends.trends(connection, project, {case: found.line[::-1]})

    kind = rules.get("kind" + "".join(case.partition("#")[1:]), "")
    lacking = [
        entry for entry, (_, text) in zip((before, after), sides, strict=True) if entry and text is None
    ]
    return this.render(
        "history.html",
        case=case,
        entries=found.entries,
        line=paged(found.line, page, _PINS),
        branches=paged(found.branches, branches, _PINS),
        is_guess=is_guess,
        trends=charted,
        changed_in=changed_in,
        before=before,
        after=after,
        lacking=lacking,
        window=window,
        digests=[digest for digest, _ in sides],
        file_names=[comparing.file_name(case, entry.key if entry else "", kind) for entry in (before, after)],
        diff=None
        if lacking or not after
        else comparing.compared(sides[0][1], sides[1][1], kind if kind in BUILT_IN else "text", window),
    )


def _chosen(entries: Sequence[HistoryEntry], key: str) -> HistoryEntry:
    if not (found := next((entry for entry in entries if entry.key == key), None)):
        raise NotFound(f"no blessing {key!r} pinned this case. Choose one from its history.")
    return found


def _text(connection: Connection, project: str, entry: HistoryEntry | None) -> tuple[str | None, str | None]:
    """Its digest, if it is stored, and the text."""
    if not (entry and entry.content):
        return None, ""
    if isinstance(entry.content, Refusal):
        return None, f"{comparing.REFUSED}{entry.content.reason}\n"
    equivalent = texts.raw_digest(connection, project, entry.content.canonical)
    for digest in (entry.content.raw, equivalent, entry.content.canonical):
        if (text := comparing.text(connection, project, digest)) is not None:
            return digest, text
    return None, None
