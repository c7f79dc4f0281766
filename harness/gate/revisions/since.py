"""What blame compares with: the pins, or else the output of an earlier commit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.errors import GoldenError
from harness.gate.revisions.difference import judged_against
from harness.gate.revisions.outside_tools import incomplete, misfits
from harness.gate.run import Run, run_gate
from harness.history.emitting import Emitted, emit_at
from harness.history.git import Repository, git
from harness.history.project_at import DoesNotRun
from harness.history.revspec import is_ancestor, resolve
from harness.ids import Selection
from harness.outcomes import Artifact, Failure
from harness.pins.goldens import Goldens
from harness.project.config import Project
from harness.session import Session

_USUAL_COMMITS = 100


class RunSince(NamedTuple):
    run: Run
    commit: str | None  # Its output stands in for the pins.
    texts: Mapping[str, Artifact]  # That commit's.
    caveats: Sequence[str]


def run_since(project: Project, session: Session, selection: Selection, revision: str | None) -> RunSince:
    if revision is None and Goldens(project.goldens).families():
        return RunSince(run_gate(project, session, selection), None, {}, ())
    repository = Repository.required(project.root)
    if revision is None:
        commit, old = _oldest_that_runs(project, session, repository, selection)
    else:
        if not is_ancestor(repository, commit := resolve(repository, revision)):
            raise GoldenError(f"{revision!r} is no ancestor of HEAD. Name a commit of this branch.")
        old = emit_at(project, session, repository, commit, selection, with_tools=True, may_borrow=True)
    texts = {case: outcome.artifact for case, outcome in old.outcomes.items() if outcome.artifact}
    sound = {case: each for case, each in old.outcomes.items() if not isinstance(each.content, Failure)}
    run = judged_against(Emitted(old.plan, sound), project, session, selection)
    return RunSince(run, commit, texts, incomplete(list(misfits(repository, old, commit, None))))


def _oldest_that_runs(
    project: Project, session: Session, repository: Repository, selection: Selection
) -> tuple[str, Emitted]:
    """Of the last hundred commits. Today's families may use what the oldest of them lack."""
    options = ("--first-parent", "--reverse", f"--max-count={_USUAL_COMMITS + 1}")
    commits = git(repository.top, "rev-list", *options, repository.head, "--").split()
    low, at, high, found = 0, 0, len(commits), None
    while low < high:
        try:
            old = emit_at(
                project, session, repository, commits[at], selection, with_tools=True, may_borrow=True
            )
            failures = [each.content for each in old.outcomes.values() if isinstance(each.content, Failure)]
            if failures and len(failures) == len(old.outcomes):
                raise DoesNotRun(commits[at], failures[0].message)
            found, high = (commits[at], old), at
        except DoesNotRun:
            if at == len(commits) - 1:
                raise
            low = at + 1
        at = (low + high) // 2
    assert found
    return found
