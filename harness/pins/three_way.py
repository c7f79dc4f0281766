"""What merging a pull request does to the pins.

It is worked out from the parents, since a fork can make a merge commit that holds anything.
"""

from collections.abc import Mapping

from harness.pins.file import FamilyPins


def picked[T](common: T, base: T, head: T) -> T:
    """Takes the side that changed. If both did, it takes the head's, so that a reviewer sees it."""
    return base if head == common else head


def merged(common: FamilyPins | None, base: FamilyPins | None, head: FamilyPins | None) -> FamilyPins | None:
    if not (common and base and head):
        return picked(common, base, head)
    return FamilyPins(
        _by_line(common.rules, base.rules, head.rules),
        picked(common.rules_blessing, base.rules_blessing, head.rules_blessing),
        _by_line(common.pins, base.pins, head.pins),
    )


def differing(one: FamilyPins | None, other: FamilyPins | None) -> set[str]:
    """Returns the cases whose pins differ, and "" if the rules do."""
    left, right = ({"": each.rules, **each.pins} if each else {} for each in (one, other))
    return {name for name in {*left, *right} if left.get(name) != right.get(name)}


def _by_line[T](common: Mapping[str, T], base: Mapping[str, T], head: Mapping[str, T]) -> dict[str, T]:
    lines = {name: picked(common.get(name), base.get(name), head.get(name)) for name in {*base, *head}}
    return {name: value for name, value in lines.items() if value is not None}
