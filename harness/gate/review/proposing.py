"""The changes that a run of the gate proposes."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from harness import ids
from harness.functions import FINGERPRINT
from harness.gate.review.base import BasePins
from harness.gate.run import Run, has_rules
from harness.history.emitting import emit_at
from harness.history.project_at import DoesNotRun
from harness.outcomes import Content, Failure
from harness.pins.changes import Proposal, content_of, proposals
from harness.pins.file import FamilyPins
from harness.pins.upgrades import is_upgrade
from harness.pins.verdict import Rules


@dataclass(frozen=True)
class Proposed:
    proposals: list[Proposal]
    emitted: dict[str, Content | None]  # What is not its pin, where that matters to a review.
    rules: dict[str, Rules]  # Of the selected families.
    former_rules: dict[str, Rules]  # Those that the first release spelled differently.

    def returning(self, counts: Mapping[str, int]) -> Proposed:
        return replace(self, proposals=[each.returning(counts) for each in self.proposals])

    def sound(self, run: Run) -> list[Proposal]:
        """Those that a blessing could take."""
        unsound = {case.id for case in run.verdict.cases if case.is_unsound}
        return [each for each in self.proposals if each.change.subject not in unsound]


def covered(run: Run, proposed: Proposed, keys: Container[str]) -> tuple[set[str], list[str]]:
    """The cases to bless for the changes that have these keys, and the subjects of the other changes."""
    changes = [each.change for each in proposed.sound(run)]
    waiting = {change.subject for change in changes if change.key not in keys}
    taken = {change.subject for change in changes} - waiting
    # A pin file's rules come with its cases: none without them, and with them those that did not change.
    cases = {
        case.id
        for case in run.verdict.cases
        if (case.id in taken or ids.family_of(case.id) in taken) and not case.is_unsound
        if waiting.isdisjoint((case.id, ids.family_of(case.id)))
    }
    return cases, sorted(waiting)


def edited_unseen(run: Run, base: BasePins) -> set[str]:
    """The families whose functions the branch edited in a way that the base's old header does not pin.

    The first release pinned no globals, so the base's own sources are asked.
    """
    today = {
        name: family.rules
        for name, family in run.plan.families.items()
        if _has_former_rules(run, name, base.pinned) and any(map(FINGERPRINT.search, family.rules.values()))
    }
    if not today:
        return set()
    try:
        then = emit_at(run.project, run.session, base.repository, base.commit, ()).plan.families
    except DoesNotRun:  # The header is then all that there is to go by.
        return set()
    return {name for name, rules in today.items() if name in then and then[name].rules != rules}


def _has_former_rules(run: Run, family: str, files: Mapping[str, FamilyPins]) -> bool:
    file, declared = files.get(family), run.plan.families[family]
    if not (file and has_rules(file, declared)):
        return False
    return not (file.rules == declared.rules or is_upgrade(file.rules, declared.rules))


def propose(run: Run, at_base: Mapping[str, FamilyPins], edited: Container[str] = ()) -> Proposed:
    """A case that breaks an invariant is among them, to be shown. One that failed has nothing to show.

    The `edited` families have other rules than at the base, though an old header may not show it.
    """
    selected = {ids.family_of(case.id) for case in run.verdict.cases}
    rules = {name: family.rules for name, family in run.plan.families.items() if name in selected}
    former = {
        name: run.plan.families[name].former_rules
        for name in rules
        if name not in edited and any(_has_former_rules(run, name, files) for files in (at_base, run.pinned))
    }
    failed = {case.id for case in run.verdict.cases if case.failure}
    emitted: dict[str, dict[str, Content | None]] = defaultdict(dict)
    for case in run.verdict.cases:
        family, content = ids.family_of(case.id), case.outcome.content if case.outcome else None
        if isinstance(content, Failure) or content == content_of(case.pin):
            continue
        is_repinned = case.pin != (at_base[family].pins.get(case.id) if family in at_base else None)
        if is_repinned or case.differs:
            emitted[family][case.id] = content
    found = [
        proposal
        for family in sorted({*at_base, *run.pinned, *rules})
        for proposal in proposals(
            family,
            at_base.get(family),
            run.pinned.get(family),
            rules.get(family),
            emitted[family],
            run.selection,
            former.get(family),
        )
        if proposal.change.subject not in failed
    ]
    return Proposed(
        found, {case: content for each in emitted.values() for case, content in each.items()}, rules, former
    )
