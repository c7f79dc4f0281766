"""What no blessing can mend, grouped for a page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.causes.sequences import grouped


class Fault(NamedTuple):
    message: str
    detail: str
    cases: list[str]


def by_message(faults: Iterable[Sequence[str]]) -> list[Fault]:
    """Each of `faults` is a case, a message and a detail. The widest comes first."""
    groups = sorted(grouped(faults, lambda fault: fault[1]).values(), key=len, reverse=True)
    return [Fault(group[0][1], group[0][2], [fault[0] for fault in group]) for group in groups]
