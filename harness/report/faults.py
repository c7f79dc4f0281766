"""What no blessing can mend, on a terminal: errors, broken invariants and engines that disagree."""

from collections import defaultdict
from collections.abc import Sequence

from harness import ids
from harness.causes.diff.findings import diff_lines, example
from harness.outcomes import Violation
from harness.pins.verdict import Judged
from harness.report.rows import print_rows
from harness.report.terminal import Terminal
from harness.wording import counted

INDENT = " " * 8
_MOST_GROUPS = 10


def print_faults(terminal: Terminal, cases: Sequence[Judged], whole: bool = False) -> None:
    """One example for each kind of fault. With `whole`, all that the emitter printed."""
    groups: dict[tuple[str, ...], list[tuple[Judged, Violation | None]]] = defaultdict(list)
    for case in cases:
        if case.failure:
            # Messages that differ only in a command's arguments or in a value are one fault.
            groups[
                "error", ids.family_of(case.id), case.failure.message[:12], case.failure.message[-12:]
            ].append((case, None))
        for each in case.violations:
            groups[each.check, each.name, each.message[-40:] * (each.check == "parity")].append((case, each))
    ranked = sorted(groups.values(), key=len, reverse=True)
    for members in ranked[:_MOST_GROUPS]:
        case, violation = members[0]
        if violation:
            label, what = ("PARITY  ", "engine") if violation.check == "parity" else ("BROKEN  ", "invariant")
            terminal.say((label, "red bold"), f"{what} {violation.name}: {violation.message}")
        elif case.failure:
            terminal.say(("ERROR   ", "red bold"), case.failure.message)
        print_cases(terminal, list(dict.fromkeys(member.id for member, _ in members)))
        terminal.quote(
            violation.detail if violation else case.failure.detail if case.failure else "",
            INDENT,
            None if whole else 20,
        )
        if violation and violation.texts:
            diff = diff_lines(*(side.text() for side in violation.texts))
            for edit in diff.edits[: None if whole else 3]:
                print_rows(terminal, example(diff, edit).rows, INDENT, carets=True)
        terminal.say()
    if rest := ranked[_MOST_GROUPS:]:
        terminal.say(f"{INDENT}and {counted(len(rest), 'more fault')}; --json lists all")
        terminal.say()


def print_cases(terminal: Terminal, cases: Sequence[str], most: int = 3) -> None:
    for case in cases[:most]:
        terminal.say(INDENT + case)
    if len(cases) > most:
        terminal.say((f"{INDENT}and {counted(len(cases) - most, 'more case')}", "dim"))
