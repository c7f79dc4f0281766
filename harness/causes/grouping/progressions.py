"""Constants that differ by case but all changed in the same way, such as every size being doubled."""

import re
from collections import Counter
from collections.abc import Collection
from fractions import Fraction

_PAIR = re.compile(r"(-?\d{1,40}) → (-?\d{1,40})")
_FEWEST_PAIRS, _SHARE = 3, 0.75


def common_rule(values: Collection[str]) -> tuple[str, set[str]]:
    """A rule such as `n → n + 8` that nearly all of the distinct pairs follow, and those pairs."""
    rules = {value: _rules(value) for value in values} if len(values) >= _FEWEST_PAIRS else {}
    for rule, count in Counter(rule for each in rules.values() for rule in each).most_common(1):
        if count >= max(_FEWEST_PAIRS, _SHARE * len(values)):
            return rule, {value for value in values if rule in rules[value]}
    return "", set()


def _rules(value: str) -> list[str]:
    if not (pair := _PAIR.fullmatch(value)):
        return []
    old, new = int(pair[1]), int(pair[2])
    rules = [f"n → n {'+' if new > old else '-'} {abs(new - old)}"]
    if old and new and (ratio := Fraction(new, old)).denominator == 1:
        rules.append(f"n → n * {ratio}")
    elif old and new and ratio.numerator == 1:
        rules.append(f"n → n / {ratio.denominator}")
    return rules
