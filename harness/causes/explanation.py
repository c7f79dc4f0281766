"""A verdict with its causes and their evidence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from harness.causes.risk import Risk
from harness.errors import GoldenError, nearest
from harness.pins.verdict import Verdict

if TYPE_CHECKING:  # A passing gate imports no differ.
    from harness.causes.evidence.model import Evidence
    from harness.causes.evidence.tally import Tally
    from harness.causes.grouping.cause import Cause
    from harness.causes.pairs import Pair


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    causes: list[Cause] = field(default_factory=list)
    pairs: Mapping[str, Pair] = field(default_factory=dict)  # By case, where both texts are at hand.
    reach: Mapping[str, str] = field(default_factory=dict)  # By cause.
    evidence: Mapping[str, Evidence] = field(default_factory=dict)  # By case.
    # These two follow from the rest. `evidence.tally.assessed` fills them in.
    risks: Mapping[str, Risk] = field(default_factory=dict)  # By case.
    tallies: Mapping[str, Tally] = field(default_factory=dict)  # By cause.
    # For each assembly that has the causes of the IR beside it, that IR. It is the IR's machine code.
    beside: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def sources(self) -> Mapping[str, str]:
        """For each output that shares the evidence of another output of its case, that other one."""
        code = ((case, each.machine_code) for case, each in self.evidence.items())
        return {**{case: each.source for case, each in code if each and each.source}, **self.beside}

    @cached_property
    def causes_of(self) -> Mapping[str, list[Cause]]:
        found = defaultdict(list)
        for cause in self.causes:
            for case in cause.cases:
                found[case].append(cause)
        return dict(found)

    def cause(self, name: str) -> Cause | None:
        return next((cause for cause in self.causes if cause.id == name), None)

    def cases_of(self, name: str) -> Sequence[str]:
        """`name` is a cause's id or a changed case, as a user typed it."""
        if cause := self.cause(name):
            return cause.cases
        if name not in self.causes_of:
            known = [*(cause.id for cause in self.causes), *self.causes_of]
            raise GoldenError(f"{name!r} is no cause, and nothing that changed. {nearest(name, known)}")
        return [name]

    def risk(self, cause: Cause) -> Risk:
        return self.tallies[cause.id].risk if cause.id in self.tallies else Risk.UNKNOWN

    def with_inherited_last(self, inherited: frozenset[str]) -> list[Cause]:
        return sorted(self.causes, key=lambda cause: inherited.issuperset(cause.cases))

    def joined(self, other: Explanation) -> Explanation:
        """This verdict, with the causes of both in order of risk. The two explain different changes."""
        ranks = {cause.id: each.risk(cause).rank for each in (self, other) for cause in each.causes}
        return Explanation(
            self.verdict,
            sorted([*self.causes, *other.causes], key=lambda cause: ranks[cause.id]),
            {**other.pairs, **self.pairs},
            {**other.reach, **self.reach},
            {**other.evidence, **self.evidence},
            {**other.risks, **self.risks},
            {**other.tallies, **self.tallies},
            {**other.beside, **self.beside},
        )
