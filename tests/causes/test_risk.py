"""Each case and cause gets one class, and nothing is called harmless without proof."""

import io

import pytest

from harness.causes.evidence.model import Danger, Evidence, MachineCode
from harness.causes.grouping.cause import Cause
from harness.causes.risk import Proof, Risk, risk_of
from harness.lanes.verdicts import Behaviour
from harness.llvm.machine import CodeChange
from harness.pins.verdict import Judged, Status
from harness.report.evidence import evidence_lines
from harness.report.summary import print_next_steps, print_result
from harness.report.terminal import Terminal

from ..results import result_of

IDENTICAL = MachineCode("LLVM", CodeChange(True, {}, {}), "identical")
OTHER = MachineCode("LLVM", CodeChange(False, {"instructions": (9, 8)}, {}), "-1 instruction")
REJECTED = MachineCode("LLVM", summary="cannot select", rejected=True)
LOST = (Danger("barrier lost"),)


def ran(verdict):
    return Behaviour(verdict, f"it is {verdict}")


@pytest.mark.parametrize(
    ("evidence", "risk"),
    [
        (Evidence(), Risk.UNKNOWN),
        (Evidence(OTHER), Risk.UNKNOWN),
        (Evidence(OTHER, ran("unknown")), Risk.UNKNOWN),
        (Evidence(IDENTICAL, ran("unknown")), Risk.IDENTICAL),
        (Evidence(IDENTICAL, ran("same")), Risk.IDENTICAL),
        (Evidence(None, ran("same")), Risk.SAME_RESULTS),
        (Evidence(OTHER, ran("same")), Risk.SAME_RESULTS),
        (Evidence(IDENTICAL, ran("rounding")), Risk.ROUNDING),
        (Evidence(IDENTICAL, ran("same"), LOST), Risk.SYNCHRONIZATION),
        (Evidence(IDENTICAL, ran("differs"), LOST), Risk.DIFFERS),
        (Evidence(IDENTICAL, ran("hazard")), Risk.BROKEN),
        (Evidence(REJECTED, ran("same")), Risk.BROKEN),
    ],
)
def test_a_case_has_the_worst_class_that_any_probe_found(evidence, risk):
    assert risk_of(evidence) is risk
    assert Proof.IDENTICAL.holds_for(risk) == (risk is Risk.IDENTICAL)
    assert Proof.SAME_RESULTS.holds_for(risk) == (risk in (Risk.IDENTICAL, Risk.SAME_RESULTS))


def result(causes, evidence):
    """`causes` has each one's cases, a letter each, and `evidence` is by letter."""
    made = [Cause(name, f"edit {name}", tuple(f"f/-/-/{c}" for c in cases)) for name, cases in causes.items()]
    cases = [Judged(case, Status.DRIFT) for case in sorted({case for each in made for case in each.cases})]
    return result_of(cases, made, evidence={f"f/-/-/{case}": each for case, each in evidence.items()})


def printed(found):
    text = io.StringIO()
    print_result(Terminal(text), found, 0)
    print_next_steps(Terminal(text), found)
    return text.getvalue()


def test_the_worst_comes_first_and_the_harmless_takes_a_line():
    evidence = dict.fromkeys("abc", Evidence(IDENTICAL)) | {"d": Evidence(OTHER, ran("differs"))}
    found = result({"nofree": "abcd", "nsw": "ab", "icmp": "d"}, evidence)
    assert [cause.id for cause in found.explanation.causes] == ["icmp", "nofree", "nsw"]
    out = printed(found)
    assert out.index("RESULTS DIFFER") < out.index("edit icmp") < out.index("SAME MACHINE CODE")
    assert (
        "SAME MACHINE CODE  3 cases, 2 causes: nofree edit nofree; nsw edit nsw (also in 1 case above)" in out
    )
    assert "that case also has nofree" in out
    assert "rebless --if identical" in out and "golden show icmp" in out and "--cause icmp" not in out


def test_causes_that_always_come_together_share_the_blame():
    found = result(
        {"one": "ab", "two": "ab"}, {"a": Evidence(IDENTICAL), "b": Evidence(OTHER, ran("hazard"))}
    )
    assert [found.explanation.risk(cause) for cause in found.explanation.causes] == [Risk.BROKEN] * 2
    assert "Intended?" not in printed(found)


def test_a_sample_is_never_called_identical():
    found = result({"nsw": "abc"}, dict.fromkeys("ab", Evidence(IDENTICAL)))
    tally = found.explanation.tallies["nsw"]
    assert tally.risk is Risk.UNKNOWN and "identical" not in printed(found).replace("--if identical", "")
    assert [line.tone for line in evidence_lines(tally)] == ["plain"]


def test_mixed_verdicts_list_the_worst_first():
    verdicts = dict(zip("abcd", ("same", "rounding", "differs", "unknown"), strict=True))
    found = result({"edit": "abcd"}, {case: Evidence(None, ran(each)) for case, each in verdicts.items()})
    assert list(found.explanation.tallies["edit"].behaviours) == ["differs", "unknown", "rounding", "same"]
    assert "in 1 of 4 (1 unknown, 1 rounding, 1 same); this is f/-/-/c" in printed(found)
