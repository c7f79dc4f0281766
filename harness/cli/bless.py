"""`rebless`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.cli import frame, reviewing
from harness.emit.protocol import Keep
from harness.errors import GoldenError, nearest
from harness.gate import shown
from harness.gate.bless import choice as choosing
from harness.gate.bless.choice import Choice
from harness.gate.bless.conflicts import Sides, run_conflicted
from harness.gate.bless.llvm_verify import Verification, verify
from harness.gate.bless.second_emission import confirm
from harness.gate.explain import explain_with_evidence, without
from harness.gate.run import Run, run_gate
from harness.ids import Selection
from harness.llvm.toolchains.compilers import Compilers
from harness.pins.verdict import Judged, Status
from harness.project import config
from harness.report.causes import print_cause, print_cause_in_full, print_causes
from harness.report.faults import INDENT, print_cases, print_faults
from harness.report.rows import print_rows
from harness.report.terminal import Terminal
from harness.session import Session
from harness.wording import counted, listed

if TYPE_CHECKING:
    from harness.gate.bless.write import Intent, TracedCommit
    from harness.gate.review.client import Client

MAX_REASON = 10_000

Origins = Mapping[str, list["TracedCommit | None"]]


@dataclass(frozen=True)
class _Request:
    """The options that decide what is taken."""

    reason: str
    yes: bool
    causes: list[str]
    expected: Selection
    dry_run: bool
    conflicted: bool
    from_blame: bool
    approved: bool

    @property
    def asks(self) -> bool:
        return not (self.yes or self.causes or self.dry_run or self.approved) and sys.stdin.isatty()


@dataclass(frozen=True)
class _Decision:
    accepted: set[str]
    cosmetic: list[Judged]
    reason: str
    leaves_drift: bool = False  # For want of an answer or a reason.
    link: str | None = None


def rebless(
    patterns: frame.Patterns = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the output changed.")] = "",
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
    base: frame.Base = None,
    from_blame: Annotated[
        bool, typer.Option("--from-blame", help="Record one blessing for each commit that moved a case.")
    ] = False,
    approved: Annotated[
        bool, typer.Option("--approved", help="Take exactly what was approved on --server.")
    ] = False,
    server: frame.Server = None,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.SAMPLE,
    without_engines: frame.WithoutEngines = None,
) -> None:
    """Re-pin what changed. Exits 0 when done, 1 if anything was refused, 2 if it could not run.

    Example: rebless --cause 3f9a1c --reason "The sum may wrap, so it cannot be nsw"
    """
    request = _Request(
        reason.strip(), yes, causes or [], Selection(expect or ()), dry_run, conflicted, from_blame, approved
    )
    selection, terminal = Selection(patterns or ()), Terminal()
    _check_options(request, selection, link, server)
    project, client = config.find(), reviewing.connect(server) if server else None

    with frame.session(jobs) as session:
        run, sides = _run(project, session, request, selection, frozenset(without_engines or ()))
        explanation = _explained(terminal, run, request, evidence, None if client else base)
        _refuse_unexpected(terminal, explanation, request.expected)
        if client:
            decision, choice = _approved(terminal, run, explanation, request, client, base)
            link = link or decision.link
        else:
            as_shown = shown.causes(project, explanation) if request.causes else None
            decision = _decide(terminal, explanation, request, as_shown or {})
            choice = choosing.choose(explanation, decision.accepted, decision.cosmetic, as_shown)
        origins = _traced(terminal, run, choice, decision.reason) if from_blame else {}

        with Compilers(project.llvm) as compilers:
            verified = verify(run, choice, compilers, evidence)
        tools = confirm(run, choice)
        choosing.keep_rules_whole(choice, run)
        refused = _print_refusals(terminal, explanation, choice)
        _print_verification(terminal, verified)

        if dry_run:
            terminal.say(f"Would bless {_tally(choice)}. Nothing was written.")
        else:
            from harness.gate.bless.write import Intent

            if not _write(
                terminal, run, choice, Intent(decision.reason, link, tools, verified, origins), sides
            ):
                terminal.say("Nothing was blessed." if explanation.causes or refused else "Nothing to bless.")
        if decision.leaves_drift and conflicted:
            terminal.say('The rest matches neither side. If it is intended: rebless --yes --reason "..."')
    raise typer.Exit(frame.FAIL if refused or decision.leaves_drift else 0)


def _check_options(request: _Request, selection: Selection, link: str | None, server: str | None) -> None:
    if request.approved != bool(server):
        raise GoldenError("--approved and --server go together: rebless --approved --server URL")
    if request.approved and (request.causes or request.conflicted or request.from_blame):
        raise GoldenError(
            "--approved takes what reviewers chose. Leave out --cause, --conflicted and --from-blame."
        )
    if not (request.reason or request.dry_run or request.conflicted or request.from_blame or server):
        raise GoldenError('a blessing needs a reason. Say why the output changed: --reason "..."')
    if max(len(request.reason), len(link or "")) > MAX_REASON:
        raise GoldenError(f"a reason or link has at most {MAX_REASON:,} characters. Link to the rest.")
    if request.conflicted and selection.patterns:
        raise GoldenError("--conflicted mends whole files, so it takes no pattern. Use --cause to choose.")
    if request.conflicted and request.from_blame:
        raise GoldenError("--from-blame needs a finished merge. Run --conflicted alone, and commit first.")


def _run(
    project: config.Project,
    session: Session,
    request: _Request,
    selection: Selection,
    left_out: frozenset[str],
) -> tuple[Run, Sides]:
    if request.conflicted:
        return run_conflicted(project, session, left_out)
    return run_gate(project, session, selection, Keep.CHANGED, None, left_out), {}


def _explained(
    terminal: Terminal, run: Run, request: _Request, evidence: Extent, base: str | None
) -> Explanation:
    """What there is to decide on, which with a base is only what the branch introduced."""
    request.expected.require_matches({*run.plan.tasks, *(case.id for case in run.verdict.cases)})
    # Nobody reads evidence for a decision that is already made.
    extent = evidence if request.asks or request.dry_run else Extent.NONE
    explanation = explain_with_evidence(run, extent, is_shown=not request.causes)
    if base is None:
        return explanation
    from harness.gate.revisions.inherited import inheritance

    found = inheritance(run, base, [case for case in run.verdict.cases if case.status is not Status.MATCH])
    if found.trouble:
        raise GoldenError(
            f"the base {found.base[:10]} cannot be judged, so its drift might be blessed as yours: "
            f"{found.trouble}\nName another base, or choose with --cause instead."
        )
    if found.cases:
        terminal.say(f"Leaving alone {counted(len(found.cases), 'case')} inherited from {found.base[:10]}.")
    return without(explanation, run, found.cases)


def _decide(
    terminal: Terminal, explanation: Explanation, request: _Request, as_shown: Mapping[str, list[str]]
) -> _Decision:
    reason, takes_all = request.reason, request.yes or request.dry_run
    may_bless = bool(reason or request.dry_run or request.from_blame)
    cosmetic = choosing.cosmetic(explanation, request.expected) if reason or request.dry_run else []
    if request.causes:
        accepted, cosmetic = _named(as_shown, request.causes), []
    elif request.asks:
        accepted = _ask(terminal, explanation)
        question = f"Re-pin {counted(len(cosmetic), 'case')} with only cosmetic changes?"
        cosmetic = cosmetic if cosmetic and typer.confirm(question) else []
        while accepted and not (reason or may_bless):
            reason = typer.prompt("Reason").strip()
    else:
        if not (request.from_blame and takes_all):  # Blame prints them by commit.
            print_causes(terminal, explanation)
        if not takes_all:
            if explanation.causes and not request.conflicted:
                raise GoldenError(
                    "there is no terminal to ask on. Pass --yes for every cause, or --cause ID."
                )
            return _Decision(set(), [], reason, bool(explanation.causes))
        accepted = {cause.id for cause in explanation.causes}
    if not (reason or may_bless):
        return _Decision(set(), [], reason, bool(explanation.causes))
    return _Decision(accepted, cosmetic, reason)


def _approved(
    terminal: Terminal,
    run: Run,
    explanation: Explanation,
    request: _Request,
    client: "Client",
    base: str | None,
) -> tuple[_Decision, Choice]:
    from harness.gate.review.approved import approved

    found = approved(run, client, base)
    choice = choosing.choose(explanation, {cause.id for cause in explanation.causes}, ())
    choice.taken = {name: case for name, case in choice.taken.items() if name in found.cases}
    if found.open:
        terminal.say(("WAITING ", "yellow bold"), f"{counted(len(found.open), 'change')} not approved")
        print_cases(terminal, found.open)
    reason = "\n\n".join(filter(None, [request.reason, found.reason[:MAX_REASON]]))
    link = found.reviews[-1].url if found.reviews else None
    return _Decision(set(), [], reason, bool(found.open and not choice.taken), link), choice


def _traced(terminal: Terminal, run: Run, choice: Choice, reason: str) -> Origins:
    """The commits behind each taken case. What no commit explains needs a reason of the user's."""
    from harness.gate.bless.write import TracedCommit
    from harness.gate.revisions.blame import blame
    from harness.report.blame import print_blame

    found = blame(run, list(choice.taken.values()))
    print_blame(terminal, found)
    origins = {
        case: [
            TracedCommit(each.commit, each.skipped) if each.commit else None
            for each in found.by_case.get(case, ())
        ]
        for case in choice.taken
    }
    for case, each in origins.items():
        if case in found.untraced or not each:
            each[:] = [*filter(None, each), None]
    if not reason and (unexplained := [case for case, each in origins.items() if None in each]):
        choice.refuse(
            'no commit accounts for all of this drift. Say why it changed: --reason "..."', unexplained
        )
    return origins


def _write(terminal: Terminal, run: Run, choice: Choice, intent: "Intent", sides: Sides) -> bool:
    """Whether anything was written."""
    from harness.gate.bless.write import write

    records = write(run, choice, intent, sides)
    if sides:
        terminal.say(f"Mended {counted(len(sides), 'pin file')}.")
    if records:
        names = listed([record.id for record in records], 10)
        terminal.say(("Blessed", "green bold"), f" {_tally(choice)}, as {names}.")
    if records or sides:
        terminal.say(f"Commit {run.project.goldens.name}/ with the change that caused it.")
    return bool(records or sides)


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


def _named(as_shown: Mapping[str, list[str]], causes: list[str]) -> set[str]:
    known = {cause for each in as_shown.values() for cause in each}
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
        if 0 < each.compiled < each.verified:
            terminal.say((f"{flavor}: only a sample was compiled; --evidence all compiles every case", "dim"))
        for reason, count in each.not_verified.items():
            terminal.say((f"{flavor}: {count:,} not verified: {reason}", "yellow"))


def _tally(choice: Choice) -> str:
    counts = Counter(case.status for case in (choice.taken | choice.refreshed).values())
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    return counted(counts.total(), "case") + (f" ({parts})" if parts else "")
