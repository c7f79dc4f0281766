"""`golden run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness import ids, kinds
from harness.cli import frame
from harness.errors import GoldenError
from harness.lanes.launch import Launch
from harness.outcomes import Artifact, read_text
from harness.report.terminal import Terminal
from harness.wording import counted

if TYPE_CHECKING:
    from harness.lanes.verdicts import Hazard


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def run(
    target: Annotated[str, typer.Argument(metavar="FILE|CASE", help="A file of LLVM IR, or a case id.")],
    arch: Annotated[
        str | None, _text("ARCH", "Default: from the module, the case or the file's name.")
    ] = None,
    grid: Annotated[str, _text("X,Y,Z", "Workgroups along each axis.")] = "1",
    block: Annotated[
        str | None, _text("X,Y,Z", "Work-items in a workgroup. Default: by the attributes.")
    ] = None,
    kernel: Annotated[str | None, _text("NAME", "The kernel, if there are several.")] = None,
    arguments: Annotated[Path | None, _text("IN.npz", "arr_0, arr_1, … in the parameters' order.")] = None,
    out: Annotated[Path | None, _text("OUT.npz", "Save the arrays afterwards.")] = None,
    trial: Annotated[str | None, _text("DATA", "Generate the arguments, as a verdict's trial did.")] = None,
    inputs: Annotated[
        str | None, _text("LIST", "For --trial: each buffer's type, each scalar's value.")
    ] = None,
    element: Annotated[str | None, _text("BUFFER:TYPE:INDEX", "For --trial: print this element.")] = None,
    blessed: Annotated[bool, typer.Option("--blessed", help="Run the case's blessed text.")] = False,
) -> None:
    """Run one kernel on emulated lanes. Exits 1 on a hazard, and 2 if it cannot run.

    Example: golden run kernel.ll --arch gfx942 --grid 2,2,1 --arguments in.npz --out out.npz
    """
    from harness.lanes import archives, repeating, running

    if trial and arguments:
        raise GoldenError("--trial generates the arguments, and --arguments gives them. Leave out one.")
    if not trial and (inputs or element):
        raise GoldenError(
            "--inputs and --element describe a trial. Add --trial, as the verdict's command does."
        )
    given = archives.load(arguments) if arguments else []
    launch = Launch(
        _extents(grid, "--grid"), (block and _extents(block, "--block")) or None, given, kernel=kernel
    )
    text, own_arch = _source(target, blessed)
    terminal = Terminal()
    if trial:
        repeated = repeating.repeat(text, arch or own_arch, launch, trial, inputs, element)
        name, arrays, hazards = repeated.kernel, repeated.arrays, repeated.hazards
        if repeated.element:
            terminal.say(repeated.element)
    else:
        ran = running.run(text, arch or own_arch, launch)
        name, hazards = ran.kernel, ran.hazards
        arrays = {f"arr_{position}": value for position, value in enumerate(ran.arguments)}
    if out:
        archives.save(out, arrays)
    _print(terminal, name, hazards, f"; {counted(len(arrays), 'array')} saved in {out}" if out else "")
    raise typer.Exit(frame.FAIL if hazards else 0)


def _print(terminal: Terminal, name: str, hazards: "tuple[Hazard, ...]", saved: str) -> None:
    for hazard in hazards:
        terminal.say(("hazard: ", "red bold"), str(hazard))
    terminal.say(f"@{name} ran with {counted(len(hazards), 'hazard') if hazards else 'no hazard'}{saved}")


def _extents(text: str, option: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise GoldenError(f"{option} is {text!r}. Give up to three whole numbers, such as 2,2,1.") from None


def _source(target: str, blessed: bool) -> tuple[str, str | None]:
    """The IR, and the arch that its case or its file's name gives."""
    from harness.project import config

    path = Path(target)
    if path.exists() or path.suffix == ".ll" or not config.locate(Path.cwd()):
        if blessed:
            raise GoldenError("--blessed is for a case id. For a file, name the old file instead.")
        return read_text(path), ids.arch_in(path.name) or ids.arch_in(target)

    from harness.gate import baselines
    from harness.gate.run import SHOWING, run_gate
    from harness.pins.verdict import Status

    with frame.session(None) as session:
        gate = run_gate(config.find(), session, ids.Selection([target]), SHOWING)
        case, *others = gate.verdict.cases
        if others:
            raise GoldenError(f"{target!r} selects {len(others) + 1:,} cases. Name one, such as {case.id}")
        artifact: Artifact | str | None = case.outcome.artifact if case.outcome else None
        if blessed and case.status is not Status.MATCH:
            artifact = baselines.blessed_texts(gate, [case]).get(case.id)
        if not isinstance(artifact, Artifact):
            raise GoldenError(f"{case.id} has no text to run. Run `golden show {case.id}` to see why.")
        if not kinds.compiles(kind := gate.plan.output(case.id).kind):
            raise GoldenError(f"{case.id} is of kind {kind}. Only LLVM IR can be run.")
        task = gate.plan.tasks.get(case.id.partition("#")[0])
        return artifact.text(), task.arch if task else None


COMMANDS = (run,)
