"""A cause: one edit that recurs across cases, which is what people review."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.causes.diff.dangerous_edit import DangerousEdit
from harness.causes.diff.findings import Example
from harness.causes.diff.model import Signature
lazy from harness.causes.diff.signatures import long_digest

_SHORT_ID = 6


class Sample(NamedTuple):
    case: str
    example: Example


@dataclass(frozen=True)
class Cause:
    id: str  # At first a digest of the edit alone. `bound` adds the changes, and `ranked` shortens it.
    summary: str
    cases: tuple[str, ...]
    samples: tuple[Sample, ...] = ()  # One for each edit that it joins.
    # How its cases differ from each other, with the cases of each variant. Likely strays come first.
    variants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    places: int = 0
    signatures: frozenset[Signature] = frozenset()
    edits: tuple[str, ...] = ()  # All that it joins, in words. The summary has room for two.
    constants_vary: bool = False
    has_pattern: bool = True
    declared: Mapping[str, Set[str]] = field(default_factory=dict)  # By `+@name` or `-@name`, the cases.
    notable_variants: tuple[str, ...] = ()  # Those that a short report should show.
    rules_of: tuple[str, ...] = ()  # For a changed rule, the families that have it.
    dangers: Mapping[str, tuple[DangerousEdit, ...]] = field(default_factory=dict)  # By case.
    is_upgrade: bool = False  # Whether it is the respellings of another LLVM version.
    renamed: Mapping[str, str] = field(default_factory=dict)  # Of a rename: for each new id, the old one.


def bound(causes: Iterable[Cause], changes: Mapping[str, str]) -> list[Cause]:
    """Ties each id to its cases and to what each changes from and to, so it can never stand for more."""
    return [
        replace(cause, id=long_digest(cause.id, ((c, changes[c]) for c in cause.cases if c in changes)))
        for cause in causes
    ]


def widest_first(causes: Iterable[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: (-len(cause.cases), -cause.places, cause.summary, cause.id))


def ranked(causes: Iterable[Cause], taken_ids: Iterable[str] = ()) -> list[Cause]:
    """The widest first. Each id is cut short, unless two would then be equal."""
    found = widest_first(causes)
    short = Counter(name[:_SHORT_ID] for name in (*taken_ids, *(cause.id for cause in found)))
    return [
        replace(c, id=c.id[: _SHORT_ID if short[c.id[:_SHORT_ID]] == 1 else 2 * _SHORT_ID]) for c in found
    ]
