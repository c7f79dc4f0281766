"""`check-golden`."""

import shlex
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness import config, gate
from harness.cli import frame, reviewing
from harness.cli.reports import Reports
from harness.cli.reviewing import Answer
from harness.emit.executor import Keep
from harness.errors import GoldenError
from harness.explain.explanation import Explanation
from harness.explain.extent import Extent
from harness.ids import Selection
from harness.report import json
from harness.report.summary import print_verdict
from harness.report.terminal import Terminal


def check(
    patterns: frame.Patterns = None,
    json_file: frame.JsonFile = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary in Markdown.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the diffs as one HTML file.")
    ] = None,
    base: frame.Base = None,
    server: frame.Server = None,
    trunk: Annotated[
        bool, typer.Option("--trunk", help="This is the trunk: review what changed since it last passed.")
    ] = False,
    save_run: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the run, for `golden upload` to send later.")
    ] = None,
    allow_inherited: Annotated[
        bool, typer.Option("--allow-inherited", help="Pass the drift that the base already has.")
    ] = False,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.SAMPLE,
    without_engines: frame.WithoutEngines = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Reuse no machine code of earlier runs.")
    ] = False,
) -> None:
    """Emit every case and compare it with its pin.

    Exits 0 on a pass, 1 on a failure, 2 if it could not run, and 3 if changed pins await review.

    Example: check-golden 'attention/gfx1151/*' --evidence all
    """
    started = time.monotonic()
    with (
        frame.reporting(json_file) as (terminal, write_json),
        Reports(junit, markdown, html).guarding() as reports,
        frame.session(jobs) as session,
    ):
        project, left_out = _project(no_cache), frozenset(without_engines or ())
        review = reviewing.start(project, server, save_run, base, trunk)
        base = _base_from_ci() if base is None and allow_inherited else base
        run = gate.run(
            project,
            session,
            Selection(patterns or ()),
            Keep.FAILING,
            review.pinned,
            left_out,
            reviewed=review.reviewed,
        )
        explanation = _explained(run, evidence, base, allow_inherited)
        answer = review.finish(run, explanation, evidence)
        write_json(lambda: json.report(explanation) | answer.json() | {"without_engines": sorted(left_out)})
        reports.write(explanation, answer.link, answer.objection)
        _print(terminal, run, explanation, answer, base, time.monotonic() - started)
    raise typer.Exit(answer.exit_status)


def _project(no_cache: bool) -> config.Project:
    project = config.find()
    return replace(project, llvm=replace(project.llvm, cache=None)) if no_cache else project


def _base_from_ci() -> str:
    from harness.history.ci import context

    if base := context().base:
        return base
    raise GoldenError("--allow-inherited needs a base, and this is no pull request's job. Add --base REV.")


def _explained(run: gate.Run, evidence: Extent, base: str | None, allow_inherited: bool) -> Explanation:
    """History is touched only once something has failed."""
    if run.verdict.passed:
        inherited = None if base is None else frozenset[str]()
        return Explanation(run.verdict, inherited=inherited, allows_inherited=allow_inherited)
    from harness.explain.runs import explain_with_evidence
    from harness.revisions.inherited import inheritance

    if base is None:
        return explain_with_evidence(run, evidence)
    found = inheritance(run, base, [case for case in run.verdict.cases if case.fails])
    return replace(
        explain_with_evidence(run, evidence),
        inherited=found.cases,
        allows_inherited=allow_inherited,
        base=found.base,
        base_trouble=found.trouble,
    ).labelled()


def _print(
    terminal: Terminal,
    run: gate.Run,
    explanation: Explanation,
    answer: Answer,
    base: str | None,
    seconds: float,
) -> None:
    if answer.objection:
        answer.print_objection(terminal, seconds)
    else:
        print_verdict(terminal, explanation, seconds)
    if not explanation.passed:
        _print_next_step(terminal, run, explanation, base)
    answer.print_review(terminal)
    for name in sorted(run.without_engines):
        terminal.say((f"      engine {name} left out", "dim"))
    if explanation.inherited:
        terminal.say(
            "Who moved the inherited?  ", (shlex.join(["golden", "blame", *run.selection.patterns]), "bold")
        )


def _print_next_step(terminal: Terminal, run: gate.Run, explanation: Explanation, base: str | None) -> None:
    unsound = {case.id for case in explanation.verdict.cases if case.is_unsound}
    options = [word for name in sorted(run.without_engines) for word in ("--without-engine", name)]
    options += ["--base", base] if base else []
    left_alone = unsound | (explanation.inherited or set())
    # A cause that breaks an invariant anywhere is not one to recommend.
    sound = [cause for cause in explanation.causes if unsound.isdisjoint(cause.cases)]
    if blessable := [cause for cause in sound if not left_alone.issuperset(cause.cases)]:
        # The first cause that would mend a case by itself; otherwise `rebless` asks about each.
        alone = (
            c for c in blessable if any(len(explanation.causes_of[n]) == 1 for n in set(c.cases) - left_alone)
        )
        words = [*run.selection.patterns, *options, *(["--cause", c.id] if (c := next(alone, None)) else [])]
        terminal.say("Intended?     ", (f'{shlex.join(["rebless", *words])} --reason "..."', "bold"))
    if unsound:
        terminal.say("No blessing clears an error, a broken invariant or a lack of parity: mend the emitter.")
    if target := explanation.causes[0].id if explanation.causes else min(unsound, default=None):
        terminal.say("Look closer:  ", (shlex.join(["golden", "show", target]), "bold"))
