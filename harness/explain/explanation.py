"""A verdict with its causes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from harness.verdict import Verdict

if TYPE_CHECKING:  # A passing gate imports no differ.
    from harness.causes.cause import Cause
    from harness.explain.evidence import Evidence
    from harness.explain.pairs import Pair


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    causes: list["Cause"] = field(default_factory=list)
    pairs: Mapping[str, "Pair"] = field(default_factory=dict)  # By case, where both texts are at hand.
    reach: Mapping[str, str] = field(default_factory=dict)  # By cause.
    evidence: Mapping[str, "Evidence"] = field(default_factory=dict)  # By cause.

    @cached_property
    def causes_of(self) -> Mapping[str, list["Cause"]]:
        found = defaultdict(list)
        for cause in self.causes:
            for case in cause.cases:
                found[case].append(cause)
        return dict(found)
