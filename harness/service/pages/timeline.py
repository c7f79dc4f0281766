"""Drift over time, and the audit log."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from fastapi import APIRouter, Response
from sqlalchemy import Connection, Text, cast, func, or_, select

from harness import ids
from harness.pins.changes import is_exact
from harness.pins.db.columns import AnyRow, now
from harness.service import audit
from harness.service.context import Served, Viewer
from harness.service.laptop import line as checkout_line
from harness.service.models import CheckedRow, RunRow, TrunkCommitRow, TrunkPinRow
from harness.service.pages import case_line, grid, trends
from harness.service.pages.page import Number, ThisPage, paged

router = APIRouter(prefix="/p/{project}", include_in_schema=False)

_COMMITS, _FAMILIES, _KERNELS, _STALE_DAYS = 30, 50, 15, 7
_CASES, _PINS = 300, 3000  # The most that one page examines for its charts.


@router.get("/drift")
def drift(
    project: str,
    _: Viewer,
    service: Served,
    this: ThisPage,
    family: str = "",
    before: Number = 2**31 - 1,
    page: Number = 1,
    cases: Number = 1,
    kernels: Number = 1,
) -> Response:
    checkout_line.update(service)
    times = select(CheckedRow.family, CheckedRow.time).where(CheckedRow.project == project)
    with service.database.read() as connection:
        found = _commits(connection, project, before)
        checked = dict(connection.execute(times).all())
        digests = grid.trunk_digests(connection, project)
        busiest, has_more = _most_repinned(connection, project, family, cases)
        files = grid.files(connection, project, digests, set(map(ids.family_of, busiest)))
        exact = {name for name, file in files.items() if is_exact(file.rules)}
        lines = case_line.lines(connection, project, {case: ids.family_of(case) in exact for case in busiest})
        charted = trends.trends(connection, project, lines)
    commits = found[:_COMMITS][::-1]
    stale = {name for name, time in checked.items() if (now() - time).days >= _STALE_DAYS}
    return this.render(
        "drift.html",
        commits=commits,
        older=len(found) > _COMMITS,
        listed=paged(_ranked(digests, commits, stale | digests.keys() - checked.keys()), page, _FAMILIES),
        checked=checked,
        stale=stale,
        family=family,
        trends=paged(charted, kernels, _KERNELS),
        examined=len(lines),
        next_cases=cases + len(busiest) if has_more else None,
    )


def _commits(connection: Connection, project: str, before: int) -> Sequence[AnyRow]:
    """The trunk's commits that moved a pin or were checked, newest first. `run` is None once it is pruned."""
    is_eventful = or_(TrunkCommitRow.run_id.is_not(None), cast(TrunkCommitRow.repinned, Text) != "null")
    query = select(TrunkCommitRow, RunRow.id.label("run")).outerjoin(
        RunRow, RunRow.id == TrunkCommitRow.run_id
    )
    query = query.where(TrunkCommitRow.project == project, TrunkCommitRow.position < before, is_eventful)
    return connection.execute(query.order_by(TrunkCommitRow.position.desc()).limit(_COMMITS + 1)).all()


def _ranked(pinned: Iterable[str], commits: Sequence[AnyRow], neglected: set[str]) -> list[str]:
    """Families that failed most often come first, then those that nobody checks, then the most re-pinned."""
    failed = Counter(name for each in commits for name, counts in (each.found or {}).items() if any(counts))
    repinned = Counter(name for each in commits for name in each.repinned or ())
    families = {*pinned, *failed, *repinned}
    return sorted(families, key=lambda name: (-failed[name], name not in neglected, -repinned[name], name))


def _most_repinned(connection: Connection, project: str, family: str, first: int) -> tuple[list[str], bool]:
    """As many cases as one page can examine, and whether more follow. Slow creep takes many small steps."""
    case, pins = TrunkPinRow.case_id, func.count()
    query = select(case, pins).where(TrunkPinRow.project == project).group_by(case).having(pins > 1)
    if family:
        query = query.where(case.startswith(f"{family}/", autoescape=True))
    rows = connection.execute(query.order_by(pins.desc(), case).offset(first - 1).limit(_CASES + 1)).all()
    fitting = bisect_right(list(accumulate(count for _, count in rows[:_CASES])), _PINS)
    taken = [name for name, _ in rows[: max(fitting, 1)]]
    return taken, len(taken) < len(rows)


@router.get("/audit")
def audit_log(
    project: str, caller: Viewer, service: Served, this: ThisPage, before: Number = 2**31 - 1
) -> Response:
    with service.database.read() as connection:
        entries = audit.entries(connection, audit.of_project(project, caller), before=before)
    return this.render("audit.html", entries=entries, older=len(entries) == audit.PAGE)
