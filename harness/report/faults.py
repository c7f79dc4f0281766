"""Faults on a terminal: errors, broken invariants, engines that disagree and empty families."""

from collections.abc import Sequence

from harness.causes.diff.findings import diff_lines, example
from harness.causes.diff.model import Diff
from harness.gate.faults import Check, Fault, faults_of, grouped_faults
from harness.pins.verdict import Verdict
from harness.report.rows import print_rows
from harness.report.terminal import Terminal
from harness.wording import counted

INDENT = " " * 8
_MOST_GROUPS = 10
_LABELS: dict[Check, str] = {"error": "ERROR", "invariant": "BROKEN", "parity": "PARITY", "empty": "EMPTY"}
_SUBJECTS: dict[Check, str] = {"invariant": "invariant", "parity": "engine"}


def print_faults(terminal: Terminal, verdict: Verdict, whole: bool = False) -> None:
    """One example for each group of faults. With `whole`, all that the emitter printed."""
    groups = grouped_faults(faults_of(verdict))
    for group in groups[:_MOST_GROUPS]:
        fault = group.faults[0]
        subject = f"{_SUBJECTS[fault.check]} {fault.name}: " if fault.check in _SUBJECTS else ""
        terminal.say((_LABELS[fault.check].ljust(len(INDENT)), "red bold"), subject, fault.message)
        if fault.check != "empty":
            print_cases(terminal, list(dict.fromkeys(each.case for each in group.faults)))
        terminal.quote(fault.detail, INDENT, None if whole else 20)
        if diff := engine_diff(verdict, fault):
            for edit in diff.edits[: None if whole else 3]:
                print_rows(terminal, example(diff, edit).rows, INDENT, carets=True)
        terminal.say()
    if rest := groups[_MOST_GROUPS:]:
        terminal.say(f"{INDENT}and {counted(len(rest), 'more fault')}; --json lists all")
        terminal.say()


def engine_diff(verdict: Verdict, fault: Fault) -> Diff | None:
    """From the reference's output to that of the engine which disagrees."""
    violations = (each for case in verdict.cases if case.id == fault.case for each in case.violations)
    texts = next((each.texts for each in violations if each.name == fault.name and each.texts), None)
    return diff_lines(*(side.text() for side in texts)) if texts else None


def print_cases(terminal: Terminal, cases: Sequence[str], most: int = 3) -> None:
    for case in cases[:most]:
        terminal.say(INDENT + case)
    if len(cases) > most:
        terminal.say((f"{INDENT}and {counted(len(cases) - most, 'more case')}", "dim"))
