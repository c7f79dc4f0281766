"""The Markdown report, for a job summary or a comment. Whatever users and emitters wrote is set as code."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from harness.causes.explanation import Explanation
from harness.report.summary import headline, inheritance
from harness.report.terminal import printable
from harness.wording import clipped, counted

if TYPE_CHECKING:
    from harness.causes.grouping.cause import Cause

JOB_SUMMARY_LIMIT = 1 << 20
_MOST_SECTIONS, _MOST_ROWS, _WIDTH = 30, 12, 200


def markdown(
    explanation: Explanation,
    limit: int = JOB_SUMMARY_LIMIT,
    link: str | None = None,
    title: str | None = None,
) -> str:
    """At most `limit` bytes of UTF-8, and so at most as many characters. `title` replaces the verdict."""
    heading = f"## Goldens: {title or ('pass' if explanation.passed else 'fail')}"
    blocks = [heading, *(code(line) for line in (headline(explanation), inheritance(explanation)) if line)]
    ending = [f"[The full report]({quote(link, safe=':/?#=&%+@,;~')})"] if link else []
    faults = list(_faults(explanation))
    causes = [_cause(cause, explanation) for cause in explanation.causes[:_MOST_SECTIONS]]
    # Each kind keeps a share of the room, so that many of one do not hide the other.
    sections = [*faults[:5], *causes, *faults[5:]][:_MOST_SECTIONS]

    for shown in range(len(sections), -1, -1):
        rest = len(faults) + len(explanation.causes) - shown
        more = [f"{rest:,} more not shown; `check-golden --json` lists all."] if rest else []
        if len((text := _joined([*blocks, *sections[:shown], *more, *ending])).encode()) <= limit:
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


def _cause(cause: "Cause", explanation: Explanation) -> str:
    from harness.report.causes import evidence_lines

    facts = [explanation.reach[cause.id], *evidence_lines(explanation.evidence.get(cause.id))]
    blocks = [f"### {cause.id} {code(cause.summary)}", "\n".join(f"- {code(f.strip())}" for f in facts)]
    if rows := [row for _, example in cause.samples[:3] for row in example.rows][:_MOST_ROWS]:
        blocks.append(_fenced("diff", (f"{row.sign} {row.text}" for row in rows)))
    return "\n\n".join(blocks)


def _faults(explanation: Explanation) -> Iterator[str]:
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for case in explanation.verdict.cases:
        if case.failure:
            groups[f"Error in {code(case.id.partition('/')[0])}"].append((case.id, case.failure.message))
        for each in case.violations:
            what = "No parity with engine" if each.check == "parity" else "Broken invariant"
            groups[f"{what} {code(each.name)}"].append((case.id, each.message))
    for title, members in groups.items():
        count = counted(len({case for case, _ in members}), "case")
        yield f"### {title}\n\n{count}, such as {code(members[0][0])}: {code(members[0][1])}"
    for family in explanation.verdict.all_refused:
        yield f"### Every case of {code(family)} is refused"
