"""Causes on a terminal."""

from collections.abc import Iterable
from functools import cache
from itertools import dropwhile, groupby

from harness.causes.diff.model import Diff
from harness.causes.evidence.tally import Tally
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause
from harness.causes.in_full import CaseNote, CauseInFull, in_full
from harness.causes.risk import Risk
from harness.lanes.verdicts import WORST_FIRST
from harness.report.evidence import (
    EvidenceLine,
    Tone,
    case_lines,
    evidence_lines,
    risk_tone,
    risk_words,
    verdict_lead,
)
from harness.report.overview import edit_lines, overview
from harness.report.rows import print_diff, print_rows
from harness.report.terminal import Terminal
from harness.wording import clipped, counted, listed

INDENT = " " * 8
_COLUMN = 64
_MOST_IN_FULL, _MOST_WITH_LONG_EXAMPLES = 12, 6
_MOST_UNFOLDED, _MOST_FOLDED = 3, 6
_STYLES: dict[Tone, str] = {"bad": "red", "changed": "cyan", "good": "green", "plain": "", "detail": "dim"}


def print_causes(terminal: Terminal, explanation: Explanation) -> None:
    """Class by class, the riskiest first. A harmless class takes one line, unless there is little else."""
    by_risk = [(risk, list(causes)) for risk, causes in groupby(explanation.causes, explanation.risk)]
    to_read = [cause for risk, causes in by_risk if not risk.is_harmless for cause in causes]
    folds = bool(to_read) or len(explanation.causes) > _MOST_UNFOLDED
    count = len(to_read if folds else explanation.causes)
    for risk, causes in by_risk:
        if risk.is_harmless:
            _print_folded(terminal, explanation, risk, causes, names=folds)
        elif risk is not Risk.UNKNOWN or len(by_risk) > 1:
            terminal.say((risk.words.upper(), f"{_STYLES[risk_tone(risk)]} bold"))
        if risk.is_harmless and folds:
            terminal.say()
        elif count > _MOST_IN_FULL:
            _print_overview(terminal, explanation, causes)
        else:
            for cause in causes:
                print_cause(terminal, explanation, cause, 10 if count <= _MOST_WITH_LONG_EXAMPLES else 4)
                terminal.say()


def _print_folded(
    terminal: Terminal, explanation: Explanation, risk: Risk, causes: list[Cause], names: bool
) -> None:
    cases = {case for cause in causes for case in cause.cases}
    proven = sum(explanation.risks[case].rank >= risk.rank for case in cases)
    words = f"  {counted(proven, 'case')}, " if proven else "  "
    words += counted(len(causes), "cause")
    if names:
        words += ": " + listed(
            [f"{cause.id} {clipped(cause.summary)}" for cause in causes], _MOST_FOLDED, "; "
        )
    if riskier := len(cases) - proven:
        words += f" ({'also' if proven else 'only'} in {counted(riskier, 'case')} above)"
    terminal.say((risk.words.upper(), "green bold"), words)


def _print_overview(terminal: Terminal, explanation: Explanation, causes: list[Cause]) -> None:
    """A line for each cause, so that the first screen holds as many as it can."""
    kinds = {case: pair.kind for case, pair in explanation.pairs.items()}
    for chapter in overview(causes, kinds):
        plain: dict[
            str, None
        ] = {}  # What could not be checked is mostly the same for all, so it is said once.
        if chapter.title:
            terminal.say((chapter.title, "bold"))
        for cause in chapter.listed:
            first, *others = edit_lines(cause, 3)
            reach = explanation.reach[cause.id]
            terminal.say((cause.id, "yellow"), f"  {first:<{_COLUMN}}  ", (reach, "dim"))
            for line in others:
                terminal.say(f"{INDENT}  with {line}")
            lines = evidence_lines(explanation.tallies[cause.id])
            plain.update(dict.fromkeys(line.text for line in lines if line.tone == "plain"))
            # The worst line, with the case that it speaks of.
            if lines := list(dropwhile(lambda line: line.tone in ("plain", "detail"), lines)):
                _print_evidence(terminal, [lines[0], *(line for line in lines[1:2] if line.tone == "detail")])
        for note in (*chapter.notes, *list(plain)[:2]):
            terminal.say(INDENT + note)
        terminal.say()


def _print_evidence(terminal: Terminal, lines: Iterable[EvidenceLine]) -> None:
    for line in lines:
        terminal.say(INDENT, "  " if line.tone == "detail" else "", (str(line), _STYLES[line.tone]))


def print_cause(terminal: Terminal, explanation: Explanation, cause: Cause, rows: int) -> None:
    _print_heading(terminal, cause, explanation.reach[cause.id])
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
    _print_evidence(terminal, evidence_lines(explanation.tallies[cause.id]))


