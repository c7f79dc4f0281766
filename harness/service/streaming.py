"""Answering a long upload with a line of progress each second, so that no proxy takes the server for dead."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from fastapi import Request
from fastapi.responses import StreamingResponse

from harness.errors import GoldenError
from harness.gate.review.api_models import EVENTS, RunDetail, UploadEvent, UploadRefused, UploadStep
from harness.service.errors import DATABASE_ERRORS, DATABASE_IS_DOWN, status_of
from harness.session import Progress

_SECONDS_BETWEEN_LINES = 1
RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {EVENTS: {"schema": {"type": "string"}}}}}


def answer(request: Request, work: Callable[[Progress | None], RunDetail]) -> RunDetail | StreamingResponse:
    """Only a client that asks for the lines gets them."""
    if request.headers.get("accept") != EVENTS:
        return work(None)
    lines = (event.model_dump_json() + "\n" for event in _events(work))
    # The header keeps nginx from holding the lines back.
    return StreamingResponse(lines, media_type=EVENTS, headers={"X-Accel-Buffering": "no"})


def _events(work: Callable[[Progress], RunDetail]) -> Iterator[UploadEvent]:
    latest = "Reading pins", 0, 1

    def progress[T](steps: Iterable[T], title: str, total: int) -> Iterator[T]:
        nonlocal latest
        for done, step in enumerate(steps, 1):
            latest = title, done, total
            yield step

    thread = ThreadPoolExecutor(1)
    result = thread.submit(work, progress)
    thread.shutdown(wait=False)  # The run is stored even if the client leaves.
    while not wait([result], _SECONDS_BETWEEN_LINES).done:
        title, done, total = latest
        yield UploadEvent(step=UploadStep(title=title, done=done, total=total))
    try:
        yield UploadEvent(run=result.result())
    except GoldenError as error:
        yield _refused(status_of(error), str(error))
    except DATABASE_ERRORS:
        yield _refused(*DATABASE_IS_DOWN)
    except Exception:
        yield _refused(500, "the server failed. Tell its operator, whose log has the cause.")
        raise


def _refused(status: int, why: str) -> UploadEvent:
    detail = why.encode(errors="backslashreplace").decode()
    return UploadEvent(refused=UploadRefused(status=status, detail=detail))
