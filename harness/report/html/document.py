"""The HTML report: one file with the dashboard's diffs, which needs no server and no script."""

import base64
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from markupsafe import Markup

from harness.causes.diff.findings import diff_lines
from harness.causes.diff.model import Diff
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause
from harness.errors import BadArtifact
from harness.report.causes import evidence_lines
from harness.report.html import diffs, faults
from harness.report.html.templates import render
from harness.report.summary import headline, inheritance
from harness.shipped import shipped

_IN_FULL, _LISTED, _ENTRIES, _PARITY_DIFFS = 30, 500, 150, 3


@dataclass(frozen=True)
class _Section:
    cause: Cause
    excerpts: list[diffs.Excerpt]
    evidence: list[str]
    case: str | None
    diff: diffs.DiffWindow | None


def html(explanation: Explanation, link: str | None = None, objection: str | None = None) -> str:
    """`objection` is our own words for why output that matches its pins does not pass."""

    @cache
    def diff_of(case: str) -> Diff | None:
        try:
            return explanation.pairs[case].diff()
        except BadArtifact:  # Its cause says so.
            return None

    causes = explanation.causes
    style = (shipped("web") / "static" / "style.css").read_text("utf-8")
    return render(
        "report.html",
        style=Markup(style),
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        explanation=explanation,
        link=link,
        objection=objection,
        headline=headline(explanation),
        inheritance=inheritance(explanation),
        faults=faults.by_kind(_faults(explanation)),
        parity=list(_parity(explanation)),
        sections=[_section(explanation, cause, diff_of) for cause in causes[:_IN_FULL]],
        others=causes[_IN_FULL:_LISTED],
        unlisted=len(causes[_LISTED:]),
    )


def _section(explanation: Explanation, cause: Cause, diff_of: Callable[[str], Diff | None]) -> _Section:
    case = next((case for case, _ in cause.samples if case in explanation.pairs), None)
    shown = None
    if case and (diff := diff_of(case)):
        here = [*explanation.causes_of.get(case, ()), cause]
        owners = {signature: each.id for each in here for signature in each.signatures}
        shown = diffs.shown(diff, owners.get, cause.id, most=_ENTRIES)
    excerpts = diffs.excerpts((name, *example) for name, example in cause.samples)
    evidence = [line.strip() for line in evidence_lines(explanation.evidence.get(cause.id))]
    return _Section(cause, excerpts, evidence, case, shown)


def _faults(explanation: Explanation) -> Iterator[tuple[str, str, str]]:
    for case in explanation.verdict.cases:
        if case.failure:
            yield case.id, case.failure.message, case.failure.detail
        for each in case.violations:
            yield case.id, f"{each.check} {each.name}: {each.message}", each.detail
    for family in explanation.verdict.all_refused:
        yield family, "every case is refused, so the family tests nothing", ""


def _parity(explanation: Explanation) -> Iterator[tuple[str, str, diffs.DiffWindow]]:
    """For each engine that disagrees with its reference, one case."""
    examples = {
        each.name: (case.id, each.texts)
        for case in reversed(explanation.verdict.cases)
        for each in case.violations
        if each.texts
    }
    for engine, (case, texts) in sorted(examples.items())[:_PARITY_DIFFS]:
        yield engine, case, diffs.shown(diff_lines(*(side.text() for side in texts)), most=_ENTRIES)
