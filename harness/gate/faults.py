"""What fails the gate whatever is blessed: errors, broken invariants, no parity, and empty families."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness import ids
from harness.pins.verdict import Verdict

Check = Literal["error", "invariant", "parity", "empty"]

_ENDING = 40  # Characters of a message that may decide its group.
_TITLES: dict[Check, str] = {
    "error": "Error in",
    "invariant": "Broken invariant",
    "parity": "No parity with engine",
    "empty": "Every case is refused in",
}


@dataclass(frozen=True)
class Fault:
    case: str
    check: Check
    name: str  # Of the invariant or the engine; otherwise of the family.
    message: str
    detail: str = ""  # A traceback, or what the emitter printed.

    def abridged(self, most: int) -> Fault:
        """With a message of at most that length. Its ends stay, so the fault stays in its group."""
        if len(self.message) <= most:
            return self
        return replace(self, message=f"{self.message[: most - _ENDING - 1]}…{self.message[-_ENDING:]}")


@dataclass(frozen=True)
class FaultGroup:
    """Faults that a reader would call the same."""

    cases: int
    faults: Sequence[Fault]  # The service keeps only the first of very many.

    @property
    def title(self) -> str:
        """Our own words, which the fault's `name` completes."""
        return _TITLES[self.faults[0].check]


def faults_of(verdict: Verdict) -> Iterator[Fault]:
    for case in verdict.cases:
        if case.failure:
            yield Fault(case.id, "error", ids.family_of(case.id), case.failure.message, case.failure.detail)
        for each in case.violations:
            yield Fault(case.id, each.check, each.name, each.message, each.detail)
    for family in verdict.all_refused:
        message = f"every case of {family} is refused, so it tests nothing. Fix or delete it."
        yield Fault(family, "empty", family, message)


def grouped_faults(faults: Iterable[Fault]) -> list[FaultGroup]:
    """The widest first."""
    groups: dict[tuple[str, ...], list[Fault]] = defaultdict(list)
    for fault in faults:
        groups[fault.check, fault.name, _gist(fault)].append(fault)
    found = [FaultGroup(len({fault.case for fault in each}), each) for each in groups.values()]
    return sorted(found, key=lambda group: -group.cases)


def _gist(fault: Fault) -> str:
    """The part of a message that stays the same when only a command's arguments or a value differ."""
    if fault.check == "error":
        return fault.message[:12] + fault.message[-12:]
    return fault.message[-_ENDING:] if fault.check == "parity" else ""
