"""The API's one route that asks GitHub."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from harness.errors import GoldenError
from harness.gate.review.api_models import ForkUpload, RunDetail
from harness.pins.db.models import ProjectRow
from harness.service import api, pinfiles, streaming, uploads
from harness.service.access import Caller
from harness.service.context import Served, Service, Submitter
from harness.service.errors import TryLater
from harness.service.github import forks
from harness.service.github.rest import GitHub, GitHubError
from harness.session import Progress

router = APIRouter(
    prefix=api.router.prefix,
    dependencies=api.router.dependencies,
    responses={**api.router.responses, 503: {"model": api.Problem}},
)


@router.post("/projects/{project}/fork-runs", response_model=RunDetail, responses=streaming.RESPONSES)
def upload_fork_run(
    project: str, upload: ForkUpload, caller: Submitter, service: Served, request: Request
) -> RunDetail | Response:
    """Stores a run from a job that had no token, if it agrees with the repository on GitHub."""
    return streaming.answer(request, partial(_take, project, upload, caller, service))


def _take(
    project: str, upload: ForkUpload, caller: Caller, service: Service, progress: Progress | None
) -> RunDetail:
    def pin_texts() -> Iterator[bytes]:
        for digest in sorted({*upload.run.pins.values(), *upload.run.base_pins.values()}):
            with service.database.read() as connection:
                text = pinfiles.required_text(connection, project, digest, "a pin file")
            yield text

    with service.database.read() as connection:
        repository = connection.scalar(select(ProjectRow.repository).where(ProjectRow.name == project))
    if not (repository and service.settings.github):
        raise GoldenError(
            "a fork's run must be checked against GitHub. Give the server GOLDEN_GITHUB_TOKEN, and run: "
            f"golden admin project {project} --repository OWNER/NAME"
        )
    try:
        with closing(GitHub(service.settings.github)) as github:
            run, trunk = forks.verified(github, repository, upload, pin_texts())
            run_id = uploads.take_run(service.database, caller, project, run, trunk.untouched, progress)
    except GitHubError as error:
        raise TryLater(f"the run could not be checked, so it is refused: {error}") from None
    return api.run(project, run_id, caller, service)
