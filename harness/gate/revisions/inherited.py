"""Which of a branch's failing cases its base already had."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from harness import ids
from harness.errors import GoldenError
from harness.gate.revisions.outside_tools import why_untrusted
from harness.gate.run import Run
from harness.history.ci import base_and_tip
from harness.history.emitting import Emitted, emit_at
from harness.history.git import Repository
from harness.history.pins import pins_at
from harness.history.project_at import DoesNotRun
from harness.history.provenance import blessing_commits
from harness.history.recovery import Wanted, pinning_commits, reproduce
from harness.history.revspec import fetch_command, is_ancestor, is_cut
from harness.history.setup_tools import SetupTools
from harness.outcomes import Digests, Outcome, deciding
from harness.pins import file
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged, Status
from harness.wording import listed


@dataclass(frozen=True)
class Inheritance:
    base: str
    cases: frozenset[str] = frozenset()
    trouble: str = ""  # Why the base's output is missing or cannot be trusted. Nothing is then inherited.


def inheritance(run: Run, revision: str, cases: Sequence[Judged]) -> Inheritance:
    """Finds the `cases` that have the same pin, the same rules and the same output at the base.

    Errors, broken invariants and changes of rules are never inherited: an error hides the output,
    and the other two are not drift.
    """
    repository = Repository.required(run.project.root)
    repository.require_inside(run.project.goldens)
    base, _ = base_and_tip(repository, revision)
    texts = pins_at(repository, base)
    sound = [c for c in cases if not c.is_unsound and ids.family_of(c.id) not in run.verdict.changed_rules]
    try:
        families = texts.keys() & {ids.family_of(case.id) for case in sound}
        files = [file.parse(name, texts[name], f"{base[:10]}:{name}.pins") for name in families]
    except GoldenError as error:
        return Inheritance(base, trouble=str(error))
    pins = {case: pin for each in files for case, pin in each.pins.items()}
    asked = {case.id: case for case in sound if pins.get(case.id) == case.pin}
    if not asked:
        return Inheritance(base)
    # A base with no `requirements` would get today's, and so agree with a branch that added them.
    flavors = {name: replace(flavor, requirements=None) for name, flavor in run.project.flavors.items()}
    project, of_setup = replace(run.project, flavors=flavors), SetupTools()
    try:
        then = emit_at(project, run.session, repository, base, asked, with_tools=True, setup_tools=of_setup)
    except DoesNotRun as error:
        return Inheritance(base, trouble=error.brief)
    alike = [case for case in asked.values() if _is_alike(case, run, then)]
    failing = [case for case in alike if case.fails]
    if trouble := why_untrusted(run, failing, then.outcomes, of_setup):
        return Inheritance(base, trouble=trouble)
    if not (doubts := _doubts(run, repository, base, failing)):
        return Inheritance(base, frozenset(case.id for case in alike))
    if is_cut(repository, base):
        raise GoldenError(
            f"the clone is too shallow to show whose drift this is. Run: {fetch_command(repository)}"
        )
    # If today's compiler affects one case at another revision it may affect all, so none is inherited.
    names = sorted(doubts)
    return Inheritance(
        base,
        trouble=f"no earlier commit reproduces the pins of {listed(names, 2)} ({doubts[names[0]]}). "
        "Either a tool outside git has changed, which `rebless` on the trunk fixes, or today's compiler "
        "reaches other revisions, and `setup` must build their own",
    )


def _doubts(run: Run, repository: Repository, base: str, cases: Sequence[Judged]) -> Mapping[str, str]:
    """Returns the cases whose pin no commit before the base reproduces, each with the reason.

    If other revisions ran today's compiler, the base would agree with any branch. An earlier commit that
    still emits the pinned output shows that they do not. For a new case, so does a commit without the case.
    """
    if not cases:
        return {}
    goldens, trunk = Goldens(run.project.goldens), replace(repository, head=base)
    sources = pinning_commits(repository, goldens, {case.pin.blessing for case in cases if case.pin})
    is_earlier = cache(lambda commit: commit != base and is_ancestor(trunk, commit))

    @cache
    def before_new(family: str) -> list[str]:
        """The commits of the family's latest and oldest blessings, since the latest may omit a new case."""
        files = [run.pinned[family]] if family in run.pinned else run.pinned.values()
        blessings = {pin.blessing for each in files for pin in each.pins.values()}
        blessings |= {each.rules_blessing for each in files}
        added = blessing_commits(repository, goldens)
        commits = [commit for blessing, commit in added.items() if blessing in blessings]
        return [c for order in (commits, commits[::-1]) if (c := next(filter(is_earlier, order), None))]

    wanted = {case.id: partial(_is_as_pinned, case) for case in cases}
    candidates = {
        case.id: filter(is_earlier, sources[case.pin.blessing])
        if case.pin
        else before_new(ids.family_of(case.id))
        for case in cases
    }
    found = reproduce(run.project, run.session, repository, wanted, candidates)
    return {case: why for case, why in found.items() if isinstance(why, str)}


def _is_as_pinned(case: Judged, outcome: Outcome | None) -> bool:
    pin = case.pin
    if pin and isinstance(pin.content, Digests):
        return Wanted(pin.content, pin.blessing, case.exact).is_met_by(outcome)
    return (outcome and outcome.content) == (pin and pin.content)


def _is_alike(case: Judged, run: Run, then: Emitted) -> bool:
    old, new = then.outcomes.get(case.id), case.outcome
    if not (old and new):
        return not (old or new)
    family, exact = ids.family_of(case.id), case.exact or case.status is Status.COSMETIC
    same_rules = then.plan.families[family].rules == run.plan.families[family].rules
    return same_rules and deciding(old.content, exact) == deciding(new.content, exact)
