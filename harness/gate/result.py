"""All that one check found. Every report and page is a view of it, and works out nothing by itself."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from harness import ids
from harness.causes.explanation import Explanation
from harness.emit.cache.usage import Usage
from harness.emit.shard import Shard
from harness.gate.faults import FaultGroup, faults_of, grouped_faults
from harness.pins.verdict import Judged, Status, Verdict
from harness.wording import counted, listed

if TYPE_CHECKING:  # A check with no server loads no pydantic.
    from harness.gate.review.api_models import RunDetail

Ruling = Literal["pass", "fail", "pending"]

_WORDS = {Status.DRIFT: "drifted", Status.NEW: "new", Status.REMOVED: "removed", Status.ERROR: "in error"}


@dataclass(frozen=True)
class Scope:
    """What was checked, as the user asked for it. A next step repeats it."""

    patterns: tuple[str, ...] = ()
    without_engines: tuple[str, ...] = ()
    shard: Shard | None = None
    noun: str = "case"


@dataclass(frozen=True)
class Division:
    """How the failing cases divide between a branch and its base."""

    revision: str  # As the user named it.
    allowed: bool = False  # Whether inherited drift passes.
    commit: str | None = None  # The merge base. It is looked for only once something has failed.
    inherited: frozenset[str] = frozenset()
    trouble: str = ""  # Why nothing could be shown to be inherited.


@dataclass(frozen=True)
class Result:
    drift: Explanation  # From the pins to the output.
    scope: Scope = field(default_factory=Scope)
    division: Division | None = None
    repinned: Explanation | None = None  # For a review: from the base's pins to these.
    review: RunDetail | None = None
    target: str = "HEAD"  # For a review: the commit that the branch goes into, whose reverts end approvals.
    cache: Usage | None = None
    for_merge: Mapping[str, Any] | None = None  # What `golden merge` needs of a shard.
    merged_shards: int = 0
    tool_caveats: tuple[str, ...] = ()  # Where today's tools are not those that gave the old output.

    @cached_property
    def explanation(self) -> Explanation:
        """The cases, causes and evidence to show. Causes that the branch only inherited come last."""
        found = self.drift.joined(self.repinned) if self.repinned else self.drift
        states = {cause.id: cause.state for cause in self.review.causes} if self.review else {}
        reach = dict(found.reach)
        for cause in found.causes:
            if count := len(self.inherited.intersection(cause.cases)):
                reach[cause.id] += " (inherited)" if count == len(cause.cases) else f" ({count:,} inherited)"
            if states.get(cause.id) in ("approved", "rejected"):
                reach[cause.id] += f" ({states[cause.id]})"
        return replace(found, causes=found.with_inherited_last(self.inherited), reach=reach)

    @property
    def inherited(self) -> frozenset[str]:
        return self.division.inherited if self.division else frozenset()

    @property
    def excused(self) -> frozenset[str]:
        """Failing cases that pass all the same, under --allow-inherited."""
        return self.inherited if self.division and self.division.allowed else frozenset()

    @cached_property
    def gate_passed(self) -> bool:
        """Whether the output matches the pins, whatever the review says."""
        verdict, excused = self.drift.verdict, self.excused
        if excused:
            cases = [Judged(case.id, Status.MATCH) if case.id in excused else case for case in verdict.cases]
            verdict = replace(verdict, cases=cases)
        return verdict.passed

    @property
    def verdict(self) -> Ruling:
        return ruling(self.gate_passed, self.review)

    @property
    def objection(self) -> str | None:
        return objection(self.gate_passed, self.review)

    @property
    def summary(self) -> str:
        return self.objection or headline(self.drift, self.scope.noun)

    @cached_property
    def faults(self) -> list[FaultGroup]:
        return grouped_faults(faults_of(self.drift.verdict))

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader must know beside the verdict, such as what was left unchecked."""
        return list(self._caveats())

    def _caveats(self) -> Iterator[str]:
        cases, scope = self.drift.verdict.cases, self.scope
        if (division := self.division) and division.commit:
            base = division.commit[:10]
            if division.trouble:
                yield f"all count as introduced, since the base {base} cannot be judged: {division.trouble}"
            else:
                introduced = sum(case.fails for case in cases) - len(self.inherited)
                allowed = " and allowed" if self.excused else ""
                yield f"{introduced:,} introduced, {len(self.inherited):,} inherited from {base}{allowed}"
        yield from self.tool_caveats
        if passing := [case.id for case in cases if case.status is Status.COSMETIC and not case.fails]:
            yield f"cosmetic, which passes: {listed(passing, 2)}"
        if outdated := self.drift.verdict.outdated:
            yield f"the older headers of {listed(outdated)} pin less; `rebless` brings them up to date"
            waived = [(case.id, each) for case in cases for each in case.waived_violations]
            for name in sorted({each.name for _, each in waived}):
                own = {case: each.message for case, each in reversed(waived) if each.name == name}
                yield (
                    f"the header stays as it is until {listed(sorted(own), 2)} can pass `{name}`, which is "
                    f"stricter than when they were pinned: {own[min(own)]}"
                )
        if scope.patterns:
            yield f"only the cases of {listed(scope.patterns)} were checked"
        if scope.shard:
            yield f"shard {scope.shard} only: `golden merge` gives the verdict of the whole"
        for name in scope.without_engines:
            yield f"engine {name} left out"

    def of_family(self, family: str) -> Result:
        """That family's verdict, with the causes that reach it. They keep all their cases, and their ids."""
        causes = [cause for cause in self.drift.causes if family in map(ids.family_of, cause.cases)]
        return replace(
            self, drift=replace(self.drift, verdict=self.drift.verdict.of_family(family), causes=causes)
        )


