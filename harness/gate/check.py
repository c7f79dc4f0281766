"""Checking, as its list of stages. `check-golden`, `golden merge` and pytest all come through here."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.causes.explanation import Explanation
from harness.causes.extent import Extent, is_in_ci
from harness.emit.cache.reuse import cached_executor
from harness.emit.cache.usage import Usage
from harness.emit.emission import OpenExecutor
from harness.emit.shard import Shard
from harness.errors import GoldenError
from harness.gate.kept import latest
from harness.gate.result import Division, Result, Scope
from harness.gate.run import Run, RunMode, run_gate
from harness.gate.tool_changes import tool_changes
from harness.ids import Selection
from harness.project.config import Project
from harness.session import Session
lazy from harness.causes.evidence.gather import with_evidence
lazy from harness.gate.cluster.dispatch import connected
lazy from harness.gate.explain import explain_to_show
lazy from harness.gate.kept.sources import Basis
lazy from harness.gate.kept.writing import keep
lazy from harness.gate.review.submit import begin
lazy from harness.gate.revisions.inherited import inheritance
lazy from harness.gate.shard_report import section
lazy from harness.history.ci import context

if TYPE_CHECKING:  # A pass with no review imports neither git nor HTTP.
    from harness.gate.review.submit import Submission


@dataclass(frozen=True)
class CheckRequest:
    """The options of `check-golden`. docs/commands.md describes them."""

    patterns: tuple[str, ...] = ()
    without_engines: frozenset[str] = frozenset()
    evidence: Extent = Extent.AUTO
    base: str | None = None
    allow_inherited: bool = False
    server: str | None = None  # An empty one, as from an unset variable, is an error and never skips review.
    trunk: bool = False
    save_run: Path | None = None
    cache: bool | None = None
    shard: Shard | None = None
    for_review: bool = False
    dask: str | None = None

    def __post_init__(self) -> None:
        if self.for_review and not self.shard:
            raise GoldenError("--for-review only matters to a shard. Add --shard I/N, or use --server URL.")
        if self.shard and self.is_reviewed:
            raise GoldenError(
                "a shard is not a complete run, so it cannot be reviewed. Run each with --for-review "
                "--json FILE, then: golden merge FILE... --server URL --base REV"
            )
        if self.trunk and not self.is_reviewed:
            raise GoldenError("--trunk only matters to a review. Add --server URL.")

    @property
    def is_reviewed(self) -> bool:
        return self.server is not None or bool(self.save_run)


def check(
    request: CheckRequest, project: Project, session: Session, executor: OpenExecutor | None = None
) -> Result:
    """With an `executor`, the outcomes come from there, and not from the cache or from new processes."""
    started, submission = time.time_ns(), _begin_review(request, project)
    division = _division(request)
    extent = request.evidence.resolved(request.is_reviewed or request.for_review)
    with _emitters(request, project, executor) as (emitted, executor, usage):
        mode = RunMode(
            without_engines=request.without_engines,
            shard=request.shard,
            reviewed=submission.needs_text if submission else None,
            repinned=submission.is_repinned if submission else None,
            afresh=request.for_review,
        )
        pinned = submission.pinned if submission else None
        run = run_gate(emitted, session, Selection(request.patterns), mode, pinned, executor)
        result = Result(
            _explain(run, extent, submission),
            Scope(request.patterns, tuple(sorted(request.without_engines)), request.shard),
            _divide(run, division),
            cache=usage,
            tool_caveats=tuple(tool_changes(run)),
        )
        if request.shard:
            return replace(result, for_merge=section(run, request.for_review))
        if submission:
            return submission.reviewed(run, result, extent)
        # A narrower check that passes says nothing of the rest of the last drift.
        if not (result.gate_passed and (request.patterns or request.without_engines)):
            latest.forget(project)
        if not result.gate_passed:
            keep(run, result, extent, Basis.of(project, run.verdict, usage, started))
        return result


def _begin_review(request: CheckRequest, project: Project) -> Submission | None:
    """It comes before anything is emitted, so that a bad URL, token or base fails at once."""
    if not request.is_reviewed:
        return None
    return begin(project, request.server, request.save_run, request.base, request.trunk)


def _division(request: CheckRequest) -> Division | None:
    """--allow-inherited needs a base, so without --base it takes the pull request's."""
    if request.base is not None:
        return Division(request.base, request.allow_inherited)
    if not request.allow_inherited:
        return None
    if base := context().base:
        return Division(base, allowed=True)
    raise GoldenError("--allow-inherited needs a base, and this is no pull request's job. Add --base REV.")


@contextmanager
def _emitters(
    request: CheckRequest, project: Project, given: OpenExecutor | None
) -> Iterator[tuple[Project, OpenExecutor | None, Usage | None]]:
    """Where the outcomes come from, and the project with its compilers in the same place."""
    if given:
        yield project, given, None
        return
    usage = Usage(_why_no_cache(request))
    if request.cache is False:
        project = replace(project, llvm=replace(project.llvm, cache=None))
    if request.dask is None:
        yield project, None if usage.off else partial(cached_executor, usage), usage
        return
    with connected(request.dask, project) as (project, executor):
        yield project, executor, usage


def _why_no_cache(request: CheckRequest) -> str:
    if request.cache is False:
        return "--no-cache"
    if request.is_reviewed or request.for_review:
        return "a review needs every case emitted"
    if request.dask is not None:
        return "--dask emits on other machines"
    return "CI is set, and --cache is not" if is_in_ci() and not request.cache else ""


def _explain(run: Run, extent: Extent, submission: Submission | None) -> Explanation:
    if run.verdict.passed:
        return Explanation(run.verdict)
    explanation = explain_to_show(run, submission.old_texts(run) if submission else None)
    return with_evidence(explanation, run.project.llvm, run.session, extent)


def _divide(run: Run, division: Division | None) -> Division | None:
    """History is read only once something has failed."""
    if not division or run.verdict.passed:
        return division
    found = inheritance(run, division.revision, [case for case in run.verdict.cases if case.fails])
    return replace(division, commit=found.base, inherited=found.cases, trouble=found.trouble)
