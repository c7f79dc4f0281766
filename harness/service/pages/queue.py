"""The projects, and what awaits review in one."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import func, select

from harness.project import config
from harness.service import authors, review_queue, runs
from harness.service.context import FROM_OUR_PAGE, Reviewer, Served, SignedIn, Viewer
from harness.service.laptop import refreshing
from harness.service.models import RunRow
from harness.service.pages.page import Number, ThisPage, paged

router = APIRouter(include_in_schema=False)

_WAITING, _RECENT = 50, 25


@router.get("/")
def projects(caller: SignedIn, service: Served, this: ThisPage) -> Response:
    if len(caller.roles) == 1:
        return RedirectResponse(f"/p/{next(iter(caller.roles))}", 303)
    query = select(RunRow.project, func.count()).where(
        RunRow.project.in_(caller.roles), review_queue.is_open()
    )
    with service.database.read() as connection:
        waiting = dict(connection.execute(query.group_by(RunRow.project)).all())
    return this.render("projects.html", waiting=waiting)


@router.get("/p/{project}")
def queue(
    project: str,
    caller: Viewer,
    service: Served,
    this: ThisPage,
    page: Number = 1,
    before: Number = 2**31 - 1,
) -> Response:
    if own := service.settings.checkout:
        last = refreshing.last_check(service.database, config.load(own.root), caller)
        if last.run:
            return RedirectResponse(f"/p/{project}/runs/{last.run}", 303)
        return this.render("no-drift.html", is_lost=last.is_lost)
    first_to_review = (RunRow.pending > 0).desc(), RunRow.seen.desc()
    everything = runs.of_project(project)
    with service.database.read() as connection:
        numbers = (
            select(RunRow.id)
            .where(RunRow.project == project, review_queue.is_open())
            .order_by(*first_to_review)
        )
        listed = paged(connection.scalars(numbers).all(), page, _WAITING)
        waiting = connection.execute(
            everything.where(RunRow.id.in_(listed.rows)).order_by(*first_to_review)
        ).all()
        recent = connection.execute(
            everything.where(RunRow.id < before, ~review_queue.is_open())
            .order_by(RunRow.id.desc())
            .limit(_RECENT + 1)
        ).all()
        written_by = authors.of_runs(connection, [run.id for run in (*waiting, *recent)])
    older = recent[_RECENT - 1].id if len(recent) > _RECENT else None
    return this.render(
        "queue.html",
        listed=listed,
        waiting=waiting,
        recent=recent[:_RECENT],
        older=older,
        authors=written_by,
        idle_days=review_queue.IDLE_DAYS,
    )


@router.post("/p/{project}/runs/{run_id}/dismiss", dependencies=FROM_OUR_PAGE)
def dismiss(project: str, run_id: int, caller: Reviewer, service: Served) -> Response:
    with service.database.write(project) as connection:
        review_queue.dismiss(connection, caller.name, project, run_id)
    return RedirectResponse(f"/p/{project}", 303)
