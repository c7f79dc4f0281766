"""What two revisions emit differently. The older one's output takes the place of the pins."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

from harness import gate, ids
from harness.config import Project
from harness.emit.session import Session
from harness.explain.explanation import Explanation
from harness.explain.runs import explain
from harness.history.base import merged_tree
from harness.history.emitting import emit_at
from harness.history.git import Repository
from harness.history.projects import project_at
from harness.ids import Selection
from harness.outcomes import Failure, Outcome, Refusal
from harness.pins.file import FamilyPins, Pin

_NO_BLESSING = ""


def as_pin(outcome: Outcome) -> Pin:
    content = outcome.content
    return Pin(
        Refusal(f"error: {content.message}") if isinstance(content, Failure) else content, _NO_BLESSING
    )


def difference(
    project: Project, session: Session, selection: Selection, base: str, head: str | None, merge: bool
) -> Explanation:
    """From the commit `base` to the commit `head`, to their merge, or else to the working tree."""
    repository = Repository.required(project.root)
    tree = merged_tree(repository, base, head, apart_from=project.goldens) if merge and head else None
    old = emit_at(project, session, repository, base, selection)
    pins: Mapping[str, dict[str, Pin]] = {family: {} for family in old.plan.families}
    for case, outcome in old.outcomes.items():
        pins[ids.family_of(case)][case] = as_pin(outcome)
    pinned = {name: FamilyPins(old.plan.families[name].rules, _NO_BLESSING, pins[name]) for name in pins}
    with project_at(project, session, repository, head, tree) if head else nullcontext(project) as new:
        run = gate.run(new, session, selection, pinned=pinned, recorded={_NO_BLESSING})
    texts = {case: outcome.artifact for case, outcome in old.outcomes.items() if outcome.artifact}
    return explain(replace(run, project=project, verdict=replace(run.verdict, all_refused=())), texts)
