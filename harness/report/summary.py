"""A result on a terminal: the verdict, the faults, the causes, and the next step."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.causes.risk import Proof, Risk
from harness.gate.result import Result, Ruling
from harness.report.terminal import Terminal
from harness.wording import counted
lazy from harness.causes.evidence.kernels import kernel_table
lazy from harness.report import kernels
lazy from harness.report.causes import print_causes, print_shown
lazy from harness.report.faults import print_faults

if TYPE_CHECKING:
    from harness.gate.review.api_models import RunDetail

MARGIN = " " * 6
RULINGS: dict[Ruling, tuple[str, str]] = {
    "pass": ("PASS", "green bold"),
    "fail": ("FAIL", "red bold"),
    "pending": ("REVIEW", "yellow bold"),
}
_MOST_APPROVED = 12
_LEADING_ROWS, _TRAILING_ROWS = 12, 5


def print_result(terminal: Terminal, result: Result, seconds: float) -> None:
    terminal.say(RULINGS[result.verdict], f"  {result.summary} ({seconds:.1f} s)")
    for caveat in result.caveats:
        terminal.say(MARGIN + caveat)
    explanation = result.explanation
    if result.drift.verdict.passed and result.verdict == "pass":
        for cause in explanation.causes[:_MOST_APPROVED]:
            terminal.say((f"{MARGIN}{cause.id}  {cause.summary}: {explanation.reach[cause.id]}", "dim"))
        if rest := explanation.causes[_MOST_APPROVED:]:
            terminal.say((f"{MARGIN}and {counted(len(rest), 'more cause')}", "dim"))
        return
    terminal.say()
    print_faults(terminal, explanation.verdict)
    table = kernel_table(explanation)
    leads = kernels.leads(table, len(explanation.causes))
    if leads:
        kernels.print_kernels(terminal, table, _LEADING_ROWS)
    print_causes(terminal, explanation)
    if not leads and table.totals and table.kernels > 1:
        kernels.print_kernels(terminal, table, _TRAILING_ROWS)


def print_next_steps(terminal: Terminal, result: Result) -> None:
    """For a check of a project, after `print_result`."""
    if not result.gate_passed:
        if result.faults:
            terminal.say(
                "No blessing clears an error, a broken invariant or a lack of parity: fix the emitter."
            )
        for label, command in _commands(result):
            terminal.say(f"{label:14}", (command, "bold"))
    if result.review:
        print_review(terminal, result.review)
        if result.review.changes and not result.gate_passed:
            server, base = result.review.url.rpartition("/runs/")[0], result.target[:12]
            terminal.say("If approved:  ", (f"rebless --approved --server {server} --base {base}", "bold"))
    elif result.gate_passed:
        terminal.say((f"{MARGIN}review not checked", "dim"))
    if result.inherited:
        blame = shlex.join(["golden", "blame", *result.scope.patterns])
        terminal.say("Who moved the inherited?  ", (blame, "bold"))


def print_review(terminal: Terminal, review: RunDetail) -> None:
    for rejection in review.rejections:
        terminal.say(("Rejected", "red bold"), f" by {rejection.account}:")
        terminal.quote(rejection.comment, "  ")
    if review.verdict != "pass":
        terminal.say("Review:       ", (review.url, "bold"))
    elif review.changes:
        terminal.say((f"{MARGIN}{counted(review.changes, 'change')} approved: {review.url}", "dim"))
    else:
        terminal.say((f"{MARGIN}no change to review: {review.url}", "dim"))


def _commands(result: Result) -> Iterator[tuple[str, str]]:
    """It never suggests blessing a cause that is known to be wrong or dangerous."""
    drift, scope = result.drift, result.scope
    unsound = {case.id for case in drift.verdict.cases if case.is_unsound}
    own = [cause for cause in drift.causes if not result.inherited.issuperset(cause.cases)]
    safe = [cause for cause in own if not drift.risk(cause).is_risky and unsound.isdisjoint(cause.cases)]
    options = [word for name in scope.without_engines for word in ("--without-engine", name)]
    options += ["--base", result.division.revision] if result.division else []

    def rebless(*choice: str) -> str:
        return shlex.join(["rebless", *scope.patterns, *options, *choice]) + ' --reason "..."'

    # A cause is worth suggesting only if it is the one cause of some case. Otherwise it blesses nothing.
    sufficient = [
        cause
        for cause in safe
        if any(len(drift.causes_of[case]) == 1 and case not in result.inherited for case in cause.cases)
    ]
    if sufficient:
        safest = max(sufficient, key=lambda cause: drift.risk(cause).rank)
        yield "Intended?", rebless("--cause", safest.id)
    elif safe and len(safe) == len(own):
        yield "Intended?", rebless()
    risks = {risk for case, risk in drift.risks.items() if case not in result.inherited}
    if len(own) > 1 and (proof := next((p for p in reversed(Proof) if Risk(p) in risks), None)):
        yield "Take the harmless:  ", rebless("--if", proof)
    if first := next(iter(own or drift.causes), None):
        yield "Look closer:", shlex.join(["golden", "show", first.id])
    elif unsound:
        yield "Look closer:", shlex.join(["golden", "show", min(unsound)])


def print_comparison(terminal: Terminal, result: Result, show: str | None, seconds: float) -> None:
    """For `golden compare` and `golden diff`, which have no pins to bless."""
    if show:
        print_shown(terminal, result.explanation, show)
        return
    print_result(terminal, result, seconds)
    for cause in result.explanation.causes[:1]:
        terminal.say(
            "Look closer:  add ", (f"--show {cause.id}", "bold"), f", or --show {result.scope.noun.upper()}"
        )
