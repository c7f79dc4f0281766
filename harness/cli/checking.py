"""From the options of `check-golden` to its reports and exit status. It loads no Typer."""

import time
from collections.abc import Callable
from pathlib import Path

from harness.causes.extent import Extent
from harness.cli import frame
from harness.emit.shard import Shard
from harness.gate import check as checking
from harness.gate.check import CheckRequest
from harness.gate.result import Result
from harness.report.files import ReportFiles
from harness.report.summary import MARGIN, print_next_steps, print_result
from harness.session import Session
from harness.wording import counted


def check(
    *,
    patterns: list[str] | None = None,
    json_file: str | None = None,
    junit: Path | None = None,
    markdown: Path | None = None,
    html: Path | None = None,
    base: str | None = None,
    server: str | None = None,
    trunk: bool = False,
    save_run: Path | None = None,
    allow_inherited: bool = False,
    jobs: int | None = None,
    evidence: Extent = Extent.AUTO,
    without_engines: list[str] | None = None,
    cache: bool | None = None,
    why: bool = False,
    shard: str | None = None,
    for_review: bool = False,
    dask: str | None = None,
) -> int:
    """Returns the exit status."""

    def work(session: Session) -> Result:
        request = CheckRequest(
            patterns=tuple(patterns or ()),
            without_engines=frozenset(without_engines or ()),
            evidence=evidence,
            base=base,
            allow_inherited=allow_inherited,
            server=server,
            trunk=trunk,
            save_run=save_run,
            cache=cache,
            shard=None if shard is None else Shard.parse(shard),
            for_review=for_review,
            dask=dask,
        )
        return checking.check(request, frame.project(), session)

    return reported(work, jobs, json_file, why, junit=junit, markdown=markdown, html=html)


def reported(
    work: Callable[[Session], Result],
    jobs: int | None,
    json_file: str | None,
    why: bool,
    **files: Path | None,
) -> int:
    """Runs a check, writes its reports or its error to each file, and returns the exit status."""
    started, terminal = time.monotonic(), frame.terminal_beside(json_file)
    with ReportFiles.of_gate(**files, json=json_file).guarding() as reports, frame.session(jobs) as session:
        result = work(session)
        reports.write(result)
        print_result(terminal, result, time.monotonic() - started)
        print_next_steps(terminal, result)
    if usage := result.cache:
        if usage.reused:
            terminal.say((f"{MARGIN}{counted(usage.reused, 'case')} reused from the cache", "dim"))
        for reason in usage.reasons() if why else ():
            terminal.say(MARGIN + reason)
    return frame.EXIT_STATUS[result.verdict]
