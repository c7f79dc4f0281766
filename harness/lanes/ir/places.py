"""The places in a function that a trial can reach: instructions, and the ways in which they can go."""

import re

from harness.lanes.ir.modules import Statement

Place = Statement | tuple[Statement, str]
"""The text completes a sentence such as "`select …` never ran with a true condition"."""

TRUE, FALSE = "with a true condition", "with a false condition"

_PHI_ENTRY = re.compile(r"\[([^\[\]]*), (%b\d+)\]")


def coming_from(label: str) -> str:
    return f"coming from {label}"


def way(index: int, label: str) -> str:
    return f"to its target {index + 1}, {label},"


def phi_entries(phi: Statement) -> dict[str, str]:
    """Each value, by the label of the block that it comes from."""
    return {label: value for value, label in _PHI_ENTRY.findall(phi.text)}


def statement_at(place: Place) -> Statement:
    return place[0] if isinstance(place, tuple) else place
