"""The JUnit report: a suite for each family, and a test for each case."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from harness import ids
from harness.gate.result import Result
from harness.pins.verdict import Judged
from harness.report.terminal import printable
lazy from harness.report.evidence import case_lines, evidence_lines, risk_words

_GATE = "check-golden"
_MOST_CAUSES, _MOST_LINES = 200, 20
_COUNTED_AS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class _Test(NamedTuple):
    name: str
    result: str | None = None  # None is a pass.
    message: str = ""
    detail: str = ""


def render(result: Result) -> str:
    suites: dict[str, list[_Test]] = defaultdict(list)
    for case in result.drift.verdict.cases:
        suites[ids.family_of(case.id)].append(_test(case, result))
    for family in result.drift.verdict.all_refused:
        suites[family].append(_Test(family, "failure", "every case is refused, so the family tests nothing"))
    overview = "\n".join(_overview(result))
    is_red = any(test.result in ("failure", "error") for tests in suites.values() for test in tests)
    if result.verdict != "pass" and not is_red:  # Something other than a case fails the run.
        suites[_GATE].append(_Test(_GATE, "failure", result.summary, overview))
    return _render(suites, overview)


def could_not_run(message: str) -> str:
    return _render({_GATE: [_Test(_GATE, "error", message.partition("\n")[0], message)]})


def _overview(result: Result) -> Iterator[str]:
    yield from (result.summary, *result.caveats)
    if result.review:
        yield f"Review: {result.review.url}"
        yield from (f"Rejected by {each.account}: {each.comment}" for each in result.review.rejections)
    explanation = result.explanation
    for cause in explanation.causes[:_MOST_CAUSES]:
        tally = explanation.tallies[cause.id]
        yield f"{cause.id} {cause.summary}: {explanation.reach[cause.id]} [{risk_words(tally)}]"
        yield from (f"  {line}" for line in evidence_lines(tally))


def _test(case: Judged, result: Result) -> _Test:
    if case.failure:
        return _Test(case.id, "error", case.failure.message, case.failure.detail)
    lines = [f"{each.check} {each.name}: {each.message}" for each in case.violations]
    lines += [f"{cause.id} {cause.summary}" for cause in result.drift.causes_of.get(case.id, ())]
    if not (case.fails or lines):
        return _Test(case.id)
    status = f"inherited {case.status}" if case.id in result.inherited else case.status
    message = f"{status}: {lines[0] if lines else 'differs from its pin'}"
    del lines[_MOST_LINES:]
    if evidence := result.drift.evidence.get(case.id):
        lines += case_lines(evidence)
    return _Test(case.id, "skipped" if case.id in result.excused else "failure", message, "\n".join(lines))


def _render(suites: Mapping[str, Sequence[_Test]], overview: str = "") -> str:
    """`overview` is of the whole run. Only a suite can hold output, so the first one does."""
    root = Element("testsuites", _counts([test for tests in suites.values() for test in tests]), name=_GATE)
    for name, tests in suites.items():
        suite = SubElement(root, "testsuite", _counts(tests), name=_text(name))
        for test in tests:
            element = SubElement(suite, "testcase", classname=_text(name), name=_text(test.name))
            if test.result:
                SubElement(element, test.result, message=_text(test.message)).text = _text(test.detail)
    if overview and len(root):
        SubElement(root[0], "system-out").text = _text(overview)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _counts(tests: Sequence[_Test]) -> dict[str, str]:
    counts = {name: str(sum(test.result == result for test in tests)) for result, name in _COUNTED_AS.items()}
    return {"tests": str(len(tests)), **counts}


def _text(text: str) -> str:
    """XML has no way to write most control characters, nor the last two of the first plane."""
    return "\n".join(map(printable, text.split("\n"))).translate({0xFFFE: "\ufffd", 0xFFFF: "\ufffd"})
