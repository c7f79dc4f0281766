"""Drift over time, and the audit log."""

from fastapi import APIRouter, Response
from sqlalchemy import select

from harness.pins.db.columns import now
from harness.service import audit, runs
from harness.service.context import Served, Viewer
from harness.service.models import CheckedRow, RunRow
from harness.service.pages import grid
from harness.service.pages.page import Number, ThisPage, paged

router = APIRouter(prefix="/p/{project}")

_RUNS, _FAMILIES, _STALE_DAYS = 60, 100, 7


@router.get("/drift")
def drift(
    project: str,
    _: Viewer,
    service: Served,
    this: ThisPage,
    trunk: bool = False,
    before: Number = 2**31 - 1,
    page: Number = 1,
) -> Response:
    query = runs.of_project(project).where(RunRow.id < before)
    if trunk:
        query = query.where(RunRow.trunk)
    times = select(CheckedRow.family, CheckedRow.time).where(CheckedRow.project == project)
    with service.database.read() as connection:
        found = connection.execute(query.order_by(RunRow.id.desc()).limit(_RUNS + 1)).all()
        checked = dict(connection.execute(times).all())
        families = grid.trunk_digests(connection, project) or checked
    stalest_first = sorted(families, key=lambda family: (family in checked, checked.get(family), family))
    return this.render(
        "drift.html",
        runs=found[:_RUNS][::-1],
        older=len(found) > _RUNS,
        trunk=trunk,
        listed=paged(stalest_first, page, _FAMILIES),
        checked=checked,
        stale={family for family, time in checked.items() if (now() - time).days >= _STALE_DAYS},
        stale_days=_STALE_DAYS,
    )


@router.get("/audit")
def audit_log(
    project: str, caller: Viewer, service: Served, this: ThisPage, before: Number = 2**31 - 1
) -> Response:
    with service.database.read() as connection:
        entries = audit.entries(connection, audit.of_project(project, caller), before=before)
    return this.render("audit.html", entries=entries, older=len(entries) == audit.PAGE)
