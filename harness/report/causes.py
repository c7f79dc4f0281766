"""Causes on a terminal."""

from collections.abc import Iterator
from itertools import islice

from harness.causes.evidence import Evidence
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause
from harness.report.overview import edit_lines, overview
from harness.report.rows import print_diff, print_rows
from harness.report.terminal import Terminal
from harness.wording import clipped, counted, listed

INDENT = " " * 8
_COLUMN = 64
_MOST_IN_FULL, _MOST_WITH_LONG_EXAMPLES = 12, 6


def print_causes(terminal: Terminal, explanation: Explanation) -> None:
    """A few causes are shown with examples. Of many, the first screen should hold as many as it can."""
    causes = explanation.causes
    if len(causes) > _MOST_IN_FULL:
        print_overview(terminal, explanation)
        return
    for cause in causes:
        print_cause(terminal, explanation, cause, rows=10 if len(causes) <= _MOST_WITH_LONG_EXAMPLES else 4)
        terminal.say()


def print_overview(terminal: Terminal, explanation: Explanation) -> None:
    kinds = {case: pair.kind for case, pair in explanation.pairs.items()}
    for chapter in overview(explanation.causes, kinds):
        if chapter.title:
            terminal.say((chapter.title, "bold"))
        for cause in chapter.listed:
            first, *others = edit_lines(cause, 3)
            reach = explanation.reach[cause.id]
            terminal.say((cause.id, "yellow"), f"  {first:<{_COLUMN}}  ", (reach, "dim"))
            for line in others:
                terminal.say(f"{INDENT}  with {line}")
            for line in islice(evidence_lines(explanation.evidence.get(cause.id)), 1):
                terminal.say(INDENT, (f"  {line}", "cyan"))
        for note in chapter.notes:
            terminal.say(INDENT + note)
        terminal.say()


def print_cause(terminal: Terminal, explanation: Explanation, cause: Cause, rows: int) -> None:
    _print_heading(terminal, explanation, cause)
    shown = ""
    for case, example in cause.samples:
        if rows <= 0:
            break
        section = example.rows[0].section if example.rows else ""
        if (where := f"{section} of {case}" if section.startswith("@") else case) != shown:
            terminal.say((f"{INDENT}in {(shown := where)}", "dim"))
        print_rows(terminal, example.rows[:rows], INDENT)
        if more := len(example.rows[rows:]) + example.omitted:
            terminal.say((f"{INDENT}  … {counted(more, 'more line')}", "dim"))
        rows -= len(example.rows)
    rare = [(name, cause.variants[name]) for name in cause.notable_variants]
    for name, cases in rare[:3]:
        terminal.say(f"{INDENT}variant {clipped(name, 120)}: {listed(cases, 2)}")
    if rare[3:]:
        terminal.say((f"{INDENT}  … {counted(len(rare) - 3, 'more variant')}", "dim"))
    for line in evidence_lines(explanation.evidence.get(cause.id)):
        terminal.say(INDENT, (line, "cyan"))


def _print_heading(terminal: Terminal, explanation: Explanation, cause: Cause) -> None:
    first, *others = edit_lines(cause, 8)
    terminal.say((cause.id, "yellow bold"), "  ", (first, "bold"))
    for line in others:
        terminal.say(INDENT, (line, "bold"))
    places = f", {counted(cause.places, 'place')}" if cause.places > len(cause.cases) else ""
    terminal.say(f"{INDENT}{explanation.reach[cause.id]}{places}")


def evidence_lines(evidence: Evidence | None) -> Iterator[str]:
    if not evidence:
        return
    how = "sampled" if evidence.examined < evidence.total else "compiled"
    sample = f"{evidence.examined:,} of {evidence.total:,} {how}"
    differing = [(case, change) for case, change in evidence.changes if not change.identical]
    if evidence.rejected:
        case, message = evidence.rejected[0]
        yield f"machine code: LLVM rejects the new IR: {message.splitlines()[0]}"
        yield f"              in {len(evidence.rejected):,} ({sample}), such as {case}"
    if differing:
        yield f"machine code: {differing[0][1].summary()}"
        yield f"              worst of {len(differing):,} that differ ({sample}): {differing[0][0]}"
        if evidence.mixed_with:
            yield f"              that case also has {listed(evidence.mixed_with)}, which may be what does it"
    elif evidence.changes and not evidence.rejected:
        yield f"machine code identical ({sample})"
    for reason, cases in list(evidence.not_verified.items())[:3]:
        yield f"not verified, {counted(cases, 'case')}: {reason}"


def print_cause_in_full(terminal: Terminal, explanation: Explanation, cause: Cause) -> None:
    _print_heading(terminal, explanation, cause)
    shown = cause.samples[0].case if cause.samples else ""
    if cause.signatures and shown in explanation.pairs:
        terminal.say()
        terminal.say((shown, "bold"))
        print_diff(
            terminal,
            explanation.pairs[shown].diff(),
            dict.fromkeys(cause.signatures, cause.id),
            cause.id,
            200,
        )
    else:
        for _, example in cause.samples:
            print_rows(terminal, example.rows, INDENT, carets=True)
    if cause.variants:
        terminal.say()
        terminal.say(("Variants, rarest first", "bold"))
        for name, cases in cause.variants.items():
            terminal.say(f"{len(cases):>7,}  {name}", (f"   {listed(cases)}", "dim"))
    if evidence := explanation.evidence.get(cause.id):
        terminal.say()
        terminal.say((f"Machine code, worst first ({evidence.examined:,} of {evidence.total:,})", "bold"))
        for case, message in evidence.rejected:
            terminal.say(f"  {case}  rejected by LLVM")
            terminal.quote(message, "    ", 6)
        for case, change in evidence.changes:
            terminal.say(f"  {case}  {change.summary()}")
        for reason, count in evidence.not_verified.items():
            terminal.say(f"  not verified, {counted(count, 'case')}: {reason}")
    terminal.say()
    terminal.say(("Cases", "bold"))
    for case in cause.cases:
        others = [other.id for other in explanation.causes_of[case] if other is not cause]
        terminal.say(f"  {case}", (f"   also {listed(others, 8, ' ')}" if others else "", "dim"))


def print_case_diff(terminal: Terminal, explanation: Explanation, case: str) -> None:
    causes = explanation.causes_of.get(case, [])
    for cause in causes:
        terminal.say((cause.id, "yellow"), f"  {cause.summary}")
    if case in explanation.pairs:
        terminal.say()
        by_signature = {signature: cause.id for cause in causes for signature in cause.signatures}
        print_diff(terminal, explanation.pairs[case].diff(), by_signature)
