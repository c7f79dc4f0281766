"""What no blessing can mend, grouped for a page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.causes.diff.sequences import grouped


class Fault(NamedTuple):
    case: str
    message: str
    detail: str


def by_kind(faults: Iterable[Sequence[str]]) -> list[list[Fault]]:
    """The widest first. A message starts with its kind: an invariant, an engine or a type of exception."""
    groups = grouped((Fault(*each) for each in faults), lambda fault: fault.message.partition(":")[0])
    return sorted(groups.values(), key=len, reverse=True)
