"""The Markdown report, for a job summary or a comment. Whatever users and emitters wrote is set as code."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

from harness.causes.explanation import Explanation
from harness.gate.faults import FaultGroup
from harness.gate.result import Result, headline
from harness.report.terminal import printable
from harness.wording import clipped, counted
lazy from harness.causes.evidence.kernels import kernel_table
lazy from harness.report import kernels
lazy from harness.report.evidence import evidence_lines, risk_words

if TYPE_CHECKING:
    from harness.causes.grouping.cause import Cause

JOB_SUMMARY_LIMIT = 1 << 20
_MOST_SECTIONS, _MOST_ROWS, _MOST_REJECTIONS, _WIDTH = 30, 12, 5, 200
_MOST_KERNELS = 20


def render(result: Result, limit: int = JOB_SUMMARY_LIMIT) -> str:
    """At most `limit` bytes of UTF-8, and so at most as many characters."""
    explanation, review = result.explanation, result.review
    heading = f"## Goldens: {result.objection or result.verdict}"
    blocks = [heading, *map(code, [headline(result.drift), *result.caveats])]
    for rejection in review.rejections[:_MOST_REJECTIONS] if review else ():
        blocks += [
            f"Rejected by {code(rejection.account)}:",
            _fenced("text", rejection.comment.split("\n")[:20]),
        ]
    ending = [f"[The full report]({quote(review.url, safe=':/?#=&%+@,;~')})"] if review else []
    faults = [_fault(group) for group in result.faults]
    causes = [_cause(cause, explanation) for cause in explanation.causes[:_MOST_SECTIONS]]
    table = _kernels(explanation) if causes else []
    # Each kind keeps a share of the room, so that many of one do not hide the other.
    sections = [*faults[:5], *causes, *faults[5:]][:_MOST_SECTIONS]

    for shown in range(len(sections), -1, -1):
        rest = len(faults) + len(explanation.causes) - shown
        more = [f"{rest:,} more not shown; `check-golden --json` lists all."] if rest else []
        text = _joined([*blocks, *(table if shown else ()), *sections[:shown], *more, *ending])
        if len(text.encode()) <= limit:
            return text
    shortest = (_joined([heading, *ending]), _joined([heading]))
    return next((text for text in shortest if len(text.encode()) <= limit), "")


def could_not_run(message: str) -> str:
    return _joined(["## Goldens: could not run", _fenced("text", message.split("\n")[:40])])


def code(text: str) -> str:
    text = clipped(printable(text), 2 * _WIDTH)
    ticks = "`" * (_longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}"


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def _fenced(language: str, lines: Iterable[str]) -> str:
    text = "\n".join(printable(clipped(line, _WIDTH)) for line in lines)
    ticks = "`" * max(3, _longest_ticks(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _cause(cause: Cause, explanation: Explanation) -> str:
    tally = explanation.tallies[cause.id]
    facts = [f"- **{risk_words(tally)}**", f"- {code(explanation.reach[cause.id])}"]
    facts += [
        f"{'  -' if line.tone == 'detail' else '-'} {code(str(line))}" for line in evidence_lines(tally)
    ]
    blocks = [f"### {cause.id} {code(cause.summary)}", "\n".join(facts)]
    if rows := [row for _, example in cause.samples[:3] for row in example.rows][:_MOST_ROWS]:
        blocks.append(_fenced("diff", (f"{row.sign} {row.text}" for row in rows)))
    return "\n\n".join(blocks)


def _kernels(explanation: Explanation) -> list[str]:
    table = kernel_table(explanation)
    if not (shown := kernels.rows_to_read(table, _MOST_KERNELS)):
        return []
    lines = [[*kernels.HEADINGS, "risk"], ["---"] * (len(kernels.HEADINGS) + 1)]
    for row in shown:
        name, *others = (cell.text for cell in kernels.row_cells(row))
        findings = f": {code(kernels.row_findings(row))}" if row.findings else ""
        lines.append([code(name), *others, row.risk.words + findings])
    # A bar ends a cell even inside code.
    rows = (" | ".join(cell.replace("|", "\\|") for cell in line) for line in lines)
    return [
        f"### Kernels: {code(kernels.table_title(table))}",
        "\n".join(f"| {row} |" for row in rows),
        *map(code, kernels.table_notes(table, len(shown))),
    ]


def _fault(group: FaultGroup) -> str:
    fault = group.faults[0]
    heading = f"### {group.title} {code(fault.name)}"
    if fault.check == "empty":
        return heading
    return f"{heading}\n\n{counted(group.cases, 'case')}, such as {code(fault.case)}: {code(fault.message)}"
