"""The HTML report: one file with the dashboard's diffs, which needs no server and no script."""

import base64
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from markupsafe import Markup

from harness.causes.diff.model import Diff
from harness.causes.evidence.kernels import kernel_table
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause
from harness.errors import BadArtifact
from harness.gate.result import Result, headline
from harness.report.faults import engine_diff
from harness.report.html import diffs, templates
from harness.shipped import shipped

_IN_FULL, _LISTED, _ENTRIES, _PARITY_DIFFS = 30, 500, 150, 3


@dataclass(frozen=True)
class _Section:
    cause: Cause
    excerpts: list[diffs.Excerpt]
    case: str | None
    diff: diffs.DiffWindow | None

    @property
    def variants(self) -> list[tuple[str | int, ...]]:
        return [(name, len(cases), *cases) for name, cases in self.cause.variants.items()]


def render(result: Result) -> str:
    explanation = result.explanation

    @cache
    def diff_of(case: str) -> Diff | None:
        try:
            return explanation.pairs[case].diff()
        except BadArtifact:  # Its cause says so.
            return None

    causes = explanation.causes
    return _page(
        "report.html",
        result=result,
        explanation=explanation,
        kernels=kernel_table(explanation),
        headline=headline(result.drift),
        parity=list(islice(_parity(result), _PARITY_DIFFS)),
        sections=[_section(explanation, cause, diff_of) for cause in causes[:_IN_FULL]],
        others=causes[_IN_FULL:_LISTED],
        unlisted=len(causes[_LISTED:]),
    )


def could_not_run(message: str) -> str:
    return _page("report-error.html", message=message)


def _page(template: str, **values: object) -> str:
    style = (shipped("web") / "static" / "style.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return templates.render(template, style=Markup(style), style_digest=digest, **values)


def _section(explanation: Explanation, cause: Cause, diff_of: Callable[[str], Diff | None]) -> _Section:
    examples = (*explanation.tallies[cause.id].wrong_cases, *(case for case, _ in cause.samples))
    case = next((case for case in examples if case in explanation.pairs), None)
    shown = None
    if case and (diff := diff_of(case)):
        here = [*explanation.causes_of.get(case, ()), cause]
        owners = {signature: each.id for each in here for signature in each.signatures}
        shown = diffs.shown(diff, owners.get, cause.id, most=_ENTRIES)
    excerpts = diffs.excerpts((name, *example) for name, example in cause.samples)
    return _Section(cause, excerpts, case, shown)


def _parity(result: Result) -> Iterator[tuple[str, str, diffs.DiffWindow]]:
    """One case of each engine that disagrees with its reference."""
    for fault in (group.faults[0] for group in result.faults):
        if fault.check == "parity" and (diff := engine_diff(result.drift.verdict, fault)):
            yield fault.name, fault.case, diffs.shown(diff, most=_ENTRIES)
