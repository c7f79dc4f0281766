"""A cause: one edit that recurs across cases, which is what people review."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.causes.diff.findings import Example
from harness.causes.diff.model import Signature

_SHORT_ID = 6


class Sample(NamedTuple):
    case: str
    example: Example


@dataclass(frozen=True)
class Cause:
    id: str
    summary: str
    cases: tuple[str, ...]
    samples: tuple[Sample, ...] = ()  # One for each edit that it joins.
    variants: Mapping[str, int] = field(default_factory=dict)  # With their cases, rarest first.
    places: int = 0
    signatures: frozenset[Signature] = frozenset()
    edits: tuple[str, ...] = ()  # All that it joins, in words. The summary has room for two.
    constants_vary: bool = False
    has_pattern: bool = True
    declared: Mapping[str, Set[str]] = field(default_factory=dict)  # By `+@name` or `-@name`, the cases.


def ranked(causes: Iterable[Cause]) -> list[Cause]:
    """By reach, and with each id cut short unless two would then be equal."""
    found = sorted(causes, key=lambda cause: (-len(cause.cases), -cause.places, cause.summary, cause.id))
    short = Counter(cause.id[:_SHORT_ID] for cause in found)
    return [
        replace(c, id=c.id[: _SHORT_ID if short[c.id[:_SHORT_ID]] == 1 else 2 * _SHORT_ID]) for c in found
    ]
