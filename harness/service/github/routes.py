"""The API's one route that asks GitHub."""

from collections.abc import Iterator
from contextlib import closing

from fastapi import APIRouter, HTTPException
from sqlalchemy import select

from harness.errors import GoldenError
from harness.gate.review.api_models import ForkUpload, RunDetail
from harness.pins.db.models import ProjectRow
from harness.service import api, pinfiles, uploads
from harness.service.context import Served, Submitter
from harness.service.github import forks
from harness.service.github.rest import GitHub, GitHubError

router = APIRouter(
    prefix=api.router.prefix,
    dependencies=api.router.dependencies,
    responses={**api.router.responses, 503: {"model": api.Problem}},
)


@router.post("/projects/{project}/fork-runs")
def upload_fork_run(project: str, upload: ForkUpload, caller: Submitter, service: Served) -> RunDetail:
    """Stores a run from a job that had no token, if it agrees with the repository on GitHub."""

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
            run_id = uploads.take_run(service.database, caller, project, run, trunk.untouched)
    except GitHubError as error:
        raise HTTPException(503, f"the run could not be checked, so it is refused: {error}") from None
    return api.run(project, run_id, caller, service)
