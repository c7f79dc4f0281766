"""Outcomes and pins give a verdict. Nothing here touches a file or a process."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from harness import ids
from harness.outcomes import UNKNOWN, Content, Digests, Failure, Outcome, Refusal, Violation
from harness.pins.file import FamilyPins, Pin
from harness.pins.upgrades import Rules as Rules
from harness.pins.upgrades import has_older_digests, is_upgrade, newer_invariants


class Status(StrEnum):
    MATCH = "match"
    COSMETIC = "cosmetic"
    DRIFT = "drift"
    NEW = "new"
    REMOVED = "removed"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Judged:
    id: str
    status: Status
    pin: Pin | None = None
    outcome: Outcome | None = None
    exact: bool = False
    # Invariants that became stricter after these bytes were pinned. Upgrading must not fail the case.
    waived: frozenset[str] = frozenset()

    @property
    def differs(self) -> bool:
        """Whether the status alone fails the gate."""
        return self.status is not Status.MATCH and (self.status is not Status.COSMETIC or self.exact)

    @property
    def violations(self) -> tuple[Violation, ...]:
        found = self.outcome.violations if self.outcome else ()
        return tuple(each for each in found if not self._is_waived(each)) if self.waived else found

    @property
    def waived_violations(self) -> list[Violation]:
        return list(filter(self._is_waived, self.outcome.violations)) if self.waived and self.outcome else []

    def _is_waived(self, violation: Violation) -> bool:
        return violation.check == "invariant" and violation.name in self.waived

    @property
    def is_unsound(self) -> bool:
        """Whether it fails in a way that no blessing can fix."""
        return self.status is Status.ERROR or bool(self.violations)

    @property
    def fails(self) -> bool:
        return self.differs or self.is_unsound

    @property
    def failure(self) -> Failure | None:
        return self.outcome.content if self.outcome and isinstance(self.outcome.content, Failure) else None


@dataclass(frozen=True)
class Verdict:
    cases: list[Judged]
    changed_rules: Mapping[str, tuple[Rules, Rules]] = field(default_factory=dict)  # Pinned, then current.
    all_refused: tuple[str, ...] = ()  # Families that would pass without comparing anything.
    # The cases of each blessing that has no record.
    unrecorded: Mapping[str, list[str]] = field(default_factory=dict)
    outdated: tuple[str, ...] = ()  # Families with an older header (`is_upgrade`). That fails nothing.

    @property
    def failing_families(self) -> set[str]:
        cases = [case.id for case in self.cases if case.fails]
        cases += [case for members in self.unrecorded.values() for case in members]
        return {*map(ids.family_of, cases), *self.changed_rules, *self.all_refused}

    @property
    def passed(self) -> bool:
        return bool(self.cases) and not self.failing_families

    def of_family(self, family: str) -> Verdict:
        def within(cases: list[str]) -> list[str]:
            return [case for case in cases if ids.family_of(case) == family]

        return Verdict(
            [case for case in self.cases if ids.family_of(case.id) == family],
            {name: rules for name, rules in self.changed_rules.items() if name == family},
            tuple(name for name in self.all_refused if name == family),
            {blessing: own for blessing, cases in self.unrecorded.items() if (own := within(cases))},
            tuple(name for name in self.outdated if name == family),
        )


def status(pinned: Content | None, emitted: Content | Failure | None) -> Status:
    match pinned, emitted:
        case _, Failure():
            return Status.ERROR
        case _, None:
            return Status.REMOVED
        case None, _:
            return Status.NEW
        case Digests() as old, Digests() as new if old.raw == new.raw:
            return Status.MATCH
        case Digests() as old, Digests() as new if old.canonical == new.canonical:
            return Status.COSMETIC
        case Refusal(), Refusal() if pinned == emitted:
            return Status.MATCH
    return Status.DRIFT


def judge(
    selected: list[str],
    outcomes: Mapping[str, Outcome],
    rules: Mapping[str, Rules],
    pinned: Mapping[str, FamilyPins],
    recorded: Container[str],
    former_rules: Mapping[str, Rules],
    is_repinned: Callable[[str], bool] | None = None,
) -> Verdict:
    """`selected` has every selected id, emitted or only pinned. Both tables of rules go by family.

    A pin that `is_repinned` on a branch may have been written by hand, so no invariant is waived for it.
    """
    by_family: dict[str, list[str]] = defaultdict(list)
    for case in selected:
        by_family[ids.family_of(case)].append(case)

    cases, changed_rules, all_refused, outdated = [], {}, [], []
    unrecorded: dict[str, list[str]] = defaultdict(list)
    for family, members in by_family.items():
        file, current = pinned.get(family), rules.get(family, {})
        pins, header = (file.pins, file.rules) if file else ({}, current)
        newer = frozenset[str]()
        if is_upgrade(header, current, former_rules.get(family)):
            outdated.append(family)
            newer = newer_invariants(header, current)
        elif current and header != current:
            changed_rules[family] = (header, current)
        same_digests = family not in changed_rules and not has_older_digests(header, current)
        for case in members:
            pin, outcome = pins.get(case), outcomes.get(case)
            found = status(pin.content if pin else None, outcome.content if outcome else None)
            if found is Status.MATCH and same_digests and pin and outcome:
                # The same bytes under the same rules have one canonical digest, unless a pin was edited.
                is_imported = isinstance(pin.content, Digests) and pin.content.canonical == UNKNOWN
                found = Status.MATCH if pin.content == outcome.content or is_imported else Status.DRIFT
            judged = Judged(case, found, pin, outcome, current.get("compare") == "exact")
            if newer and found is Status.MATCH and not (is_repinned and is_repinned(case)):
                judged = replace(judged, waived=newer)
            cases.append(judged)
            if file and pin and not (pin.blessing in recorded and file.rules_blessing in recorded):
                unrecorded[file.rules_blessing if pin.blessing in recorded else pin.blessing].append(case)
        # Unselected pins count too, so that selecting only a family's refused arch does not fail.
        contents = [outcomes[case].content for case in members if case in outcomes]
        contents += [pins[case].content for case in pins.keys() - set(members)]
        if contents and all(isinstance(content, Refusal) for content in contents):
            all_refused.append(family)
    cases.sort(key=lambda case: case.id)
    return Verdict(cases, changed_rules, tuple(all_refused), dict(unrecorded), tuple(outdated))
