"""Evidence in words. The terminal, every report and the dashboard show these same lines."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from harness.causes.evidence.model import Evidence, MachineCode
from harness.causes.evidence.tally import Tally
from harness.causes.risk import Risk
from harness.lanes.verdicts import Behaviour
from harness.wording import counted, listed

Tone = Literal["bad", "changed", "good", "plain", "detail"]

_MOST_DANGERS, _MOST_REASONS = 5, 3
_BEHAVIOURS: dict[str, tuple[str, Tone]] = {
    "hazard": ("hazard", "bad"),
    "differs": ("results differ", "bad"),
    "unknown": ("results unknown", "plain"),
    "rounding": ("results differ by rounding", "changed"),
    "same": ("same results", "good"),
}


class EvidenceLine(NamedTuple):
    tone: Tone  # A `detail` continues the line before it. `good` is only for what holds of every case.
    text: str
    case: str = ""  # The case that the text ends by naming.
    is_machine_code: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.case}" if self.case else self.text


def evidence_lines(tally: Tally | None) -> list[EvidenceLine]:
    return [*_dangers(tally), *_behaviour(tally), *_machine_code(tally)] if tally else []


def one_case_lines(tally: Tally) -> Iterator[EvidenceLine]:
    """Of a tally of one case, on a page that is about it. No line names or counts that case."""
    yield from (EvidenceLine("bad", words) for words, _, _ in tally.dangers)
    for _, found in tally.worst_behaviours:
        yield EvidenceLine(behaviour_tone(found), behaviour_words(found))
    for line in _machine_code(tally):
        if not line.case:
            yield line
    if tally.toolchains and not tally.identical:
        yield EvidenceLine("detail", f"compiled by {listed(tally.toolchains)}")


def case_lines(evidence: Evidence) -> Iterator[str]:
    """Of one case, where the reader already knows which."""
    yield from (f"{each.words}: {each.where}" if each.where else each.words for each in evidence.dangers)
    if evidence.behaviour:
        yield behaviour_words(evidence.behaviour)
    if code := evidence.machine_code:
        by = f" ({code.toolchain})" if code.toolchain else ""
        if code.rejected:
            yield f"machine code: LLVM rejects the new IR{by}"
        elif code.change:
            yield from (f"machine code: {words}" for words in code.dangers)
            yield f"{_code_words(code)}{by}"
            yield from _reservations(code)
        else:
            yield f"machine code not verified: {code.summary}"


def risk_words(tally: Tally) -> str:
    """A cause's class. It says so if some of its cases are riskier, which other causes then account for."""
    riskier = sum(count for risk, count in tally.risks.items() if risk.rank < tally.risk.rank)
    if not riskier:
        return tally.risk.words
    if riskier == tally.cases:
        return f"{tally.risk.words}, but each case has a riskier cause"
    return f"{tally.risk.words}, but for {counted(riskier, 'case')} with a riskier cause"


def risk_tone(risk: Risk) -> Tone:
    if risk.is_risky:
        return "bad"
    return "good" if risk.is_harmless else "plain" if risk is Risk.UNKNOWN else "changed"


def behaviour_tone(behaviour: Behaviour) -> Tone:
    return _BEHAVIOURS[behaviour.verdict][1]


def behaviour_words(behaviour: Behaviour) -> str:
    return verdict_lead(behaviour.verdict) + behaviour.detail


def verdict_lead(verdict: str) -> str:
    """What comes before the detail. For two verdicts, the detail is a whole sentence."""
    return "" if verdict in ("same", "rounding") else f"{_BEHAVIOURS[verdict][0]}: "


def _dangers(tally: Tally) -> Iterator[EvidenceLine]:
    for words, count, case in tally.dangers[:_MOST_DANGERS]:
        where = f"in {count:,} cases, such as" if count > 1 else "in"
        yield EvidenceLine("bad", f"{words}, {where}", case)
    if rest := tally.dangers[_MOST_DANGERS:]:
        yield EvidenceLine("detail", f"and {counted(len(rest), 'more edit')} of that sort")


def _behaviour(tally: Tally) -> Iterator[EvidenceLine]:
    if not tally.worst_behaviours:
        return
    case, found = tally.worst_behaviours[0]
    words, tone = _BEHAVIOURS[found.verdict]
    count = tally.behaviours.get(found.verdict, 0)
    if found.verdict == "same":
        yield EvidenceLine(
            tone if count == tally.cases else "plain", f"{words} in {count:,} of {tally.cases:,}"
        )
        return
    yield EvidenceLine(tone, behaviour_words(found))
    others = [f"{n:,} {verdict}" for verdict, n in tally.behaviours.items() if verdict != found.verdict]
    besides = f" ({', '.join(others)})" if others else ""
    yield EvidenceLine("detail", f"in {count:,} of {tally.cases:,}{besides}; this is", case)
    if found.verdict != "unknown":
        yield from _other_causes(tally, case)


def _machine_code(tally: Tally) -> Iterator[EvidenceLine]:
    sample = f"{tally.compiled:,} of {tally.cases:,} {'sampled' if tally.left_out else 'compiled'}"
    by = f" by {listed(tally.toolchains)}" if tally.toolchains else ""
    if rejected := next((each for each in tally.worst_code if each[1].rejected), None):
        case, code = rejected
        complaint = code.summary.partition("\n")[0]
        yield EvidenceLine("bad", f"machine code: LLVM rejects the new IR: {complaint}")
        yield EvidenceLine("detail", f"in {tally.rejected:,} ({sample}), such as", case, True)
    if differing := next(
        (each for each in tally.worst_code if each[1].change and not each[1].identical), None
    ):
        case, code = differing
        by = f" by {code.toolchain}" if code.toolchain else ""
        if code.dangers:
            yield EvidenceLine("bad", f"machine code: {listed(code.dangers, _MOST_REASONS, '; ')}")
            yield EvidenceLine("detail", "in", case, True)
        yield EvidenceLine("changed", _code_words(code))
        yield EvidenceLine("detail", f"worst of {tally.differing:,} that differ ({sample}){by}:", case, True)
        yield from (EvidenceLine("detail", words) for words in _reservations(code))
        yield from _other_causes(tally, case)
    elif tally.identical == tally.cases:
        is_renamed = any(code.change and code.change.renamed for _, code in tally.worst_code)
        names = " apart from internal names" if is_renamed else ""
        yield EvidenceLine("good", f"machine code identical{names} ({sample}){by}")
    elif tally.identical and not rejected and tally.left_out:
        yield EvidenceLine(
            "plain", f"machine code: no difference so far ({sample}); --evidence all compiles the rest"
        )
    elif tally.identical and not rejected:
        yield EvidenceLine("plain", f"machine code: no difference in the cases that compile ({sample})")
    for reason, cases in list(tally.not_verified.items())[:_MOST_REASONS]:
        yield EvidenceLine("plain", f"not verified, {counted(cases, 'case')}: {reason}")


def _code_words(code: MachineCode) -> str:
    is_alike = code.change and (code.change.identical or code.change.renamed)
    return f"machine code{'' if is_alike else ':'} {code.summary}"


def _reservations(code: MachineCode) -> list[str]:
    return [*code.caveats, code.unseen] if code.unseen else list(code.caveats)


def _other_causes(tally: Tally, case: str) -> Iterator[EvidenceLine]:
    if others := tally.other_causes.get(case):
        yield EvidenceLine("detail", f"that case also has {listed(others)}, which may be what does it")
