"""`golden demo`."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.causes.extent import Extent
from harness.cli import frame
from harness.report.terminal import Terminal
lazy from harness.cli.check import check
lazy from harness.project import config
lazy from harness.service import start

if TYPE_CHECKING:
    from harness.cli.demo.incidents import Incident


def demo(
    incident: Annotated[
        str | None, typer.Argument(metavar="[INCIDENT]", help="An incident that --list names.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="Name the incidents, and run none.")] = False,
    folder: Annotated[
        Path | None,
        typer.Option("--folder", metavar="FOLDER", help="A new or empty folder. Default: a temporary one."),
    ] = None,
    serve: Annotated[
        bool | None, typer.Option("--serve/--no-serve", help="End in the dashboard. Default: on a terminal.")
    ] = None,
    evidence: frame.EvidenceExtent = Extent.AUTO,
    jobs: frame.Jobs = None,
) -> None:
    """Replay a real incident in a scratch repository, and watch the gate catch it. Exits 0 if it ran.

    Example: golden demo nsw
    """
    from harness.cli.demo import incidents, scratch

    terminal = Terminal()
    if listing:
        _print_titles(terminal, list(incidents.incidents().values()))
        return
    chosen = incidents.named(incidents.DEFAULT if incident is None else incident)
    folder = scratch.prepare(chosen, folder)
    _print_story(terminal, chosen, scratch.edit(folder))

    terminal.say(("$ check-golden", "bold"))
    with contextlib.chdir(folder), contextlib.suppress(typer.Exit):  # The gate is meant to fail.
        check(jobs=jobs, evidence=evidence)

    _print_next_steps(terminal, folder)
    if incident is None:
        terminal.say()
        terminal.say("Other incidents, for ", ("golden demo NAME", "bold"), ":")
        _print_titles(terminal, [each for each in incidents.incidents().values() if each != chosen], "  ")
    if serve or (serve is None and sys.stdin.isatty() and sys.stdout.isatty()):
        terminal.say()
        start.for_checkout(config.load(folder), 0)


def _print_titles(terminal: Terminal, incidents: list[Incident], indent: str = "") -> None:
    width = max(len(each.name) for each in incidents)
    for each in incidents:
        terminal.say(indent, (each.name.ljust(width), "bold"), "  ", each.title)


def _print_story(terminal: Terminal, incident: Incident, edit: list[str]) -> None:
    terminal.say((incident.title, "bold"))
    for line in ["", *incident.story.splitlines(), ""]:
        terminal.say(line)
    for line in edit:
        terminal.say("  ", (line, {"-": "red", "+": "green"}.get(line[0], "dim")))
    terminal.say()


def _print_next_steps(terminal: Terminal, folder: Path) -> None:
    terminal.say()
    terminal.say("The scratch repository stays, with the edit uncommitted. To go on:")
    terminal.say("  ", (shlex.join(["cd", str(folder)]), "bold"))
    for command, purpose in (
        ("golden show CAUSE --asm", "a cause's cases, with the diffs of IR and machine code"),
        ('rebless --reason "..."', "accept the change, unless it breaks an invariant"),
        ("golden serve", "review it in the dashboard"),
        ("git restore .", "undo the edit, so that check-golden passes"),
    ):
        terminal.say("  ", (command.ljust(25), "bold"), (f"# {purpose}", "dim"))


COMMANDS = (demo,)
