"""The classes that order cases and causes for a reviewer."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A passing check loads no evidence.
    from harness.causes.evidence.model import Evidence


class Risk(StrEnum):
    """From the worst to the most harmless."""

    BROKEN = "broken"
    DIFFERS = "differs"
    SYNCHRONIZATION = "synchronization"
    UNKNOWN = "unknown"
    SLOWER = "slower"
    ROUNDING = "rounding"
    SAME_RESULTS = "same-results"
    IDENTICAL = "identical"

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return _RANKS[self]

    @property
    def words(self) -> str:
        return _WORDS[self]

    @property
    def is_harmless(self) -> bool:
        return self.rank >= Risk.SAME_RESULTS.rank

    @property
    def is_risky(self) -> bool:
        """Whether something is known to be wrong or dangerous. The gate never suggests blessing these."""
        return self.rank < Risk.UNKNOWN.rank


class Proof(StrEnum):
    """What `rebless --if` and the dashboard's button ask of a case."""

    IDENTICAL = Risk.IDENTICAL.value
    SAME_RESULTS = Risk.SAME_RESULTS.value

    def holds_for(self, risk: Risk) -> bool:
        return risk.rank >= Risk(self.value).rank


_RANKS = {risk: rank for rank, risk in enumerate(Risk)}
_WORDS = {
    Risk.BROKEN: "broken or a hazard",
    Risk.DIFFERS: "results differ",
    Risk.SYNCHRONIZATION: "synchronization or a guard changed",
    Risk.UNKNOWN: "unknown",
    Risk.SLOWER: "slower",
    Risk.ROUNDING: "rounding",
    Risk.SAME_RESULTS: "same results",
    Risk.IDENTICAL: "same machine code",
}
_OF_BEHAVIOUR = {
    "hazard": Risk.BROKEN,
    "differs": Risk.DIFFERS,
    "rounding": Risk.ROUNDING,
    "same": Risk.SAME_RESULTS,
}


def worst(risks: Iterable[Risk]) -> Risk:
    return min(risks, key=_RANKS.__getitem__, default=Risk.UNKNOWN)


def best(risks: Iterable[Risk]) -> Risk:
    return max(risks, key=_RANKS.__getitem__, default=Risk.UNKNOWN)


def risk_of(evidence: Evidence) -> Risk:
    """The worst that any probe found. Identical machine code answers what running left unknown."""
    code, verdict = evidence.machine_code, evidence.behaviour.verdict if evidence.behaviour else "unknown"
    results = _OF_BEHAVIOUR.get(verdict, Risk.UNKNOWN)
    if code and code.identical and results in (Risk.UNKNOWN, Risk.SAME_RESULTS):
        results = Risk.IDENTICAL
    found = [results]
    if evidence.dangers or (code and code.dangers):
        found.append(Risk.SYNCHRONIZATION)
    if code and code.unseen:
        found.append(Risk.UNKNOWN)
    if code and code.rejected:
        found.append(Risk.BROKEN)
    if code and code.slower:
        found.append(Risk.SLOWER)
    return worst(found)
