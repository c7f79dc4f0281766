"""The options, prompts and exit status of `rebless`."""

import sys
from dataclasses import dataclass
from typing import Annotated

import typer

from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.in_full import in_full
from harness.causes.risk import Proof
from harness.cli import frame
from harness.gate.bless.request import BlessRequest
from harness.gate.bless.run import bless
from harness.gate.explain import keeping
from harness.ids import Selection
from harness.report.causes import print_cause, print_cause_in_full, print_causes
from harness.report.rebless import print_blessed
from harness.report.terminal import Terminal
from harness.session import Session


def rebless(
    patterns: frame.Patterns = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the output changed.")] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Take every cause, without asking.")] = False,
    causes: Annotated[
        list[str] | None, typer.Option("--cause", metavar="ID", help="Take this cause. Repeatable.")
    ] = None,
    proven: Annotated[
        Proof | None,
        typer.Option("--if", help="Take only the cases that are proven so, and have no worse risk."),
    ] = None,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Refuse if anything else changed. Repeatable.")
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="URL", help="A pull request or a GPU run, for the record.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    conflicted: Annotated[
        bool, typer.Option("--conflicted", help="Fix pin files after a merge or rebase.")
    ] = False,
    base: frame.BaseRevision = None,
    from_blame: Annotated[
        bool, typer.Option("--from-blame", help="Record one blessing for each commit that moved a case.")
    ] = False,
    approved: Annotated[
        bool, typer.Option("--approved", help="Take exactly what was approved on --server.")
    ] = False,
    server: frame.Server = None,
    jobs: frame.Jobs = None,
    evidence: Annotated[
        Extent | None,
        typer.Option(help="How many changed cases to compile. Default: all, and show a sample."),
    ] = None,
    without_engines: frame.WithoutEngines = None,
) -> None:
    """Re-pin what changed. Exits 0 when done, 1 if anything was refused, 2 if it could not run.

    Example: rebless --cause 3f9a1c --reason "The sum may wrap, so it cannot be nsw"
    """
    request = BlessRequest(
        selection=Selection(patterns or ()),
        reason=reason.strip(),
        yes=yes,
        causes=tuple(causes or ()),
        proven=proven,
        expected=Selection(expect or ()),
        link=link,
        dry_run=dry_run,
        conflicted=conflicted,
        base=base,
        from_blame=from_blame,
        approved=approved,
        server=server,
        evidence=evidence or Extent.AUTO,
        compiled=evidence or Extent.ALL,
        without_engines=frozenset(without_engines or ()),
        has_terminal=sys.stdin.isatty(),
    )
    project, terminal = frame.project(), Terminal()
    with frame.session(jobs) as session:
        blessed = bless(request, project, session, _TerminalPrompts(terminal, keeping(project, session)))
        print_blessed(terminal, request, blessed, project.goldens.name)
    raise typer.Exit(frame.FAIL if blessed.refused or blessed.selected.leaves_drift else 0)


@dataclass(frozen=True)
class _TerminalPrompts:
    terminal: Terminal
    session: Session

    def tell(self, message: str) -> None:
        self.terminal.say(message)

    def show(self, explanation: Explanation) -> None:
        print_causes(self.terminal, explanation)

    def confirm(self, question: str) -> bool:
        return typer.confirm(question)

    def reason(self) -> str:
        while not (reason := str(typer.prompt("Reason")).strip()):
            pass
        return reason

    def accepted(self, explanation: Explanation) -> set[str]:
        accepted, count = set(), len(explanation.causes)
        for number, cause in enumerate(explanation.causes, 1):
            print_cause(self.terminal, explanation, cause, rows=24)
            question = f"Accept cause {number} of {count}? [y]es, [n]o, [s]how more, [q]uit asking"
            while (answer := typer.prompt(question).strip().lower()[:1]) not in ("y", "n", "q"):
                if answer == "s":
                    print_cause_in_full(self.terminal, in_full(explanation, cause, self.session))
            self.terminal.say()
            if answer == "q":
                break
            if answer == "y":
                accepted.add(cause.id)
        return accepted
