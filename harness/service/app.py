"""The application."""

import gc
import multiprocessing
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import select
from starlette.exceptions import HTTPException

from harness.errors import GoldenError
from harness.gate.review.api_models import SAME_RELEASE, is_of_another_format
from harness.pins.db.connection import Database
from harness.report.html import templates
from harness.service import api, pages, signin
from harness.service.context import Served, Service
from harness.service.errors import DATABASE_ERRORS, DATABASE_IS_DOWN, status_of
from harness.service.github import routes, sender
from harness.service.guard import Guard
from harness.service.settings import Settings
from harness.shipped import shipped

_UNITS = {"too_long": "entries", "string_too_long": "characters"}


def create(settings: Settings | None = None) -> FastAPI:
    """The database must be migrated already."""
    settings = settings or Settings.inherited()
    database = Database(settings.database)
    # No /docs page, since that loads scripts from another host.
    app = FastAPI(
        title="Golden Harness",
        version=version("golden-harness"),
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
    )
    app.state.service = Service(settings, database)
    app.add_middleware(Guard, settings=settings, database=database)
    app.get("/health")(health)
    # `include_router` would build each route a second time, during the first requests.
    for router in (api.router, routes.router, signin.router, *pages.ROUTERS):
        app.router.routes += router.routes
    app.mount("/static", StaticFiles(directory=shipped("web") / "static"))
    for kind in (GoldenError, RequestValidationError, HTTPException, *DATABASE_ERRORS):
        app.add_exception_handler(kind, _refuse)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    templates.compile_all()  # Or the first visitor of each page would wait for that.
    gc.freeze()
    gc.set_threshold(10_000)  # Commands raise it further for speed, but a server runs for months.
    # A fork would hold the locks and connections of the other threads.
    multiprocessing.set_start_method("spawn", force=True)
    settings, database = app.state.service.settings, app.state.service.database
    with sender.sending(settings, settings.github, database) if settings.github else nullcontext():
        yield


def health(service: Served) -> dict[str, str]:
    """Whether the database answers."""
    with service.database.read() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


def _invalid(error: RequestValidationError) -> tuple[int, str]:
    if is_of_another_format(error.errors()):
        return 422, f"the run is from a gate of another release. {SAME_RELEASE}, and run the gate again."
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))[:300]
    if unit := _UNITS.get(first["type"]):
        return 413, f"{where} is over the limit of {first['ctx']['max_length']:,} {unit}. Send fewer at once."
    return 422, f"{where}: {first['msg']}. See /openapi.json."


def _refuse(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case GoldenError():
            status, message = status_of(error), str(error)
        case RequestValidationError():
            status, message = _invalid(error)
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case _:
            status, message = DATABASE_IS_DOWN
    if request.url.path.startswith(("/api/", "/health")):
        return JSONResponse({"detail": message.encode(errors="backslashreplace").decode()}, status, headers)
    return pages.refusal(request, status, message)
