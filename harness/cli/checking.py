"""The stages of `check-golden`, which `golden merge` shares."""

import os
import shlex
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.cli import frame, reviewing
from harness.cli.reports import Reports
from harness.cli.reviewing import Answer
from harness.emit.cache.executor import cached_executor
from harness.emit.cache.usage import Usage
from harness.emit.emission import OpenExecutor
from harness.emit.shard import Shard
from harness.errors import GoldenError
from harness.gate.run import Run, run_gate
from harness.ids import Selection
from harness.project import config
from harness.report import json
from harness.report.summary import print_verdict
from harness.report.terminal import Terminal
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
    evidence: Extent = Extent.SAMPLE,
    without_engines: list[str] | None = None,
    cache: bool | None = None,
    why: bool = False,
    shard: str | None = None,
    for_review: bool = False,
    dask: str | None = None,
) -> int:
    """Gives the exit status."""
    started = time.monotonic()
    with (
        frame.reporting(json_file) as (terminal, write_json),
        Reports(junit, markdown, html).guarding() as reports,
        frame.session(jobs) as session,
        ExitStack() as stack,
    ):
        is_reviewed = server is not None or bool(save_run)
        part = _shard(shard, is_reviewed, for_review)
        project, usage = config.find(), Usage(_why_no_cache(cache, is_reviewed or for_review, dask))
        if cache is False:
            project = replace(project, llvm=replace(project.llvm, cache=None))
        review = reviewing.start(project, server, save_run, base, trunk)
        base = chosen_base(base, allow_inherited)
        source: OpenExecutor | None = None if usage.off else partial(cached_executor, usage)
        if dask is not None:
            from harness.gate.cluster.executor import connected

            project, source = stack.enter_context(connected(dask, project))
        run = run_gate(
            project,
            session,
            Selection(patterns or ()),
            pinned=review.pinned,
            without_engines=frozenset(without_engines or ()),
            reviewed=review.reviewed,
            source=source,
            shard=part,
            afresh=for_review,
        )
        explanation = explained(run, evidence, base, allow_inherited)
        answer = Answer(explanation.passed) if part else review.finish(run, explanation, evidence)
        write_json(lambda: report(run, explanation, answer, for_review) | {"cache": usage.json()})
        reports.write(explanation, answer.link, answer.objection)
        print_run(terminal, run, explanation, answer, base, time.monotonic() - started)
        if usage.reused:
            terminal.say((f"      {counted(usage.reused, 'case')} reused from the cache", "dim"))
        for reason in usage.reasons() if why else ():
            terminal.say(f"      {reason}")
    return answer.exit_status


def _shard(text: str | None, is_reviewed: bool, for_review: bool) -> Shard | None:
    if text is None:
        if for_review:
            raise GoldenError("--for-review only matters to a shard. Add --shard I/N, or use --server URL.")
        return None
    if is_reviewed:
        raise GoldenError(
            "a shard is not a complete run, so it cannot be reviewed. Run each with --for-review "
            "--json FILE, then: golden merge FILE... --server URL --base REV"
        )
    return Shard.parse(text)


def _why_no_cache(asked: bool | None, is_reviewed: bool, dask: str | None) -> str:
    if asked is False:
        return "--no-cache"
    if is_reviewed:
        return "a review needs every case emitted"
    if dask is not None:
        return "--dask emits on other machines"
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return "CI is set, and --cache is not" if in_ci and not asked else ""


def report(run: Run, explanation: Explanation, answer: Answer, for_review: bool = False) -> json.Json:
    found = json.report(explanation) | answer.json() | {"without_engines": sorted(run.without_engines)}
    if run.shard:
        from harness.gate.shards.report import section

        found["shard"] = section(run, for_review)
    return found


def chosen_base(base: str | None, allow_inherited: bool) -> str | None:
    """--allow-inherited needs one, so without --base it takes the pull request's."""
    if base is not None or not allow_inherited:
        return base
    from harness.history.ci import context

    if base := context().base:
        return base
    raise GoldenError("--allow-inherited needs a base, and this is no pull request's job. Add --base REV.")


def explained(run: Run, evidence: Extent, base: str | None, allow_inherited: bool) -> Explanation:
    """History is touched only once something has failed."""
    if run.verdict.passed:
        inherited = None if base is None else frozenset[str]()
        return Explanation(run.verdict, inherited=inherited, allows_inherited=allow_inherited)
    from harness.gate.explain import explain_with_evidence
    from harness.gate.revisions.inherited import inheritance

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


def print_run(
    terminal: Terminal,
    run: Run,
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
    if run.shard:
        terminal.say((f"      shard {run.shard} only: `golden merge` gives the verdict of the whole", "dim"))
    for name in sorted(run.without_engines):
        terminal.say((f"      engine {name} left out", "dim"))
    if explanation.inherited:
        terminal.say(
            "Who moved the inherited?  ", (shlex.join(["golden", "blame", *run.selection.patterns]), "bold")
        )


def _print_next_step(terminal: Terminal, run: Run, explanation: Explanation, base: str | None) -> None:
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
