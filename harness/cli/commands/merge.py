"""`golden merge`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from harness.causes.extent import Extent
from harness.cli import frame
from harness.errors import GoldenError


def merge(
    files: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="Each shard's JSON report.")],
    json_file: frame.JsonFile = None,
    junit: frame.Junit = None,
    markdown: frame.Markdown = None,
    html: frame.Html = None,
    base: frame.Base = None,
    server: frame.Server = None,
    trunk: frame.Trunk = False,
    save_run: frame.SaveRun = None,
    allow_inherited: frame.AllowInherited = False,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.SAMPLE,
) -> None:
    """Join the reports of `check-golden --shard` into the verdict of the whole run.

    Run it in the project's checkout. It exits as `check-golden` does.

    Example: golden merge shard-*.json --junit golden.xml
    """
    from harness.cli import checking, reviewing
    from harness.cli.reports import Reports
    from harness.gate.run import run_gate
    from harness.gate.shards import merging, report
    from harness.ids import Selection
    from harness.pins.goldens import Goldens
    from harness.project import config

    started = time.monotonic()
    if json_file and Path(json_file).resolve() in [file.resolve() for file in files]:
        raise GoldenError(f"{json_file} is both a report to merge and the one to write. Name another.")
    with (
        frame.reporting(json_file) as (terminal, write_json),
        Reports(junit, markdown, html).guarding() as reports,
        frame.session(jobs) as session,
    ):
        project, shards = config.find(), [report.read(file) for file in files]
        review = reviewing.start(project, server, save_run, base, trunk)
        pinned = review.pinned or Goldens(project.goldens).read_all()
        merging.require_one_run(shards, report.checkout(project, pinned))
        if review.question and (trusting := [each.name for each in shards if not each.for_review]):
            raise GoldenError(
                f"{trusting[0]} may have taken digests from the pins or the cache, so it cannot be reviewed. "
                "Run each shard with --for-review."
            )
        base = checking.chosen_base(base, allow_inherited)
        run = run_gate(
            project,
            session,
            Selection(shards[0].patterns),
            pinned=pinned,
            without_engines=shards[0].without_engines,
            reviewed=review.reviewed,
            source=partial(merging.merged_executor, shards),
        )
        explanation = checking.explained(run, evidence, base, allow_inherited)
        answer = review.finish(run, explanation, evidence)
        write_json(lambda: checking.report(run, explanation, answer) | {"shards": len(shards)})
        reports.write(explanation, answer.link, answer.objection)
        checking.print_run(terminal, run, explanation, answer, base, time.monotonic() - started)
    raise typer.Exit(answer.exit_status)


COMMANDS = (merge,)
