"""`golden diff` and `golden blame`."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from harness.causes.extent import Extent
from harness.cli import frame
from harness.wording import counted
lazy from harness.causes.evidence.gather import with_evidence
lazy from harness.causes.evidence.tally import assessed
lazy from harness.gate.explain import at_hand, explain
lazy from harness.gate.result import Result, Scope, headline
lazy from harness.gate.revisions.difference import Revisions, difference
lazy from harness.gate.revisions.since import run_since
lazy from harness.history.git import Repository
lazy from harness.history.revspec import ends
lazy from harness.ids import Selection
lazy from harness.report import json, summary
lazy from harness.report.blame import print_blame, report
lazy from harness.report.faults import print_faults


def diff(
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="Or a range: A..B, or A...B from where B left A.")
    ],
    head: Annotated[str | None, typer.Argument(metavar="[HEAD]", help="Default: the working tree.")] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Judge the merge of HEAD into BASE.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Emit only these cases. Repeatable.")
    ] = None,
    show: Annotated[
        str | None, typer.Option(metavar="ID", help="One cause, or one case's diff, in full.")
    ] = None,
    texts: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write every text to FOLDER/old and FOLDER/new.")
    ] = None,
    json_file: frame.JsonFile = None,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.AUTO,
) -> None:
    """Emit at two revisions, and group what differs by cause. Needs no pins. Exits 1 on a difference.

    Example: golden diff origin/main --merge
    """
    started = time.monotonic()
    with frame.reporting(json_file) as (terminal, write_json), frame.session(jobs) as session:
        project = frame.project()
        repository = Repository.required(project.root)
        old, new = ends(repository, base, head, merge)
        merges_head = merge and new is None
        new = repository.head if merges_head else new
        revisions = Revisions(old, new, merge)
        explanation, caveats = difference(project, session, Selection(only or ()), revisions, texts)
        cases = explanation.cases_of(show) if show else None
        explanation = with_evidence(explanation, project.llvm, session, evidence, cases)
        result = Result(explanation, Scope(tuple(only or ())), tool_caveats=tuple(caveats))
        write_json(lambda: json.report(result) | {"base": old, "head": new, "merge": merge})
        summary.print_comparison(terminal, result, show, time.monotonic() - started)
        if merges_head and repository.is_dirty(apart_from=project.goldens):
            terminal.say(("Uncommitted edits are no part of the merge.", "yellow"))
    raise typer.Exit(frame.EXIT_STATUS[result.verdict])


def blame(
    patterns: frame.Patterns = None,
    since: Annotated[
        str | None, typer.Option(metavar="REV", help="Trace what has changed since REV, whatever the pins.")
    ] = None,
    json_file: frame.JsonFile = None,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.AUTO,
) -> None:
    """Find the commit that moved each drifted case. Exits 0 when it has looked, whatever it found.

    Example: golden blame attention
    """
    from harness.gate.revisions.blame import blame

    with frame.reporting(json_file) as (terminal, write_json), frame.session(jobs) as session:
        run, start, texts, caveats = run_since(frame.project(), session, Selection(patterns or ()), since)
        found = blame(run, run.verdict.cases, evidence, start)
        explanation = assessed(explain(run, at_hand(run, {**texts, **found.blessed})))
        write_json(lambda: report(explanation, found, caveats))
        terminal.say((headline(explanation), "bold"), f", since {start[:10]}" if start else "")
        for caveat in caveats:
            terminal.say((caveat, "yellow"))
        terminal.say()
        print_blame(terminal, found)
        print_faults(terminal, run.verdict)
        if not (found.culprits or found.untraced):
            terminal.say("No drift to trace.")
            return
        terminal.say(
            (f"{counted(found.emissions, 'emission')} in {counted(found.revisions, 'checkout')}", "dim")
        )
        if not start and any(culprit.commit for culprit in found.culprits):
            terminal.say("Intended?  ", (shlex.join(["rebless", *(patterns or ()), "--from-blame"]), "bold"))


COMMANDS = (diff, blame)
