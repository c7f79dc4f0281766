"""One run of the gate: plan, emit, judge."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from harness import ids
from harness.emit.emission import OpenExecutor, emitting
from harness.emit.plan import Plan
from harness.emit.protocol import Description, Keep, Mode
from harness.emit.shard import Shard
from harness.errors import GoldenError, nearest
from harness.ids import Selection
from harness.outcomes import Artifact, Digests, Failure, Outcome, sha256
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.pins.upgrades import has_older_digests, is_upgrade, lacks_fingerprints
from harness.pins.verdict import Status, Verdict, judge
from harness.project.config import Project
from harness.session import Session
lazy from harness.gate.baselines import blessed_texts
lazy from harness.gate.launches import launched
lazy from harness.gate.old_headers import without_edited
lazy from harness.kinds import canonical_digest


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
    launches: Mapping[str, Artifact] = field(default_factory=dict)  # Packed, for the cases that ran theirs.


@dataclass(frozen=True)
class RunMode:
    """What a run is for. The default is a plain check."""

    keep: Keep = Keep.FAILING
    without_engines: frozenset[str] = frozenset()
    shard: Shard | None = None
    # For a review: whether a case's text is needed even if it matches its pin.
    reviewed: Callable[[str], bool] | None = None
    repinned: Callable[[str], bool] | None = None  # For a review: whether a pin differs from the base's.
    afresh: bool = False  # Whether to canonicalize even the bytes that match their pin.
    recorded: Container[str] | None = None  # Blessing ids, in place of those in the goldens folder.


CHECKING, BLESSING, SHOWING = RunMode(), RunMode(Keep.CHANGED), RunMode(Keep.ALL)


def run_gate(
    project: Project,
    session: Session,
    selection: Selection,
    mode: RunMode = CHECKING,
    pinned: Mapping[str, FamilyPins] | None = None,
    executor: OpenExecutor | None = None,
) -> Run:
    """`pinned` stands in for the goldens folder, and `executor` for new local processes."""
    keep, without_engines, shard, reviewed = mode.keep, mode.without_engines, mode.shard, mode.reviewed
    goldens = Goldens(project.goldens)
    with emitting(project, session, source=executor) as emission:
        pinned = goldens.read_all() if pinned is None else pinned  # While the families are being imported.
        plan = emission.plan
        selected = selected_cases(project, plan, pinned, selection)
        engines = {engine for family in plan.families.values() for engine in family.engines}
        for engine in without_engines - engines:
            raise GoldenError(f"no family has an engine {engine!r} to leave out. {nearest(engine, engines)}")
        if old := _without_fingerprints(plan, pinned, selected):
            plan = without_edited(project, session, plan, old)
        # A worker may reuse a pin's canonical digest only while the family's rules are unchanged.
        unchanged = {name: file for name, file in pinned.items() if has_rules(file, plan.families.get(name))}
        shortcuts = {
            case: pin.content
            for file in unchanged.values()
            if keep is not Keep.ALL
            for case, pin in file.pins.items()
            if not (reviewed and reviewed(case))
        }
        # Reviews and `rebless` recompute digests, so that a hand-edited raw digest cannot hide a change.
        afresh = mode.afresh or bool(reviewed) or keep is Keep.CHANGED
        # An older canonicalizer's digest cannot be checked, so only `rebless` recomputes those.
        older = frozenset() if keep is Keep.CHANGED else _with_older_digests(plan, unchanged)
        tasks = plan.select(selection, shortcuts)
        if shard:
            tasks = shard.of(tasks)
        how = Mode(keep, without_engines=without_engines, afresh=afresh, never_afresh=older)
        outcomes = emission.outcomes(tasks, how, "Emitting")
    if shard:  # Only `golden merge` can see that a case was removed, or a whole family refused.
        selected = [case for case in selected if case in outcomes]
    launches: Mapping[str, Artifact] = {}
    if changed := _to_launch(plan, outcomes, unchanged if keep is Keep.ALL else {}):
        judged, launches = launched(project, session, plan, changed)
        outcomes |= judged
    run = Run(project, session, plan, selection, pinned, Verdict([]), without_engines, shard, launches)
    recorded = goldens.blessing_ids() if mode.recorded is None else mode.recorded
    return with_verdict(run, selected, outcomes, recorded, mode.repinned)


def _to_launch(
    plan: Plan, outcomes: Mapping[str, Outcome], trusted: Mapping[str, FamilyPins]
) -> dict[str, Outcome]:
    """A case that passes ran its launches when it was blessed, and a worker keeps no text for it.

    When every text is kept, `trusted` has the pins that tell those cases from the rest.
    """
    pins = {case: pin.content for file in trusted.values() for case, pin in file.pins.items()}
    return {
        case: outcome
        for case, outcome in outcomes.items()
        if outcome.artifact
        and plan.families[ids.family_of(case)].has_launch
        and outcome.content != pins.get(case)
    }


def with_verdict(
    run: Run,
    selected: list[str],
    outcomes: Mapping[str, Outcome],
    recorded: Container[str],
    repinned: Callable[[str], bool] | None = None,
) -> Run:
    # Without its build, a family's kind and cases are unknown. Its pins are errors, which nothing can remove.
    why = {n: f.unbuilt.split("\n", 1) for n, f in run.plan.families.items() if f.unbuilt and n in run.pinned}
    unbuilt = {name: Failure(*message_and_log) for name, message_and_log in why.items()}
    if unbuilt and not run.shard:
        pins = {case: failure for name, failure in unbuilt.items() for case in run.pinned[name].pins}
        covered = {ids.family_of(case) for case in selected if case in pins}
        selected = [case for case in selected if case in pins or ids.family_of(case) not in covered]
        outcomes = {**outcomes, **{case: Outcome(case, failure) for case, failure in pins.items()}}
    rules = {n: run.pinned[n].rules if n in unbuilt else f.rules for n, f in run.plan.families.items()}
    former = {name: family.former_rules for name, family in run.plan.families.items()}
    verdict = judge(selected, outcomes, rules, run.pinned, recorded, former, repinned)
    if cosmetic := _cosmetic_by_text(replace(run, verdict=verdict)):
        cases = [replace(c, status=Status.COSMETIC) if c.id in cosmetic else c for c in verdict.cases]
        verdict = replace(verdict, cases=cases)
    return replace(run, verdict=replace(verdict, all_refused=()) if run.shard else verdict)


def has_rules(file: FamilyPins, family: Description | None) -> bool:
    """Whether the file has the family's rules, as this harness or an older one writes them."""
    if not family:
        return False
    return file.rules == family.rules or is_upgrade(file.rules, family.rules, family.former_rules)


