"""Sums up the evidence of a cause's cases, and puts the causes in order of risk."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness import ids
from harness.causes.evidence.model import Evidence, MachineCode
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause, widest_first
from harness.causes.risk import Risk, best, risk_of, worst
from harness.lanes.verdicts import WORST_FIRST, Behaviour

WORST_KEPT = 20
_NO_EVIDENCE = Evidence()


@dataclass(frozen=True)
class Tally:
    """The evidence of some cases. It stays small however many they are, so the service can store it."""

    cases: int
    risk: Risk = Risk.UNKNOWN
    risks: Mapping[Risk, int] = field(default_factory=dict)  # Cases by class, worst first.
    dangers: Sequence[tuple[str, int, str]] = ()  # Each in words, its number of cases, and one of them.
    behaviours: Mapping[str, int] = field(default_factory=dict)  # Cases by verdict, worst first.
    worst_behaviours: Sequence[tuple[str, Behaviour]] = ()
    identical: int = 0
    differing: int = 0
    rejected: int = 0
    not_verified: Mapping[str, int] = field(default_factory=dict)  # Cases by reason.
    toolchains: Sequence[str] = ()
    worst_code: Sequence[tuple[str, MachineCode]] = ()
    # For each of those worst cases that has other causes, their ids. They may be what does it.
    other_causes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    without_code: int = 0  # Cases that have no two texts to compile, such as removed ones.

    @property
    def wrong_cases(self) -> list[str]:
        """Some cases with a hazard or with other results, the worst first."""
        return [case for case, found in self.worst_behaviours if found.verdict in ("hazard", "differs")]

    @property
    def compiled(self) -> int:
        return self.identical + self.differing + self.rejected

    @property
    def left_out(self) -> int:
        """Cases that could have been compiled, but were not in the sample."""
        return self.cases - self.compiled - sum(self.not_verified.values()) - self.without_code


def tally(
    evidence: Mapping[str, Evidence],
    risks: Iterable[Risk],
    cause: str = "",
    causes_of: Callable[[str], Iterable[str]] = lambda _: (),
) -> Tally:
    """`evidence` is by case, and `risks` has one class for every case, with or without evidence."""
    by_risk = Counter(risks)
    others = {case: [each for each in causes_of(case) if each != cause] for case in evidence}
    # Of equally bad cases, the one with the fewest other causes says most about this cause.
    cases = sorted(evidence, key=lambda case: (len(others[case]), case))
    code = [(case, found) for case in cases if (found := evidence[case].machine_code)]
    compiled = [(case, found) for case, found in code if found.change or found.rejected]
    compiled.sort(key=lambda each: each[1].severity, reverse=True)
    ran = [(case, seen) for case in cases if (seen := evidence[case].without_picture().behaviour)]
    ran.sort(key=lambda each: (WORST_FIRST.index(each[1].verdict), -(each[1].ulps or 0)))
    endangered: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        for danger in evidence[case].dangers:
            if not (cause and danger.cause) or danger.cause == cause:
                endangered[danger.words].append(case)
    dangers = sorted(endangered.items(), key=lambda each: -len(each[1]))[:WORST_KEPT]
    named = [case for case, _ in (*compiled[:WORST_KEPT], *ran[:WORST_KEPT])]
    reasons = Counter(found.summary for _, found in code if not (found.change or found.rejected))
    return Tally(
        cases=by_risk.total(),
        risk=worst(by_risk),
        risks={risk: by_risk[risk] for risk in Risk if risk in by_risk},
        dangers=[(words, len(members), members[0]) for words, members in dangers],
        behaviours=dict(Counter(found.verdict for _, found in ran)),
        worst_behaviours=ran[:WORST_KEPT],
        identical=sum(found.identical for _, found in compiled),
        differing=sum(not (found.identical or found.rejected) for _, found in compiled),
        rejected=sum(found.rejected for _, found in compiled),
        not_verified=dict(reasons.most_common(WORST_KEPT)),
        toolchains=sorted({found.toolchain for _, found in compiled} - {""}),
        worst_code=compiled[:WORST_KEPT],
        other_causes={case: others[case][:WORST_KEPT] for case in named if others[case]},
    )


def assessed(explanation: Explanation, at_best: Risk = Risk.IDENTICAL) -> Explanation:
    """With a risk for each case, a tally for each cause, and the riskiest cause first.

    No case gets a better class than `at_best`, which is for evidence that cannot be trusted.
    """
    explanation = replace(explanation, evidence=_shared(explanation))
    risks = {case: worst([risk, at_best]) for case, risk in _case_risks(explanation).items()}
    cause_risks = _cause_risks(explanation, risks, at_best)
    tallies = {}
    for cause in explanation.causes:
        found = tally(
            {case: explanation.evidence[case] for case in cause.cases if case in explanation.evidence},
            (risks[case] for case in cause.cases),
            cause.id,
            lambda case: (each.id for each in explanation.causes_of[case]),
        )
        without_code = sum(not _has_code(explanation, case) for case in cause.cases)
        tallies[cause.id] = replace(found, risk=cause_risks[cause.id], without_code=without_code)
    causes = widest_first(explanation.causes)  # The order must not depend on an earlier assessment.
    causes.sort(key=lambda cause: _concern(explanation, cause), reverse=True)
    causes.sort(key=lambda cause: cause_risks[cause.id].rank)
    return replace(explanation, causes=causes, risks=risks, tallies=tallies)


def _has_code(explanation: Explanation, case: str) -> bool:
    pair = explanation.pairs.get(case)
    return bool(explanation.evidence.get(case, _NO_EVIDENCE).machine_code or (pair and pair.has_machine_code))


def _shared(explanation: Explanation) -> dict[str, Evidence]:
    """Assembly and MLIR get the results and the dangers of the IR beside them."""
    evidence = dict(explanation.evidence)
    for case, source in explanation.sources.items():
        own, theirs = evidence.get(case, _NO_EVIDENCE), explanation.evidence.get(source, _NO_EVIDENCE)
        if theirs.behaviour or theirs.dangers:
            dangers = tuple(dict.fromkeys([*own.dangers, *theirs.dangers]))
            evidence[case] = replace(own, behaviour=theirs.behaviour, dangers=dangers)
    return evidence


def _concern(explanation: Explanation, cause: Cause) -> tuple[object, ...]:
    """Orders the causes of one class: those that made a danger, then by their worst and their best case."""
    found = [explanation.evidence[case] for case in cause.cases if case in explanation.evidence]
    concerns = [each.machine_code.concern for each in found if each.machine_code]
    is_dangerous = any(danger.cause == cause.id for each in found for danger in each.dangers)
    return is_dangerous, max(concerns, default=()), min(concerns, default=())


def _case_risks(explanation: Explanation) -> dict[str, Risk]:
    verdict = explanation.verdict
    unrecorded = {case for cases in verdict.unrecorded.values() for case in cases}
    risks = {}
    for case in explanation.causes_of:
        risks[case] = risk_of(explanation.evidence.get(case, _NO_EVIDENCE))
        if case in unrecorded or ids.family_of(case) in verdict.changed_rules:
            risks[case] = worst([risks[case], Risk.UNKNOWN])  # Evidence is about the text alone.
    return risks | {case.id: Risk.BROKEN for case in verdict.cases if case.is_unsound}


def _cause_risks(explanation: Explanation, risks: Mapping[str, Risk], at_best: Risk) -> dict[str, Risk]:
    """A case's risk counts against those of its causes that are least often harmless elsewhere.

    Say `nofree added` is in 18 kernels, 17 with the same results, and the 18th also lost a barrier. The best
    case of `nofree added` has the same results, and the best case of `barrier removed` has a race. So the
    race counts against the barrier, and the attribute stays harmless. The 18th kernel still needs both.
    """
    best_case = {cause.id: best(risks[case] for case in cause.cases) for cause in explanation.causes}
    for cause in (cause for cause in explanation.causes if cause.is_upgrade):
        # Respellings are in every kernel, so no other case clears them of a barrier that each one lost.
        own = {case: _without_others_dangers(each, cause) for case, each in explanation.evidence.items()}
        apart = _case_risks(replace(explanation, evidence=own))
        best_case[cause.id] = worst([best(apart[case] for case in cause.cases), at_best])
    found = dict(best_case)
    for case, causes in explanation.causes_of.items():
        likeliest = worst(best_case[cause.id] for cause in causes)
        for cause in causes:
            if best_case[cause.id] is likeliest:
                found[cause.id] = worst([found[cause.id], risks[case]])
        for danger in explanation.evidence.get(case, _NO_EVIDENCE).dangers:
            if danger.cause in found:
                found[danger.cause] = worst([found[danger.cause], Risk.SYNCHRONIZATION])
    return found


def _without_others_dangers(evidence: Evidence, cause: Cause) -> Evidence:
    """Other causes answer for the case's dangers only if they made all of those in the IR."""
    if not evidence.dangers or any(danger.cause in ("", cause.id) for danger in evidence.dangers):
        return evidence
    if (code := evidence.machine_code) and code.change:
        code = replace(code, change=replace(code.change, lost=(), duplicated=()))
    return replace(evidence, machine_code=code, dangers=())
