"""`rebless`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Annotated

import typer

from harness import config, gate
from harness.bless import choice as choosing
from harness.bless.choice import Choice
from harness.bless.confirm import confirm
from harness.bless.mend import Sides, run_conflicted
from harness.bless.verify import Verification, verify
from harness.cli import frame
from harness.emit.executor import Keep
from harness.errors import GoldenError, nearest
from harness.explain.explanation import Explanation
from harness.explain.extent import Extent
from harness.explain.runs import explain_with_evidence
from harness.ids import Selection
from harness.llvm.flavors import Compilers
from harness.report.causes import print_cause, print_cause_in_full, print_causes
from harness.report.faults import INDENT, print_cases, print_faults
from harness.report.rows import print_rows
from harness.report.terminal import Terminal
from harness.wording import counted

MAX_REASON = 10_000


def rebless(
    patterns: frame.Patterns = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the output changed. Required.")] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Take every cause, without asking.")] = False,
    causes: Annotated[
        list[str] | None, typer.Option("--cause", metavar="ID", help="Take this cause. Repeatable.")
    ] = None,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Refuse if anything else changed. Repeatable.")
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="URL", help="A pull request or a GPU run, for the record.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    conflicted: Annotated[
        bool, typer.Option("--conflicted", help="Mend pin files after a merge or rebase.")
    ] = False,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.SAMPLE,
    without_engines: frame.WithoutEngines = None,
) -> None:
    """Re-pin what changed. Exits 0 when done, 1 if anything was refused, 2 if it could not run.

    Example: rebless --cause 3f9a1c --reason "The sum may wrap, so it cannot be nsw"
    """
    reason, terminal = reason.strip(), Terminal()
    if not (reason or dry_run or conflicted):
        raise GoldenError('a blessing needs a reason. Say why the output changed: --reason "..."')
    if max(len(reason), len(link or "")) > MAX_REASON:
        raise GoldenError(f"a reason or link has at most {MAX_REASON:,} characters. Link to the rest.")
    if conflicted and patterns:
        raise GoldenError("--conflicted mends whole files, so it takes no pattern. Use --cause to choose.")
    asking = not (yes or causes or dry_run) and sys.stdin.isatty()
    project, left_out = config.find(), frozenset(without_engines or ())

    with frame.session(jobs) as session:
        sides: Sides = {}
        if conflicted:
            run, sides = run_conflicted(project, session, left_out)
        else:
            run = gate.run(project, session, Selection(patterns or ()), Keep.CHANGED, None, left_out)
        # Nobody reads evidence for a decision that is already made.
        explanation = explain_with_evidence(run, evidence if asking or dry_run else Extent.NONE)
        expected = Selection(expect or ())
        expected.require_matches({*run.plan.tasks, *(case.id for case in run.verdict.cases)})
        _refuse_unexpected(terminal, explanation, expected)

        cosmetic = [] if causes or not (reason or dry_run) else choosing.cosmetic(explanation, expected)
        if causes:
            accepted = _named(explanation, causes)
        elif asking and (reason or explanation.causes):
            accepted = _ask(terminal, explanation)
            question = f"Re-pin {counted(len(cosmetic), 'case')} with only cosmetic changes?"
            cosmetic = cosmetic if cosmetic and typer.confirm(question) else []
            while accepted and not reason:
                reason = typer.prompt("Reason").strip()
        else:
            print_causes(terminal, explanation)
            accepted = {cause.id for cause in explanation.causes} if yes or dry_run else set()
            cosmetic = cosmetic if yes or dry_run else []
        undecided = bool(explanation.causes) and not (causes or asking or yes or dry_run)
        if not (reason or dry_run):  # Only --conflicted gets here. It still mends what needs no reason.
            undecided, accepted = bool(explanation.causes), set()
        if undecided and not conflicted:
            raise GoldenError("there is no terminal to ask on. Pass --yes for every cause, or --cause ID.")

        choice = choosing.choose(explanation, accepted, cosmetic)
        with Compilers(project.llvm) as compilers:
            verified = verify(run, choice, compilers, evidence)
        tools = confirm(run, choice)
        choosing.keep_rules_whole(choice, run)
        refused = _print_refusals(terminal, explanation, choice)
        _print_verification(terminal, verified)

        if dry_run:
            terminal.say(f"Would bless {_tally(choice)}. Nothing was written.")
        else:
            from harness.bless.write import Intent, write

            record = write(run, choice, Intent(reason, link, tools, verified), sides)
            if sides:
                terminal.say(f"Mended {counted(len(sides), 'pin file')}.")
            if record:
                terminal.say(("Blessed", "green bold"), f" {_tally(choice)}, as {record.id}.")
            if record or sides:
                terminal.say(f"Commit {project.goldens.name}/ with the change that caused it.")
            else:
                terminal.say("Nothing was blessed." if explanation.causes or refused else "Nothing to bless.")
        if undecided:
            terminal.say('The rest matches neither side. If it is intended: rebless --yes --reason "..."')
    raise typer.Exit(frame.FAIL if refused or undecided else 0)


def _refuse_unexpected(terminal: Terminal, explanation: Explanation, expected: Selection) -> None:
    if outside := choosing.outside(explanation, expected):
        terminal.say(("REFUSED ", "red bold"), f"{counted(len(outside), 'case')} changed outside --expect")
        print_cases(terminal, [f"{case.id} ({case.status})" for case in outside])
        for cause in list(
            {c.id: c for case in outside for c in explanation.causes_of.get(case.id, ())}.values()
        )[:5]:
            print_cause(terminal, explanation, cause, rows=6)
        terminal.say("Nothing was written. Mend the change, or widen --expect.")
        raise typer.Exit(frame.FAIL)


def _named(explanation: Explanation, causes: list[str]) -> set[str]:
    known = [cause.id for cause in explanation.causes]
    for cause in causes:
        if cause not in known:
            raise GoldenError(
                f"this drift has no cause {cause!r}; `check-golden` lists them. {nearest(cause, known)}"
            )
    return set(causes)


def _ask(terminal: Terminal, explanation: Explanation) -> set[str]:
    accepted = set()
    for number, cause in enumerate(explanation.causes, 1):
        print_cause(terminal, explanation, cause, rows=24)
        question = (
            f"Accept cause {number} of {len(explanation.causes)}? [y]es, [n]o, [s]how more, [q]uit asking"
        )
        while (answer := typer.prompt(question).strip().lower()[:1]) not in ("y", "n", "q"):
            if answer == "s":
                print_cause_in_full(terminal, explanation, cause)
        terminal.say()
        if answer == "q":
            break
        if answer == "y":
            accepted.add(cause.id)
    return accepted


def _print_refusals(terminal: Terminal, explanation: Explanation, choice: Choice) -> bool:
    unsound = [case for case in explanation.verdict.cases if case.is_unsound]
    print_faults(terminal, unsound)
    if unsound:
        terminal.say(("REFUSED ", "red bold"), f"{counted(len(unsound), 'case')} above cannot be blessed.")
    for objection in choice.objections:
        terminal.say(("REFUSED ", "red bold"), objection.message)
        print_cases(terminal, objection.cases)
        print_rows(terminal, objection.rows, INDENT)
        terminal.say()
    waiting: dict[str, list[str]] = defaultdict(list)
    for case, causes in choice.waiting.items():
        waiting[" ".join(f"--cause {cause}" for cause in causes)].append(case)
    for options, cases in waiting.items():
        terminal.say(("WAITING ", "yellow bold"), f"not blessed, since these also need {options}")
        print_cases(terminal, cases, most=20)
    return bool(unsound or choice.objections)


def _print_verification(terminal: Terminal, verified: Mapping[str, Verification]) -> None:
    for flavor, each in verified.items():
        if each.verified:
            terminal.say(
                f"{flavor}: {each.toolchain} verified {each.verified:,} and compiled {each.compiled:,}"
            )
        for reason, count in each.not_verified.items():
            terminal.say((f"{flavor}: {count:,} not verified: {reason}", "yellow"))


def _tally(choice: Choice) -> str:
    counts = Counter(case.status for case in (choice.taken | choice.refreshed).values())
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    return counted(counts.total(), "case") + (f" ({parts})" if parts else "")