def _without_fingerprints(
    plan: Plan, pinned: Mapping[str, FamilyPins], selected: list[str]
) -> dict[str, FamilyPins]:
    found = {
        name: file
        for name, file in pinned.items()
        if (family := plan.families.get(name)) and file.rules != family.rules
        if has_rules(file, family) and lacks_fingerprints(file.rules, family.rules)
    }
    return {name: found[name] for name in set(map(ids.family_of, selected)) & found.keys()} if found else {}


def _with_older_digests(plan: Plan, pinned: Mapping[str, FamilyPins]) -> frozenset[str]:
    return frozenset(n for n, file in pinned.items() if has_older_digests(file.rules, plan.families[n].rules))


def _cosmetic_by_text(run: Run) -> set[str]:
    """Drifted cases whose blessed text has today's digest, though an older canonicalizer pinned another."""
    older = _with_older_digests(run.plan, {name: run.pinned[name] for name in run.verdict.outdated})
    doubtful = [
        (case, case.pin.content.raw, case.outcome.content.canonical)
        for case in (run.verdict.cases if older else ())
        if case.status is Status.DRIFT and ids.family_of(case.id) in older
        if case.pin and isinstance(case.pin.content, Digests)
        if case.outcome and isinstance(case.outcome.content, Digests)
    ]
    if not doubtful:
        return set()

    @cache
    def digests(text: Artifact, kind: str) -> Digests | None:
        canonical = canonical_digest(text, kind)
        return Digests(sha256(text.path.read_bytes()), canonical) if canonical else None

    texts = blessed_texts(run, [case for case, _, _ in doubtful])
    return {
        case.id
        for case, raw, canonical in doubtful
        if isinstance(text := texts.get(case.id), Artifact)
        and not (output := run.plan.output(case.id)).own_canonicalizer
        and digests(text, output.kind) == Digests(raw, canonical)
    }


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
