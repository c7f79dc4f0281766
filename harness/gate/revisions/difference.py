"""What two revisions emit differently. The older one's output takes the place of the pins."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

from harness import ids
from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import ranked
from harness.causes.grouping.reach import Reach
from harness.causes.grouping.statuses import cause
from harness.gate.explain import at_hand, explain
from harness.gate.run import RunMode, run_gate
from harness.history.emitting import emit_at
from harness.history.git import Repository
from harness.history.project_at import project_at
from harness.history.revspec import merged_tree
from harness.ids import Selection
from harness.outcomes import Failure, Outcome, Refusal
from harness.pins.file import FamilyPins, Pin
from harness.pins.verdict import Judged, Status
from harness.project.config import Project
from harness.session import Session
from harness.wording import clipped

_NO_BLESSING = ""


def as_pin(outcome: Outcome) -> Pin:
    """A pin cannot hold an error, so a refusal stands in for it until `_after_failure` removes that."""
    content = outcome.content
    return Pin(Refusal(content.message) if isinstance(content, Failure) else content, _NO_BLESSING)


def difference(
    project: Project, session: Session, selection: Selection, base: str, head: str | None, merge: bool
) -> Explanation:
    """Compares the commit `base` with `head`, with their merge, or else with the working tree."""
    repository = Repository.required(project.root)
    tree = merged_tree(repository, base, head, apart_from=project.goldens) if merge and head else None
    old = emit_at(project, session, repository, base, selection)
    pins: Mapping[str, dict[str, Pin]] = {family: {} for family in old.plan.families}
    for case, outcome in old.outcomes.items():
        pins[ids.family_of(case)][case] = as_pin(outcome)
    pinned = {name: FamilyPins(old.plan.families[name].rules, _NO_BLESSING, pins[name]) for name in pins}
    with project_at(project, session, repository, head, tree) if head else nullcontext(project) as new:
        run = run_gate(new, session, selection, RunMode(recorded={_NO_BLESSING}), pinned)
    texts = {case: outcome.artifact for case, outcome in old.outcomes.items() if outcome.artifact}
    failed = {case: o.content for case, o in old.outcomes.items() if isinstance(o.content, Failure)}
    cases = [_after_failure(case) if case.id in failed else case for case in run.verdict.cases]
    fixed = [case.id for case in cases if case.id in failed and case.status is Status.DRIFT]
    verdict = replace(run.verdict, cases=cases, all_refused=())
    run = replace(run, project=project, verdict=verdict)
    found = explain(run, at_hand(run, texts))
    if not fixed:
        return found

    groups: dict[str, list[str]] = defaultdict(list)
    for name in fixed:
        groups[failed[name].message].append(name)
    own = [
        cause(f"no longer fails: {clipped(why, 100)!r}", names, identity=why) for why, names in groups.items()
    ]
    causes, reach = ranked([*found.causes, *own]), Reach([*old.outcomes, *run.plan.tasks], run.plan.rules)
    return assessed(replace(found, causes=causes, reach={c.id: reach.describe(c.cases) for c in causes}))


def _after_failure(case: Judged) -> Judged:
    """A case that failed at the base has no old output, so it loses its stand-in pin."""
    return replace(case, pin=None, status=Status.DRIFT if case.outcome and not case.failure else case.status)
