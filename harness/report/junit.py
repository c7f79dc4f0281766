"""The JUnit report: a suite for each family, and a test for each case."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from harness import ids
from harness.causes.explanation import Explanation
from harness.pins.verdict import Judged
from harness.report.summary import headline
from harness.report.terminal import printable

_GATE = "check-golden"
_COUNTED_AS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class _Test(NamedTuple):
    name: str
    result: str | None = None  # None is a pass.
    message: str = ""
    detail: str = ""


def junit(explanation: Explanation, objection: str | None = None) -> str:
    """`objection` fails a run for a reason that is not in its cases."""
    suites: dict[str, list[_Test]] = defaultdict(list)
    for case in explanation.verdict.cases:
        suites[ids.family_of(case.id)].append(_test(case, explanation))
    for family in explanation.verdict.all_refused:
        suites[family].append(_Test(family, "failure", "every case is refused, so the family tests nothing"))
    is_red = any(test.result in ("failure", "error") for tests in suites.values() for test in tests)
    if objection or not (explanation.passed or is_red):
        suites[_GATE].append(_Test(_GATE, "failure", objection or headline(explanation)))
    return _render(suites)


def could_not_run(message: str) -> str:
    return _render({_GATE: [_Test(_GATE, "error", message.partition("\n")[0], message)]})


def _test(case: Judged, explanation: Explanation) -> _Test:
    if case.failure:
        return _Test(case.id, "error", case.failure.message, case.failure.detail)
    lines = [f"{each.check} {each.name}: {each.message}" for each in case.violations]
    lines += [f"{cause.id} {cause.summary}" for cause in explanation.causes_of.get(case.id, ())]
    if not (case.fails or lines):
        return _Test(case.id)
    is_inherited = case.id in (explanation.inherited or ())
    result = "skipped" if is_inherited and explanation.allows_inherited else "failure"
    message = f"{'inherited ' * is_inherited}{case.status}: {lines[0] if lines else 'differs from its pin'}"
    return _Test(case.id, result, message, "\n".join(lines[:20]))


def _render(suites: Mapping[str, Sequence[_Test]]) -> str:
    root = Element("testsuites", _counts([test for tests in suites.values() for test in tests]), name=_GATE)
    for name, tests in suites.items():
        suite = SubElement(root, "testsuite", _counts(tests), name=_text(name))
        for test in tests:
            element = SubElement(suite, "testcase", classname=_text(name), name=_text(test.name))
            if test.result:
                SubElement(element, test.result, message=_text(test.message)).text = _text(test.detail)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _counts(tests: Sequence[_Test]) -> dict[str, str]:
    counts = {name: str(sum(test.result == result for test in tests)) for result, name in _COUNTED_AS.items()}
    return {"tests": str(len(tests)), **counts}


def _text(text: str) -> str:
    """XML has no way to write most control characters, nor the last two of the first plane."""
    return "\n".join(map(printable, text.split("\n"))).translate({0xFFFE: "\ufffd", 0xFFFF: "\ufffd"})
