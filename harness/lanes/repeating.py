"""The options of `golden run` that repeat a trial: writing them, and running them."""

from dataclasses import dataclass

import numpy as np

from harness.lanes import declared, results, running
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun
from harness.lanes.instructions.lowering import RESULT_ADDRESS
from harness.lanes.ir.formats import FLOATS, Array, element_width
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import MOST_BYTES
from harness.lanes.machine.layout import Extents
from harness.lanes.machine.regions import BUFFER_SPAN, PAGE, GlobalRegion
from harness.lanes.trials import data, trial, trial_plan
from harness.lanes.trials.trial import Contents, Trial
from harness.lanes.verdicts import Hazard

_ELEMENTS = (*FLOATS, "i8", "i16", "i32", "i64")
_UNTOUCHED = "-"


@dataclass(frozen=True)
class Repeated:
    kernel: str
    arrays: dict[str, Array]
    """Each buffer that was written, from its start to the last element written, by its name in `--out`."""
    element: str | None
    """The element that was asked for, as a sentence."""
    hazards: tuple[Hazard, ...]


def options(
    entry: EntryPoint, name: str | None, block: Extents, one: Trial, contents: Contents
) -> tuple[str, ...]:
    """The block is left out where it is the default, so that the same options suit the old side too."""
    inputs = [
        contents.get(index, _UNTOUCHED)
        if slot.address
        else str(one.scalars[index] if index < len(one.scalars) else 0)
        for index, slot in enumerate(entry.slots)
    ]
    found = [
        "--arch",
        entry.processor.name + ("" if not entry.arch else "".join(entry.arch.partition(":")[1:])),
    ]
    found += ["--kernel", name] if name else []
    found += ["--block", ",".join(map(str, block))] if block != trial_plan.blocks(entry)[0] else []
    found += ["--grid", ",".join(map(str, one.grid)), "--trial", one.filling]
    return (*found, f"--inputs={','.join(inputs)}") if inputs else tuple(found)


def buffer_name(entry: EntryPoint, key: int | str) -> str:
    """How `--element` names a buffer: an argument's position, a variable's name, or `return`."""
    if isinstance(key, str) or key == RESULT_ADDRESS:
        return key if isinstance(key, str) else "return"
    slot = next(slot for slot in entry.slots if slot.address == key)
    siblings = [each for each in entry.slots if each.position == slot.position]
    return f"{slot.position}.{siblings.index(slot)}" if len(siblings) > 1 else str(slot.position)


def _parse(entry: EntryPoint, inputs: str | None) -> tuple[tuple[float, ...], Contents]:
    if inputs is None:
        return trial_plan.TrialPlan(entry, [], is_aligned=True).first([])[0].scalars, {}
    scalars: list[float] = []
    contents: Contents = {}
    for index, (slot, word) in enumerate(zip(entry.slots, inputs.split(","), strict=False)):
        try:
            scalars.append(0 if slot.address else float(word) if slot.type.kind == "float" else int(word))
            if slot.address and word != _UNTOUCHED:
                contents[index] = _ELEMENTS[_ELEMENTS.index(word)]
        except ValueError:
            wanted = (
                f"one of {', '.join(_ELEMENTS)}" if slot.address else f"a number of type {slot.type.name}"
            )
            raise CannotRun(
                f"--inputs has {word!r} for {entry.label(slot.position)}. Give {wanted}."
            ) from None
    return tuple(scalars), contents


def repeat(
    text: str, arch: str | None, launch: Launch, filling: str, inputs: str | None, element: str | None
) -> Repeated:
    """`launch` gives only the kernel, the grid and the block."""
    with running.guarded():
        entry = running.choose(running.entry_points(text, arch), launch.kernel)
        data.filling(filling)
        scalars, contents = _parse(entry, inputs)
        block = (
            trial_plan.blocks(entry)[0] if launch.block is None else declared.block_for(entry, launch.block)
        )
        one = Trial(filling, scalars, declared.extents(launch.grid, "grid"))
        execution, arguments = trial.prepare(entry, block, [one], contents)
        execution.run(arguments)
        regions = {buffer_name(entry, key): region for key, region in results.outputs(execution).items()}
        arrays = {_saved_as(name): each for name, region in regions.items() if len(each := _array(region))}
        sentence = _element(regions, element) if element else None
        return Repeated(entry.routine.name, arrays, sentence, running.hazards_of(execution))


def _saved_as(name: str) -> str:
    return f"arr_{name}" if name[0].isdigit() else name


def _array(region: GlobalRegion) -> Array:
    pages, first = results.written_pages(region), BUFFER_SPAN // 2 // PAGE
    pages = pages[(pages >= first) & (pages < first + MOST_BYTES // 8 // PAGE)]
    if not len(pages):
        return np.zeros(0)
    snapshot = results.Snapshot(region, 0, np.arange(first, pages[-1] + 1))
    element, written = max(snapshot.types.items(), key=lambda each: int(each[1].sum()))
    dtype = FLOATS[element].dtype if element in FLOATS else np.dtype(f"int{element[1:]}")
    found: Array = snapshot.data.view(dtype)[: np.flatnonzero(written)[-1] // dtype.itemsize + 1]
    return found


def _element(regions: dict[str, GlobalRegion], wanted: str) -> str:
    try:
        name, element, index = wanted.rsplit(":", 2)
        region, dtype = regions[name], element_width(_ELEMENTS[_ELEMENTS.index(element)]).dtype
        page, at = divmod(int(index) * dtype.itemsize + BUFFER_SPAN // 2, PAGE)
        if not 0 <= int(index) * dtype.itemsize < (region.size or BUFFER_SPAN // 2) and region.size:
            raise ValueError
    except ValueError, KeyError:
        raise CannotRun(f"--element is {wanted!r}. Give BUFFER:TYPE:INDEX, such as 2:f32:37.") from None
    snapshot = results.Snapshot(region, 0, np.array([page]))
    value = results.shown(snapshot.data[at : at + dtype.itemsize].view(dtype), element)
    if snapshot.flaws[at : at + dtype.itemsize].any():
        value = "undefined"
    is_written = snapshot.column("element")[at : at + dtype.itemsize].any()
    return f"element {index} of {region.name} is {value if is_written else 'not written'}"
