"""`golden list`, `log` and `toolchains`."""

from pathlib import Path
from typing import Annotated
lazy import os
lazy import subprocess

import typer

from harness.cli import frame
from harness.errors import GoldenError
from harness.ids import Selection
from harness.report.terminal import Terminal
from harness.wording import counted
lazy from harness import ids
lazy from harness.emit.emission import emitting
lazy from harness.gate.run import selected_cases
lazy from harness.llvm.toolchains.compilers import Compilers
lazy from harness.llvm.toolchains.llvm_answers import Unavailable
lazy from harness.llvm.toolchains.settings import ToolchainSettings
lazy from harness.pins.goldens import Goldens
lazy from harness.project import config
lazy from harness.report import json
lazy from harness.report.blessings import brief, print_blessing
lazy from harness.shipped import shipped

_MOST_CASES = 10


def list_(patterns: frame.Patterns = None, json_file: frame.JsonFile = None) -> None:
    """List cases with their pins, without emitting them.

    Example: golden list 'wave_vote/gfx1151/*'
    """
    with frame.reporting(json_file) as (terminal, write_json):
        project = frame.project()
        pinned = Goldens(project.goldens).read_all()
        with frame.session(1) as session, emitting(project, session) as emission:
            plan = emission.plan
        cases = selected_cases(project, plan, pinned, Selection(patterns or ()))
        pins = {
            case: file.pins.get(case) if (file := pinned.get(ids.family_of(case))) else None for case in cases
        }
        width = min(80, max(map(len, cases)))
        for case, pin in pins.items():
            state = f"{pin.blessing}  {brief(pin.content)}" if pin else "not pinned"
            terminal.say(
                f"{case:{width}}  ",
                (state if case in plan.tasks else f"{state}  (no longer declared)", "dim"),
            )
        write_json(
            lambda: {
                "cases": [
                    {"id": case, "declared": case in plan.tasks}
                    | ({"blessing": pin.blessing} | json.content(pin.content) if pin else {})
                    for case, pin in pins.items()
                ]
            }
        )


def log(
    patterns: Annotated[list[str], typer.Argument(metavar="CASE...", help="A case id, or a pattern.")],
) -> None:
    """Say who blessed a case, when and why, newest first.

    Example: golden log wave_vote/gfx1151/llvm22/block=32,op=all
    """
    from harness.gate import log

    terminal, found = Terminal(), log.log(frame.project(), Selection(patterns))
    for entry in found.entries:
        print_blessing(terminal, entry.blessing, entry.committed_in)
        for case, content in list(entry.pinned.items())[:_MOST_CASES]:
            terminal.say(f"    {case}  ", (brief(content), "dim"))
        if len(entry.pinned) > _MOST_CASES:
            terminal.say((f"    and {counted(len(entry.pinned) - _MOST_CASES, 'more case')}", "dim"))
        terminal.say()
    if found.shallow:
        terminal.say("The clone is shallow, so earlier blessings may be missing. Run: git fetch --unshallow")


def toolchains(
    require: Annotated[bool, typer.Option("--require", help="Exit 2 unless every flavor has one.")] = False,
    install: Annotated[
        list[str] | None, typer.Option(metavar="VERSION", help="Install this LLVM first, with micromamba.")
    ] = None,
) -> None:
    """Show which LLVM each flavor has.

    Example: golden toolchains --require
    """
    project = config.load(root) if (root := config.locate(Path.cwd())) else None
    if install:
        _install(install, root or Path.cwd())
    flavors = list(project.flavors) if project else ["llvm20", "llvm22", "llvm23"]
    terminal, width = Terminal(), max(map(len, flavors))
    with Compilers(project.llvm if project else ToolchainSettings(Path.cwd())) as compilers:
        found = {flavor: compilers.toolchain(flavor) for flavor in flavors}
    for flavor, toolchain in found.items():
        if isinstance(toolchain, Unavailable):
            terminal.say(f"{flavor:{width}}  ", (f"none, so not verified: {toolchain.reason}", "yellow"))
        else:
            terminal.say(f"{flavor:{width}}  {toolchain.description}  ", (toolchain.location, "dim"))
    if require and (missing := [flavor for flavor, each in found.items() if isinstance(each, Unavailable)]):
        raise GoldenError(f"no toolchain for {', '.join(missing)}. The lines above say how to get one.")


def _install(versions: list[str], root: Path) -> None:
    folder = root / (os.environ.get("GOLDEN_TOOLCHAINS") or ".toolchains")
    if subprocess.run(["sh", shipped("ci/install-llvm.sh"), folder, *versions]).returncode:
        raise typer.Exit(frame.COULD_NOT_RUN)  # The script has already printed the reason.
    if folder.name == ".toolchains":
        (folder / ".gitignore").write_text("*\n")


COMMANDS = (list_, log, toolchains)
