"""What two revisions emit differently. The older one's output takes the place of the pins."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from harness import ids
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import ranked
from harness.causes.grouping.reach import Reach
from harness.causes.grouping.statuses import cause
from harness.emit.protocol import Keep
from harness.errors import GoldenError
from harness.gate.explain import at_hand, explain
from harness.gate.revisions import text_folders
from harness.gate.revisions.outside_tools import incomplete, misfits, todays_tools
from harness.gate.run import Run, RunMode, run_gate
from harness.history.emitting import Emitted, emit_at
from harness.history.git import Repository
from harness.history.moves import folder_at
from harness.history.project_at import project_at
from harness.history.revspec import merged_tree
from harness.ids import Selection
from harness.outcomes import Failure, Outcome, Refusal
from harness.pins.file import FamilyPins, Pin
from harness.pins.verdict import Judged, Status
from harness.project.config import Project
from harness.session import Session
from harness.wording import clipped, listed

_NO_BLESSING = ""


def as_pin(outcome: Outcome) -> Pin:
    """A pin cannot hold an error, so a refusal stands in for it until `_after_failure` removes that."""
    content = outcome.content
    return Pin(Refusal(content.message) if isinstance(content, Failure) else content, _NO_BLESSING)


@dataclass(frozen=True)
class Revisions:
    """The commit `base`, and `head`, their merge, or else the working tree."""

    base: str
    head: str | None = None
    merge: bool = False


def difference(
    project: Project, session: Session, selection: Selection, revisions: Revisions, texts_to: Path | None
) -> tuple[Explanation, list[str]]:
    """Returns what differs, and its caveats. Raises if it would pass what it could not really compare."""
    repository, base, head = Repository.required(project.root), revisions.base, revisions.head
    if texts_to:
        text_folders.require_room(texts_to)
    tree = merged_tree(repository, base, head, project.goldens) if revisions.merge and head else None
    old = emit_at(project, session, repository, base, selection, with_tools=True, may_borrow=True)
    newer = project_at(project, session, repository, head, tree, True) if head else nullcontext(project)
    with newer as new:
        run = judged_against(old, new, session, selection, Keep.ALL if texts_to else Keep.FAILING)
    if texts_to:
        emitted = {case.id: case.outcome for case in run.verdict.cases if case.outcome}
        for side, plan, outcomes in zip(
            text_folders.SIDES, (old.plan, run.plan), (old.outcomes, emitted), strict=True
        ):
            text_folders.write_texts(texts_to / side, plan, outcomes)

    doubts = [*misfits(repository, old, base, tree or head), *_uncompared(run)]
    explanation = _explained(replace(run, project=project), old)
    if doubts and explanation.verdict.passed:
        raise GoldenError(f"nothing differs, but the revisions could not really be compared: {doubts[0]}.")
    caveats = incomplete(doubts)
    if outside := todays_tools(old.outcomes):
        caveats.append(f"{base[:10]} ran today's {listed(sorted(outside))}, from outside the checkout")
    for commit, files in ((base, None), (head, tree)):
        if commit and not folder_at(repository, commit, files):
            caveats.append(f"{commit[:10]} has no golden.toml, so it ran with today's")
    return explanation, caveats


def judged_against(
    old: Emitted, project: Project, session: Session, selection: Selection, keep: Keep = Keep.FAILING
) -> Run:
    """A run of the gate in which the outcomes of `old` are the pins."""
    pins: Mapping[str, dict[str, Pin]] = {family: {} for family in old.plan.families}
    for case, outcome in old.outcomes.items():
        pins[ids.family_of(case)][case] = as_pin(outcome)
    pinned = {name: FamilyPins(old.plan.families[name].rules, _NO_BLESSING, pins[name]) for name in pins}
    return run_gate(project, session, selection, RunMode(keep, recorded={_NO_BLESSING}), pinned)


def _uncompared(run: Run) -> Iterator[str]:
    """A family may refuse every case because a tool is missing here."""
    for family in run.verdict.all_refused:
        if not any(case.fails for case in run.verdict.of_family(family).cases):
            yield f"both refuse every case of {family}. Fix what its refusals name, or choose with --only"


def _explained(run: Run, old: Emitted) -> Explanation:
    old_texts = {case: outcome.artifact for case, outcome in old.outcomes.items() if outcome.artifact}
    failed = {case: o.content for case, o in old.outcomes.items() if isinstance(o.content, Failure)}
    cases = [_after_failure(case) if case.id in failed else case for case in run.verdict.cases]
    fixed = [case.id for case in cases if case.id in failed and case.status is Status.DRIFT]
    verdict = replace(run.verdict, cases=cases, all_refused=())
    run = replace(run, verdict=verdict)
    found = explain(run, at_hand(run, old_texts))
    if not fixed:
        return found

    groups: dict[str, list[str]] = defaultdict(list)
    for name in fixed:
        groups[failed[name].message].append(name)
    own = [
        cause(f"no longer fails: {clipped(why, 100)!r}", names, identity=why) for why, names in groups.items()
    ]
    causes, reach = ranked([*found.causes, *own]), Reach([*old.outcomes, *run.plan.tasks], run.plan.rules)
    return replace(found, causes=causes, reach={c.id: reach.describe(c.cases) for c in causes})


def _after_failure(case: Judged) -> Judged:
    """A case that failed at the base has no old output, so it loses its stand-in pin."""
    return replace(case, pin=None, status=Status.DRIFT if case.outcome and not case.failure else case.status)