def _print_heading(terminal: Terminal, cause: Cause, reach: str) -> None:
    first, *others = edit_lines(cause, 8)
    terminal.say((cause.id, "yellow bold"), "  ", (first, "bold"))
    for line in others:
        terminal.say(INDENT, (line, "bold"))
    places = f", {counted(cause.places, 'place')}" if cause.places > len(cause.cases) else ""
    terminal.say(f"{INDENT}{reach}{places}")


def print_cause_in_full(terminal: Terminal, shown: CauseInFull) -> None:
    cause = shown.cause
    _print_heading(terminal, cause, shown.reach)
    if shown.diff:
        terminal.say()
        terminal.say((cause.samples[0].case, "bold"))
        print_diff(terminal, shown.diff, dict.fromkeys(cause.signatures, cause.id), cause.id, 200)
    else:
        for _, example in cause.samples:
            print_rows(terminal, example.rows, INDENT, carets=True)
    if cause.variants:
        terminal.say()
        terminal.say(("Variants, rarest first", "bold"))
        for name, cases in cause.variants.items():
            terminal.say(f"{len(cases):>7,}  {name}", (f"   {listed(cases)}", "dim"))
    notes = list(map(shown.notes.__getitem__, cause.cases))
    if any(note.has_evidence for note in notes):
        _print_evidence_in_full(terminal, shown.tally, list(zip(cause.cases, notes, strict=True)))

    @cache
    def also(causes: tuple[str, ...]) -> str:
        others = [other for other in causes if other != cause.id]
        return f"   also {listed(others, 8, ' ')}" if others else ""

    terminal.say()
    terminal.say(("Cases", "bold"))
    terminal.say_each([f"  {case}" for case in cause.cases], [also(note.causes) for note in notes])


def _print_evidence_in_full(terminal: Terminal, tally: Tally, notes: list[tuple[str, CaseNote]]) -> None:
    terminal.say()
    terminal.say((f"Risk: {risk_words(tally)}", "bold"))
    _print_evidence(terminal, evidence_lines(tally))
    if ran := [(case, note.ran) for case, note in notes if note.ran]:
        terminal.say()
        terminal.say((f"Results, worst first ({len(ran):,} of {tally.cases:,})", "bold"))
        for verdict in WORST_FIRST:
            lead = verdict_lead(verdict)
            terminal.say_each([f"  {case}  {lead}{found[1]}" for case, found in ran if found[0] == verdict])
    if tally.compiled:
        terminal.say()
        terminal.say((f"Machine code, worst first ({tally.compiled:,} of {tally.cases:,})", "bold"))
        compiled = [(case, *note.compiled) for case, note in notes if note.compiled]
        compiled.sort(key=lambda each: each[1], reverse=True)
        for case, _, is_rejected, summary in compiled:
            if is_rejected:  # These are the worst.
                terminal.say(f"  {case}  rejected by LLVM")
                terminal.quote(summary, "    ", 6)
        terminal.say_each([f"  {case}  {words}" for case, _, rejected, words in compiled if not rejected])


def print_case_evidence(terminal: Terminal, explanation: Explanation, case: str) -> None:
    if not (evidence := explanation.evidence.get(case)):
        return
    terminal.say()
    for line in case_lines(evidence):
        terminal.say(line)
    if (code := evidence.machine_code) and code.rejected:
        terminal.quote(code.summary, "  ")
    elif code and (change := code.change):
        for name, (before, after) in (*change.figures.items(), *change.mnemonics.items()):
            terminal.say(f"  {name:32}{before:>8,} → {after:,}")
    if evidence.behaviour and (command := evidence.behaviour.command(case)):
        terminal.say("Repeat it:    ", (command, "bold"))


def print_shown(terminal: Terminal, explanation: Explanation, name: str) -> None:
    """`name` is a cause's id or a changed case."""
    if cause := explanation.cause(name):
        print_cause_in_full(terminal, in_full(explanation, cause))
    else:
        print_case_diff(terminal, explanation, name)
        print_case_evidence(terminal, explanation, name)


def print_case_diff(
    terminal: Terminal, explanation: Explanation, case: str, diff: Diff | None = None
) -> None:
    """`diff` is the case's, if that is at hand."""
    causes = explanation.causes_of.get(case, [])
    for cause in causes:
        terminal.say((cause.id, "yellow"), f"  {cause.summary}")
    if case in explanation.pairs:
        terminal.say()
        by_signature = {signature: cause.id for cause in causes for signature in cause.signatures}
        print_diff(terminal, diff or explanation.pairs[case].diff(), by_signature)
