"""The types that describe a dangerous change."""

from enum import StrEnum
from typing import NamedTuple


class Concern(StrEnum):
    """In the order in which a case's dangers are listed."""

    CROSSING = "crossing"  # An access is on another side of a barrier.
    BARRIER = "barrier"
    GUARD = "guard"
    SCOPE = "scope"
    ORDERING = "ordering"
    WAIT = "wait"
    FENCE = "fence"
    CONVERGENT = "convergent"
    VOLATILE = "volatile"
    ADDRESS = "address"


class DangerousEdit(NamedTuple):
    concern: Concern
    sentence: str  # Holds no names from the module, so cases with the same danger have the same words.
    function: str
    line: str  # The first instruction that it is about.

    @property
    def rank(self) -> tuple[int, str, str]:
        return list(Concern).index(self.concern), self.function, self.sentence


class Sighting(NamedTuple):
    """A danger in one function, with the lines that show it. The most telling line is first."""

    concern: Concern
    sentence: str
    old: tuple[int, ...] = ()
    new: tuple[int, ...] = ()
