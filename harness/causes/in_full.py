"""All that a terminal shows of one cause. It is small enough to keep, and quick to load."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.causes.diff.model import Diff
from harness.causes.evidence.tally import Tally
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause
from harness.causes.kept_diffs import of_excerpt
lazy from harness.causes.pairs import Pair, excerpts
lazy from harness.session import Session


class CaseNote(NamedTuple):
    """What the lists of a cause say of one of its cases."""

    causes: tuple[str, ...]
    has_evidence: bool = False
    ran: tuple[str, str] | None = None  # The emulator's verdict, and its detail.
    compiled: tuple[tuple[int, ...], bool, str] | None = None  # Severity, whether LLVM rejects it, summary.


@dataclass(frozen=True)
class CauseInFull:
    cause: Cause
    reach: str
    tally: Tally
    diff: Diff | None  # Of the cause's first sample.
    notes: Mapping[str, CaseNote]  # By case.


def in_full(explanation: Explanation, cause: Cause, session: Session | None = None) -> CauseInFull:
    """With a session, it takes the diff from those that are kept."""
    diff = None
    if case := diffed_case(explanation, cause):
        diff = brief_diff(explanation.pairs[case], session) if session else explanation.pairs[case].diff()
    notes = dict(case_notes(explanation, cause.cases))
    return CauseInFull(cause, explanation.reach[cause.id], explanation.tallies[cause.id], diff, notes)


def brief_diff(pair: Pair, session: Session) -> Diff:
    """It has only the changed lines and their context."""
    ((_, excerpt),) = excerpts([pair], session)
    return of_excerpt(excerpt)


def diffed_case(explanation: Explanation, cause: Cause) -> str | None:
    """The case whose diff shows the cause. Without one, the cause's own examples do."""
    case = cause.samples[0].case if cause.samples else None
    return case if cause.signatures and case in explanation.pairs else None


def case_notes(explanation: Explanation, cases: Iterable[str]) -> Iterator[tuple[str, CaseNote]]:
    """Equal notes are one object, which a pickle holds once."""
    distinct: dict[CaseNote, CaseNote] = {}
    for case in cases:
        note = CaseNote(tuple([cause.id for cause in explanation.causes_of[case]]))
        if evidence := explanation.evidence.get(case):
            ran, code = evidence.behaviour, evidence.machine_code
            compiled = code if code and (code.change or code.rejected) else None
            note = CaseNote(
                note.causes,
                has_evidence=True,
                ran=(ran.verdict, ran.detail) if ran else None,
                compiled=(compiled.severity, compiled.rejected, compiled.summary) if compiled else None,
            )
        yield case, distinct.setdefault(note, note)
