"""Pin files after a bad merge: each case keeps the pin of the side that its output matches."""

from collections.abc import Mapping, Sequence

from harness.emit.protocol import Keep
from harness.gate.run import Run, run_gate, selected_cases
from harness.ids import Selection
from harness.outcomes import Outcome
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.pins.verdict import Rules, Status, judge, status
from harness.project.config import Project
from harness.session import Session

Sides = Mapping[str, Sequence[FamilyPins]]


def run_conflicted(project: Project, session: Session, without_engines: frozenset[str]) -> tuple[Run, Sides]:
    """A run against the mended pins, and the files that need writing, as they were read."""
    goldens = Goldens(project.goldens)
    sides = {family: goldens.read_sides(family) for family in goldens.families()}
    sound = {family: versions[0] for family, versions in sides.items() if len(versions) == 1}
    conflicted = {family: versions for family, versions in sides.items() if family not in sound}
    run = run_gate(project, session, Selection(), Keep.CHANGED, sound, without_engines)

    outcomes = {case.id: case.outcome for case in run.verdict.cases if case.outcome}
    rules = {name: family.rules for name, family in run.plan.families.items()}
    pinned = sound | {name: _mended(each, outcomes, rules.get(name, {})) for name, each in conflicted.items()}
    selected = selected_cases(project, run.plan, pinned, run.selection)
    verdict = judge(selected, outcomes, rules, pinned, goldens.blessing_ids())
    return Run(project, session, run.plan, run.selection, pinned, verdict, without_engines), conflicted


def _mended(sides: Sequence[FamilyPins], outcomes: Mapping[str, Outcome], rules: Rules) -> FamilyPins:
    header = next((side for side in sides if side.rules == rules), sides[0])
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
