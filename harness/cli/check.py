"""`check-golden`."""

import shlex
import time
from dataclasses import replace
from typing import Annotated

import typer

from harness import config, gate
from harness.cli import frame
from harness.explain.explanation import Explanation
from harness.explain.extent import Extent
from harness.ids import Selection
from harness.report import json
from harness.report.summary import print_verdict
from harness.report.terminal import Terminal


def check(
    patterns: frame.Patterns = None,
    json_file: frame.JsonFile = None,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.SAMPLE,
    without_engines: frame.WithoutEngines = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Reuse no machine code of earlier runs.")
    ] = False,
) -> None:
    """Emit every case and compare it with its pin. Exits 0 on a pass, 1 on a failure, 2 if it could not run.

    Example: check-golden 'attention/gfx1151/*' --evidence all
    """
    started = time.monotonic()
    with frame.reporting(json_file) as (terminal, write_json), frame.session(jobs) as session:
        project = config.find()
        if no_cache:
            project = replace(project, llvm=replace(project.llvm, cache=None))
        left_out = frozenset(without_engines or ())
        run = gate.run(project, session, Selection(patterns or ()), without_engines=left_out)
        explanation = Explanation(run.verdict)
        if not run.verdict.passed:
            from harness.explain.runs import explain_with_evidence

            explanation = explain_with_evidence(run, evidence)

        write_json(
            lambda: json.report(explanation) | {"review": "not checked", "without_engines": sorted(left_out)}
        )
        print_verdict(terminal, explanation, time.monotonic() - started)
        if run.verdict.passed:
            left = "".join(f"; engine {name} left out" for name in sorted(left_out))
            terminal.say((f"      review not checked{left}", "dim"))
        else:
            _print_next_step(terminal, run, explanation)
    raise typer.Exit(0 if run.verdict.passed else frame.FAIL)


def _print_next_step(terminal: Terminal, run: gate.Run, explanation: Explanation) -> None:
    unsound = {case.id for case in explanation.verdict.cases if case.is_unsound}
    options = [word for name in sorted(run.without_engines) for word in ("--without-engine", name)]
    if blessable := [cause for cause in explanation.causes if not unsound.issuperset(cause.cases)]:
        # The first cause that would mend a case by itself; otherwise `rebless` asks about each.
        alone = (c for c in blessable if any(len(explanation.causes_of[case]) == 1 for case in c.cases))
        words = [*run.selection.patterns, *options, *(["--cause", c.id] if (c := next(alone, None)) else [])]
        terminal.say("Intended?     ", (f'{shlex.join(["rebless", *words])} --reason "..."', "bold"))
    if unsound:
        terminal.say("No blessing clears an error, a broken invariant or a lack of parity: mend the emitter.")
    if target := explanation.causes[0].id if explanation.causes else min(unsound, default=None):
        terminal.say("Look closer:  ", (shlex.join(["golden", "show", target]), "bold"))
