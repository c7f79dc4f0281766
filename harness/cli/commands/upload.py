"""`golden upload`."""

import os
from pathlib import Path
from typing import Annotated
lazy import json

import typer

from harness.cli import frame
from harness.errors import GoldenError
from harness.report.terminal import Terminal
lazy from harness.gate.result import objection, ruling
lazy from harness.gate.review import bundle
lazy from harness.gate.review.api_models import ForkJob
lazy from harness.gate.review.client import Client
lazy from harness.report.summary import MARGIN, RULINGS, print_review

_MOST_FROM_A_FORK = 1 << 30


def upload(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `check-golden --save-run`.")],
    server: Annotated[
        str,
        typer.Option("--server", metavar="URL", help="The review server. Its token goes in GOLDEN_TOKEN."),
    ],
    folder: Annotated[
        str, typer.Option(metavar="PATH", help="For a fork's run: where the repository has golden.toml.")
    ] = ".",
) -> None:
    """Send a saved run to the server. In a workflow_run job, the server first checks it against GitHub.

    Exits 0 on a pass, 1 on a failure, 2 if it was not taken, and 3 if changed pins await review.

    Example: golden upload golden.run --server https://golden.example.com/p/compiler
    """
    job = _fork_job(folder) if os.environ.get("GITHUB_EVENT_NAME") == "workflow_run" else None
    client = Client(server)
    with bundle.opened(file, _MOST_FROM_A_FORK if job else None) as saved:
        if job:
            job.check_claims(saved.run.origin)
        passed, review = saved.run.passed, client.upload(saved, job, frame.progress)
    terminal, verdict = Terminal(), ruling(passed, review)
    summary = objection(passed, review) or f"the saved run {'passed' if passed else 'failed'} the gate"
    terminal.say(RULINGS[verdict], f"  {summary}")
    for caveat in review.caveats:
        terminal.say(MARGIN + caveat)
    if not review.complete:
        terminal.say((f"{MARGIN}it is not CI's run of a whole commit, so it sets no status", "dim"))
    print_review(terminal, review)
    raise typer.Exit(frame.EXIT_STATUS[verdict])


def _fork_job(folder: str) -> ForkJob:
    path = os.environ.get("GITHUB_EVENT_PATH", "")
    try:
        run = json.loads(Path(path).read_bytes())["workflow_run"]
        if run["event"] != "pull_request":
            raise GoldenError(
                f"this job follows a {run['event']} event, and only a pull_request's run can be checked. "
                "Let that job use `check-golden --server`."
            )
        return ForkJob(
            head=run["head_sha"],
            head_repository=run["head_repository"]["full_name"],
            head_branch=run["head_branch"],
            ci_url=run["html_url"],
            pipeline=run["id"],
            folder=folder,
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GoldenError(
            f"GITHUB_EVENT_PATH ({path!r}) holds no workflow_run event: {type(error).__name__}: {error}. "
            "In a container, mount that file."
        ) from None


COMMANDS = (upload,)
