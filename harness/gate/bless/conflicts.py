"""Pin files after a bad merge: each case keeps the pin of the side that its output matches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.emit.protocol import Description
from harness.gate.run import BLESSING, Run, has_rules, run_gate, selected_cases, with_verdict
from harness.ids import Selection
from harness.outcomes import Outcome
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.pins.verdict import Status, status
from harness.project.config import Project
from harness.session import Session

ConflictingPins = Mapping[str, Sequence[FamilyPins]]


def run_conflicted(
    project: Project, session: Session, without_engines: frozenset[str]
) -> tuple[Run, ConflictingPins]:
    """Returns a run against the resolved pins, and both sides of each conflicted file."""
    goldens = Goldens(project.goldens)
    sides = {family: goldens.read_sides(family) for family in goldens.families()}
    sound = {family: versions[0] for family, versions in sides.items() if len(versions) == 1}
    conflicted = {family: versions for family, versions in sides.items() if family not in sound}
    run = run_gate(project, session, Selection(), replace(BLESSING, without_engines=without_engines), sound)

    outcomes = {case.id: case.outcome for case in run.verdict.cases if case.outcome}
    declared = run.plan.families
    pinned = sound | {
        name: _resolved(each, outcomes, declared.get(name)) for name, each in conflicted.items()
    }
    selected = selected_cases(project, run.plan, pinned, run.selection)
    return with_verdict(replace(run, pinned=pinned), selected, outcomes, goldens.blessing_ids()), conflicted


def _resolved(
    sides: Sequence[FamilyPins], outcomes: Mapping[str, Outcome], family: Description | None
) -> FamilyPins:
    fitting = [side for side in sides if has_rules(side, family)] or sides[:1]
    # An outdated header wins, since some of the pins may still have its canonicalizer's digests.
    header = next((side for side in fitting if family and side.rules != family.rules), fitting[0])
    pins = {}
    for case in {case for side in sides for case in side.pins}:
        candidates = [side.pins[case] for side in sides if case in side.pins]
        if case in outcomes:
            pins[case] = min(candidates, key=lambda pin: _distance(pin, outcomes[case]))
        elif len(candidates) == len(sides):  # Otherwise one side has blessed its removal.
            pins[case] = candidates[0]
    return FamilyPins(header.rules, header.rules_blessing, pins)


def _distance(pin: Pin, outcome: Outcome) -> int:
    return list(Status).index(status(pin.content, outcome.content))
