"""What a cause id stands for, after the drift that it was part of has changed.

An id is a digest of its changes, so it is found again only by grouping the very same cases. A narrower
pattern, or blessing some of them, gives other groups. The checkout therefore keeps its recent reports.
They are only a cache: an id means the same in every report, and a case counts only while its change is
the one in the report.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from harness import ids
from harness.causes.assemble import change_of
from harness.causes.diff.signatures import digest
from harness.causes.explanation import Explanation
from harness.files import locked, write_atomically
from harness.limits import REPORTS
from harness.project.config import STATE, Project


class ReportedCase(NamedTuple):
    change: str
    causes: list[str]


ShownReport = Mapping[str, ReportedCase]
"""The cases that had a cause in one report."""


def report_of(explanation: Explanation) -> ShownReport:
    found, rules = {}, explanation.verdict.changed_rules
    for case in explanation.verdict.cases:
        if causes := explanation.causes_of.get(case.id):
            # Blessing a case also pins its family's rules, so they are part of what was shown.
            sides = [sorted(side.items()) for side in rules.get(ids.family_of(case.id), ())]
            found[case.id] = ReportedCase(digest([change_of(case), sides])[:24], [c.id for c in causes])
    return found


def remember(project: Project, explanation: Explanation) -> None:
    if not explanation.causes:
        return
    text = json.dumps(report_of(explanation))
    with suppress(OSError), locked(project.state()):
        folder = project.state() / REPORTS.folder
        folder.mkdir(exist_ok=True)
        write_atomically(folder / f"{digest([text])[:16]}.json", text)
        REPORTS.trim(folder)


def reports(project: Project, causes: Collection[str]) -> Iterator[ShownReport]:
    """The remembered reports that have any of these ids, the newest first."""
    for path in REPORTS.newest_first(project.root / STATE / REPORTS.folder):
        with suppress(OSError, ValueError, AttributeError, TypeError):
            text = path.read_text(encoding="ascii")
            if any(f'"{cause}"' in text for cause in causes):
                yield {case: ReportedCase(c, list(each)) for case, (c, each) in json.loads(text).items()}


def cases(project: Project, cause: str) -> list[str]:
    """All the cases of the last report that had this id. Grouping just these gives it again."""
    return list(next(reports(project, [cause]), ()))
