"""Finding a case or a cause, and downloading a text."""

from itertools import islice

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import or_, select

from harness.pins.db import texts
from harness.pins.db.models import PinRow
from harness.service.context import Served, Viewer
from harness.service.errors import NotFound
from harness.service.models import CauseRow, RunRow
from harness.service.pages import comparing
from harness.service.pages.page import ThisPage
from harness.service.pages.search import SearchText, words_of

router = APIRouter(prefix="/p/{project}", include_in_schema=False)

_CASES, _CAUSES = 100, 10


@router.get("/cases")
def cases(
    project: str,
    _: Viewer,
    service: Served,
    this: ThisPage,
    prefix: SearchText = "",
    q: SearchText = "",
    after: str = "",
) -> Response:
    """`prefix` is the exact start of an id, as links give it. `q` is what someone typed."""
    words, case = words_of(q), PinRow.case_id
    query = select(case).where(PinRow.project == project, case > after)
    if prefix:
        query = query.where(case.startswith(prefix, autoescape=True))
    # The database narrows the ids down, and the words then decide. SQLite's LIKE ignores case by itself.
    fits = case.like if service.database.is_sqlite else case.ilike
    query = query.where(*(fits(word.like, escape="!") for word in words))
    query = query.where(*(word.fits_as_glob(case, service.database.is_sqlite) for word in words))
    named = [CauseRow.id.startswith(word.text) for word in words if word.may_be_a_cause]
    with service.database.read() as connection:
        with connection.scalars(query.distinct().order_by(case).execution_options(yield_per=1000)) as rows:
            found = list(
                islice((each for each in rows if all(word.finds(each) for word in words)), _CASES + 1)
            )
        newest = (
            select(CauseRow.id, CauseRow.run_id, CauseRow.summary).join(RunRow).order_by(RunRow.id.desc())
        )
        newest = newest.where(RunRow.project == project).limit(_CAUSES)
        causes = connection.execute(newest.where(or_(*named))).all() if named else []
    more = len(found) > _CASES
    return this.render("cases.html", prefix=prefix, q=q, cases=found[:_CASES], more=more, causes=causes)


@router.get("/texts/{digest}")
def whole_text(project: str, digest: str, _: Viewer, service: Served, name: str = "") -> Response:
    with service.database.read() as connection:
        if (data := texts.get(connection, project, digest)) is None:
            raise NotFound(f"{project} has no such text. It may have been pruned.")
    saved_as = comparing.download_name(name) or f"{digest[:12]}.txt"
    return PlainTextResponse(data, headers={"Content-Disposition": f'attachment; filename="{saved_as}"'})