def ruling(gate_passed: bool, review: RunDetail | None) -> Ruling:
    """A review can lower the gate's verdict, and never raises it."""
    if not gate_passed:
        return "fail"
    return review.verdict if review else "pass"


def objection(gate_passed: bool, review: RunDetail | None) -> str | None:
    """Why output that matches its pins does not pass, in our own words."""
    if not (gate_passed and review) or review.verdict == "pass":
        return None
    for count, state in ((review.rejected, "rejected"), (review.pending, "awaiting review")):
        if count:
            return f"{count:,} of {counted(review.changes, 'change')} to the pins {state}"
    return "the server does not find that the output matches the pins"


def headline(explanation: Explanation, noun: str = "case") -> str:
    verdict = explanation.verdict
    counts, total = Counter(case.status for case in verdict.cases), counted(len(verdict.cases), noun)
    if verdict.passed:
        passing = (
            f"{counts[status]:,} {status}" for status in (Status.MATCH, Status.COSMETIC) if counts[status]
        )
        return f"{total}: {', '.join(passing)}"
    figures = [(count, words) for count, words in _failing(verdict, counts) if count]
    parts = [f"{count:,} {'' if at else f'of {total} '}{words}" for at, (count, words) in enumerate(figures)]
    parts = parts or [total]
    if verdict.changed_rules:
        parts.append(f"rules changed in {listed(sorted(verdict.changed_rules))}")
    if explanation.causes:
        parts.append(f"from {counted(len(explanation.causes), 'cause')}")
    return ", ".join(parts)


def _failing(verdict: Verdict, counts: Mapping[Status, int]) -> Iterator[tuple[int, str]]:
    for status, words in _WORDS.items():
        yield counts[status], words
    yield (
        sum(case.status is Status.COSMETIC and case.differs for case in verdict.cases),
        "changed cosmetically",
    )
    for check, words in (("invariant", "with a broken invariant"), ("parity", "without parity")):
        yield sum(any(each.check == check for each in case.violations) for case in verdict.cases), words
