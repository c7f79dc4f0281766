"""A verdict with its causes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.pins.verdict import Judged, Status, Verdict

if TYPE_CHECKING:  # A passing gate imports no differ.
    from harness.causes.evidence import Evidence
    from harness.causes.grouping.cause import Cause
    from harness.causes.pairs import Pair


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    causes: list["Cause"] = field(default_factory=list)
    pairs: Mapping[str, "Pair"] = field(default_factory=dict)  # By case, where both texts are at hand.
    reach: Mapping[str, str] = field(default_factory=dict)  # By cause.
    evidence: Mapping[str, "Evidence"] = field(default_factory=dict)  # By cause.
    # Failing cases that the base has just so. None if no base was asked for.
    inherited: frozenset[str] | None = None
    allows_inherited: bool = False
    base: str | None = None  # The merge base, if anything failed.
    base_trouble: str = ""  # Why nothing could be shown to be inherited.

    @cached_property
    def passed(self) -> bool:
        """The gate's answer. Reports use this and not the verdict's, which knows of no base."""
        if not (self.allows_inherited and self.inherited):
            return self.verdict.passed
        cases = [Judged(c.id, Status.MATCH) if c.id in self.inherited else c for c in self.verdict.cases]
        return replace(self.verdict, cases=cases).passed

    def labelled(self) -> "Explanation":
        """With what the branch introduced first, and each cause's reach saying how much is inherited."""
        inherited, reach = self.inherited or frozenset(), dict(self.reach)
        for cause in self.causes:
            if count := len(inherited.intersection(cause.cases)):
                reach[cause.id] += " (inherited)" if count == len(cause.cases) else f" ({count:,} inherited)"
        causes = sorted(self.causes, key=lambda cause: inherited.issuperset(cause.cases))
        return replace(self, causes=causes, reach=reach)

    @cached_property
    def causes_of(self) -> Mapping[str, list["Cause"]]:
        found = defaultdict(list)
        for cause in self.causes:
            for case in cause.cases:
                found[case].append(cause)
        return dict(found)
