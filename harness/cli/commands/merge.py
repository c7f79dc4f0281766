"""`golden merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.causes.extent import Extent
from harness.cli import frame
from harness.errors import GoldenError
lazy from harness.cli.checking import reported
lazy from harness.gate.check import CheckRequest
lazy from harness.gate.merging import check_shards

if TYPE_CHECKING:
    from harness.gate.result import Result
    from harness.session import Session


def merge(
    files: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="Each shard's JSON report.")],
    json_file: frame.JsonFile = None,
    junit: frame.Junit = None,
    markdown: frame.Markdown = None,
    html: frame.Html = None,
    base: frame.BaseRevision = None,
    server: frame.Server = None,
    trunk: frame.Trunk = False,
    save_run: frame.SaveRun = None,
    allow_inherited: frame.AllowInherited = False,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.AUTO,
) -> None:
    """Join the reports of `check-golden --shard` into the verdict of the whole run.

    Run it in the project's checkout. It exits as `check-golden` does.

    Example: golden merge shard-*.json --junit golden.xml
    """
    if json_file and Path(json_file).resolve() in [file.resolve() for file in files]:
        raise GoldenError(f"{json_file} is both a report to merge and the one to write. Name another.")

    def work(session: Session) -> Result:
        request = CheckRequest(
            evidence=evidence,
            base=base,
            allow_inherited=allow_inherited,
            server=server,
            trunk=trunk,
            save_run=save_run,
        )
        return check_shards(files, request, frame.project(), session)

    raise typer.Exit(reported(work, jobs, json_file, why=False, junit=junit, markdown=markdown, html=html))


COMMANDS = (merge,)
