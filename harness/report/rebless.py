"""What `rebless` did and refused, on a terminal."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from harness import ids
from harness.causes.risk import Risk
from harness.gate.bless.choice import Choice
from harness.gate.bless.llvm_verify import Verification
from harness.gate.bless.request import BlessRequest
from harness.gate.bless.run import Blessed
from harness.pins.verdict import Verdict
from harness.report.blessings import results_of
from harness.report.causes import print_cause
from harness.report.faults import INDENT, print_cases, print_faults
from harness.report.rows import print_rows
from harness.report.terminal import Terminal
from harness.wording import counted, listed
lazy from harness.report.blame import print_blame

_REFUSED, _WAITING = ("REFUSED ", "red bold"), ("WAITING ", "yellow bold")


def print_blessed(terminal: Terminal, request: BlessRequest, blessed: Blessed, folder: str) -> None:
    """`folder` is the name of the goldens folder."""
    if blessed.unexpected:
        _print_unexpected(terminal, blessed)
        return
    selected = blessed.selected
    if selected.unapproved:
        terminal.say(_WAITING, f"{counted(len(selected.unapproved), 'change')} not approved")
        print_cases(terminal, selected.unapproved)
    _print_unproven(terminal, blessed)
    if blessed.blame:
        print_blame(terminal, blessed.blame)
    _print_refusals(terminal, blessed)
    _print_verification(terminal, blessed.verified)
    if request.dry_run:
        terminal.say(f"Would bless {_tally(selected.choice)}. Nothing was written.")
    else:
        _print_written(terminal, blessed, folder)
    if selected.leaves_drift and request.conflicted:
        terminal.say('The rest matches neither side. If it is intended: rebless --yes --reason "..."')


def _print_unexpected(terminal: Terminal, blessed: Blessed) -> None:
    cases, explanation = blessed.unexpected, blessed.explanation
    terminal.say(_REFUSED, f"{counted(len(cases), 'case')} changed outside --expect")
    print_cases(terminal, [f"{case.id} ({case.status})" for case in cases])
    causes = {cause.id: cause for case in cases for cause in explanation.causes_of.get(case.id, ())}
    for cause in list(causes.values())[:5]:
        print_cause(terminal, explanation, cause, rows=6)
    terminal.say("Nothing was written. Fix the change, or widen --expect.")


def _print_unproven(terminal: Terminal, blessed: Blessed) -> None:
    risks, left = blessed.explanation.risks, blessed.selected.unproven
    for risk in Risk:
        if cases := [case for case in left if risks[case] is risk]:
            terminal.say(("LEFT    ", "yellow bold"), f"{counted(len(cases), 'case')}: {risk.words}")
            print_cases(terminal, cases)


def _print_refusals(terminal: Terminal, blessed: Blessed) -> None:
    choice = blessed.selected.choice
    unsound = [case for case in blessed.explanation.verdict.cases if case.is_unsound]
    print_faults(terminal, Verdict(unsound))
    if unsound:
        terminal.say(_REFUSED, f"{counted(len(unsound), 'case')} above cannot be blessed.")
    for objection in choice.objections:
        terminal.say(_REFUSED, objection.message)
        print_cases(terminal, objection.cases)
        print_rows(terminal, objection.rows, INDENT)
        terminal.say()
    waiting: dict[str, list[str]] = defaultdict(list)
    for case, causes in choice.waiting.items():
        waiting[" ".join(f"--cause {cause}" for cause in causes)].append(case)
    for options, cases in waiting.items():
        terminal.say(_WAITING, f"not blessed, since these also need {options}")
        print_cases(terminal, cases, most=20)


def _print_verification(terminal: Terminal, verified: Mapping[str, Verification]) -> None:
    for flavor, each in verified.items():
        prefix = "" if flavor == ids.NO_AXIS else f"{flavor}: "
        if each.verified:
            terminal.say(
                f"{prefix}{each.toolchain} verified {each.verified:,} and compiled {each.compiled:,}"
            )
        if 0 < each.compiled < each.verified:
            terminal.say((f"{prefix}only a sample was compiled; --evidence all compiles every case", "dim"))
        for reason, count in each.not_verified.items():
            terminal.say((f"{prefix}{count:,} not verified: {reason}", "yellow"))


def _print_written(terminal: Terminal, blessed: Blessed, folder: str) -> None:
    if blessed.resolved_files:
        terminal.say(f"Fixed {counted(blessed.resolved_files, 'pin file')}.")
    if blessed.upgraded:
        terminal.say(f"Brought {counted(len(blessed.upgraded), 'pin file')} up to date.")
    if blessed.records:
        names = listed([record.id for record in blessed.records], 10)
        terminal.say(("Blessed", "green bold"), f" {_tally(blessed.selected.choice)}, as {names}.")
    if results := results_of(blessed.records):
        terminal.say(f"Results on emulated lanes: {results}")
    if blessed.records or blessed.resolved_files or blessed.upgraded:
        terminal.say(f"Commit {folder}/ with the change that caused it.")
    elif blessed.explanation.causes or blessed.refused:
        terminal.say("Nothing was blessed.")
    else:
        terminal.say("Nothing to bless.")


def _tally(choice: Choice) -> str:
    counts = Counter(case.status for case in (choice.taken | choice.refreshed).values())
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    return counted(counts.total(), "case") + (f" ({parts})" if parts else "")
