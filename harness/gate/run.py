"""One run of the gate: plan, emit, judge."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace

from harness.emit.emission import OpenExecutor, emitting
from harness.emit.plan import Plan
from harness.emit.protocol import Keep, Mode
from harness.emit.shard import Shard
from harness.errors import GoldenError, nearest
from harness.ids import Selection
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.pins.verdict import Verdict, judge
from harness.project.config import Project
from harness.session import Session


@dataclass(frozen=True)
class Run:
    project: Project
    session: Session
    plan: Plan
    selection: Selection
    pinned: Mapping[str, FamilyPins]
    verdict: Verdict
    without_engines: frozenset[str]
    shard: Shard | None = None


def run_gate(
    project: Project,
    session: Session,
    selection: Selection,
    keep: Keep = Keep.FAILING,
    pinned: Mapping[str, FamilyPins] | None = None,
    without_engines: frozenset[str] = frozenset(),
    recorded: Container[str] | None = None,
    reviewed: Callable[[str], bool] | None = None,
    source: OpenExecutor | None = None,
    shard: Shard | None = None,
    afresh: bool = False,
) -> Run:
    """`pinned` and `recorded`, the ids of the blessings, stand in for what the goldens folder holds.

    For a review, `reviewed` tells the cases whose text is needed even if it matches its pin.
    """
    goldens = Goldens(project.goldens)
    with emitting(project, session, source=source) as emission:
        pinned = goldens.read_all() if pinned is None else pinned  # While the families are being imported.
        plan = emission.plan
        selected = selected_cases(project, plan, pinned, selection)
        engines = {engine for family in plan.families.values() for engine in family.engines}
        for engine in without_engines - engines:
            raise GoldenError(f"no family has an engine {engine!r} to leave out. {nearest(engine, engines)}")
        # Under other rules a pinned digest says nothing about today's.
        shortcuts = {
            case: pin.content
            for family, file in pinned.items()
            if keep is not Keep.ALL and family in plan.families and file.rules == plan.families[family].rules
            for case, pin in file.pins.items()
            if not (reviewed and reviewed(case))
        }
        # A raw digest planted in a pin must not carry a change past review, nor outlive `rebless`.
        afresh = afresh or bool(reviewed) or keep is Keep.CHANGED
        tasks = plan.select(selection, shortcuts)
        if shard:
            tasks = shard.of(tasks)
        outcomes = emission.outcomes(
            tasks, Mode(keep, without_engines=without_engines, afresh=afresh), "Emitting"
        )
    if shard:  # Only `golden merge` can tell a removal, or that every case of a family is refused.
        selected = [case for case in selected if case in outcomes]
    rules = {name: family.rules for name, family in plan.families.items()}
    verdict = judge(
        selected, outcomes, rules, pinned, goldens.blessing_ids() if recorded is None else recorded
    )
    verdict = replace(verdict, all_refused=()) if shard else verdict
    return Run(project, session, plan, selection, pinned, verdict, without_engines, shard)


def selected_cases(
    project: Project, plan: Plan, pinned: Mapping[str, FamilyPins], selection: Selection
) -> list[str]:
    """The selected ids, whether planned, pinned or both."""
    if not plan.families:
        raise GoldenError(
            f"there is no family, so there is nothing to compare. Add a module with an @family to "
            f"{project.families}, or a [[command]] to golden.toml."
        )
    known = {*plan.tasks, *(case for file in pinned.values() for case in file.pins)}
    selection.require_matches(known)
    return sorted(case for case in known if case in selection)
