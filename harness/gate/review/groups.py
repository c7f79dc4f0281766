"""Proposed changes as a verdict, which can then be explained. The gate and the service both use this.

A run has two groups of changes: drift, from its pins to its output, and what it re-pinned, from the base's
pins to its own. Each group is explained by itself, so drift has the same causes with a review as without.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from harness import ids
from harness.outcomes import Outcome
from harness.pins.changes import Proposal, content_of
from harness.pins.verdict import Judged, Status, Verdict, status


def verdict_of(
    group: Sequence[Proposal],
    outcomes: Mapping[str, Outcome],
    is_exact: Callable[[str], bool],
    selected_pins: Callable[[str], Iterable[str]],
) -> Verdict:
    """`outcomes` is by case. The two functions take a family's name."""
    by_family: dict[str, dict[str, Judged]] = defaultdict(dict)
    for each in group:
        if not each.rules:
            case, family = each.change.subject, ids.family_of(each.change.subject)
            found = status(content_of(each.old), each.new)
            if found is Status.MATCH:  # The same bytes, but another canonical digest.
                found = Status.DRIFT
            by_family[family][case] = Judged(case, found, each.old, outcomes.get(case), is_exact(family))
    changed_rules = {}
    for each in group:
        family = each.change.subject
        if each.rules and each.rules[0]:  # A changed rule reaches all the cases of its family.
            changed_rules[family] = each.rules
            cases = {case: Judged(case, Status.MATCH) for case in selected_pins(family)} | by_family[family]
            by_family[family] = cases or {family: Judged(family, Status.MATCH)}
        elif each.rules and each.pinned and not by_family[family]:  # A new pin file with rules and no pin.
            by_family[family] = {family: Judged(family, Status.NEW)}
    judged = (case for cases in by_family.values() for case in cases.values())
    return Verdict(sorted(judged, key=lambda case: case.id), changed_rules)
