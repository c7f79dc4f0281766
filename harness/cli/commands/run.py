"""`golden run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness import ids, kinds
from harness.cli import frame
from harness.errors import GoldenError
from harness.lanes.launch import Launch
from harness.outcomes import Artifact, Failure, read_text
from harness.report.terminal import Terminal
from harness.wording import counted
lazy from harness.gate import baselines
lazy from harness.gate.launches import declared_launches
lazy from harness.gate.run import SHOWING, run_gate
lazy from harness.lanes import archives, repeating, running
lazy from harness.lanes.packing import unpacked
lazy from harness.pins.verdict import Status
lazy from harness.project import config

if TYPE_CHECKING:
    from harness.gate.run import Run


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def run(
    target: Annotated[str, typer.Argument(metavar="FILE|CASE", help="A file of LLVM IR, or a case id.")],
    arch: Annotated[
        str | None, _text("ARCH", "For IR that names none. Default: the case's or file's.")
    ] = None,
    grid: Annotated[str | None, _text("X,Y,Z", "Workgroups along each axis. Default: 1.")] = None,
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
    launch: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Run the case's Nth declared launch, and check `expect`."),
    ] = None,
    blessed: Annotated[bool, typer.Option("--blessed", help="Run the case's blessed text.")] = False,
) -> None:
    """Run one kernel on emulated lanes. Exits 1 on a hazard or a wrong result, and 2 if it cannot run.

    Example: golden run kernel.ll --arch gfx942 --grid 2,2,1 --arguments in.npz --out out.npz
    """
    if trial and arguments:
        raise GoldenError("--trial generates the arguments, and --arguments gives them. Leave out one.")
    if not trial and (inputs or element):
        raise GoldenError(
            "--inputs and --element describe a trial. Add --trial, as the verdict's command does."
        )
    if launch and (trial or arguments or grid or block or kernel):
        raise GoldenError(
            "--launch gives the kernel, its grid and its arguments. Leave out the options for those."
        )
    if out and out.exists() and Path(target).exists() and out.samefile(target):
        raise GoldenError(f"--out would overwrite the IR in {target}. Name an .npz file.")
    given = archives.load(arguments) if arguments else []
    described = Launch(
        _extents(grid or "1", "--grid"), (block and _extents(block, "--block")) or None, given, kernel=kernel
    )
    text, own_arch, declared = _source(target, blessed, launch)
    chosen, terminal = declared or described, Terminal()
    wrong: list[str] = []
    if trial:
        repeated = repeating.repeat(text, arch or own_arch, chosen, trial, inputs, element)
        name, arrays, hazards = repeated.kernel, repeated.arrays, repeated.hazards
        if repeated.element:
            terminal.say(repeated.element)
    else:
        ran = running.run(text, arch or own_arch, chosen)
        name, hazards, wrong = ran.kernel, ran.hazards, running.wrong_results(ran, chosen)
        arrays = {f"arr_{position}": value for position, value in enumerate(ran.arguments)}
    if out:
        archives.save(out, arrays)
    for hazard in hazards:
        terminal.say(("hazard: ", "red bold"), str(hazard))
    for message in wrong:
        terminal.say((message, "red"))
    parts = [f"@{name} ran with {counted(len(hazards), 'hazard') if hazards else 'no hazard'}"]
    if chosen.expect and not wrong:
        parts.append("its results are as expected")
    if out:
        parts.append(f"{counted(len(arrays), 'array')} saved in {out}")
    terminal.say("; ".join(parts))
    raise typer.Exit(frame.FAIL if hazards or wrong else 0)


def _extents(text: str, option: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise GoldenError(f"{option} is {text!r}. Give up to three whole numbers, such as 2,2,1.") from None


def _source(target: str, blessed: bool, launch: int | None) -> tuple[str, str | None, Launch | None]:
    """The IR, the arch that its case or its file's name gives, and the launch that has this number."""
    path = Path(target)
    if path.exists() or path.suffix == ".ll" or not config.locate(Path.cwd()):
        if blessed:
            raise GoldenError("--blessed is for a case id. For a file, name the old file instead.")
        if launch:
            raise GoldenError("--launch is for a case id. For a file, give --arguments instead.")
        return read_text(path), ids.arch_in(path.name) or ids.arch_in(target), None

    with frame.session(None) as session:
        gate = run_gate(frame.project(), session, ids.Selection([target]), SHOWING)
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
        declared = _declared(gate, case.id, launch) if launch else None
        return artifact.emitted(), ids.arch_to_run(case.id, gate.plan.axes(case.id)[0]), declared


def _declared(gate: Run, case: str, number: int) -> Launch:
    if case not in gate.plan.tasks or not gate.plan.families[ids.family_of(case)].has_launch:
        raise GoldenError(f"{case} declares no launch. Give its family a `launch`, or use --arguments.")
    if not (packed := gate.launches.get(case)):
        outcome = declared_launches(gate.project, gate.session, gate.plan, {case})[case]
        if isinstance(failure := outcome.content, Failure):
            raise GoldenError(f"the launch function failed: {failure.message}\n{failure.detail}".strip())
        assert outcome.artifact
        packed = outcome.artifact
    launches = unpacked(packed.text())
    if number > len(launches):
        raise GoldenError(f"{case} has no launch {number}: it declares {len(launches)}. They count from 1.")
    return launches[number - 1]


COMMANDS = (run,)
