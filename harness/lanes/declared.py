"""Turns a declared launch into an execution, and reads its arrays back."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from harness.lanes.entries import EntryPoint, Slot
from harness.lanes.errors import CannotRun
from harness.lanes.instructions.lowering import RESULT_ADDRESS
from harness.lanes.ir.formats import Array
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import Argument, Execution
from harness.lanes.machine.layout import MOST_ITEMS, Extents, Geometry
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.memory import Element
from harness.lanes.machine.regions import GivenRegion
from harness.lanes.trials import trial_plan
from harness.lanes.trials.trial import scalar_bits
from harness.wording import counted

BUDGET = 10_000_000


class _Doubles(GivenRegion):
    """NumPy makes float64 unless it is told otherwise, so such an array may be a slip."""

    def meet(self, m: Machine, element: Element) -> None:
        if (name := element()) in ("f16", "bf16", "f32"):
            raise CannotRun(
                f"{self.name} is float64, and the kernel uses it as {name}. Convert it with `astype`."
            )


def extents(value: int | Sequence[int], what: str) -> Extents:
    numbers = np.atleast_1d(np.asarray(value, object)).tolist()
    if not 1 <= len(numbers) <= 3 or not all(
        isinstance(n, int | np.integer) and 0 < n < 1 << 20 for n in numbers
    ):
        raise CannotRun(f"the {what} is {value!r}. Give one to three positive whole numbers, such as 2,2,1.")
    x, y, z = [*map(int, numbers), 1, 1][:3]
    return x, y, z


def block_for(entry: EntryPoint, given: int | Sequence[int] | None) -> Extents:
    processor, name = entry.processor, entry.routine.name
    if given is None:
        return (1, 1, 1) if entry.is_per_lane else trial_plan.blocks(entry)[0]
    block = extents(given, "block")
    if processor.block not in (None, block):
        required = trial_plan.describe(processor.block or block)
        raise CannotRun(f"@{name} requires a block of {required}. Launch it with that.")
    if prod(block) not in processor.items:
        least, most = processor.items[0], processor.items[-1]
        allowed = f"{least:,} to {most:,}" if least < most else f"{most:,}"
        raise CannotRun(
            f"the block has {prod(block):,} work-items, and @{name} allows {allowed}. Change the block."
        )
    return block


def _by_slot(entry: EntryPoint, launch: Launch) -> Iterator[tuple[Slot, Any]]:
    """Each slot with its value, or with None if the launch has too few arguments."""
    count, name = len(entry.routine.signature[1]), entry.routine.name
    if len(launch.arguments) > count:
        given = counted(len(launch.arguments), "argument")
        raise CannotRun(f"the launch has {given}, and @{name} takes {count}. Leave out the rest.")
    for position in range(count):
        slots = [slot for slot in entry.slots if slot.position == position]
        value = launch.arguments[position] if position < len(launch.arguments) else None
        values = [value] * len(slots) if len(slots) == 1 or value is None else list(np.atleast_1d(value))
        if len(values) != len(slots):
            raise CannotRun(f"{entry.label(position)} has {len(slots)} members. Give a sequence of so many.")
        yield from zip(slots, values, strict=True)


def prepare(
    entry: EntryPoint, launch: Launch, trials: Sequence[int] = (0,)
) -> tuple[Execution, list[Argument]]:
    geometry = Geometry(extents(launch.grid, "grid"), block_for(entry, launch.block))
    execution = Execution(entry.program, entry.processor.wave, [geometry] * len(trials), BUDGET)
    if size := entry.routine.signature[0].size:
        room = np.zeros(size * MOST_ITEMS * prod(geometry.grid), np.uint8)
        execution.regions[RESULT_ADDRESS] = GivenRegion(execution, "the return value", room, False)
    arguments: list[Argument] = []
    places: dict[int, int] = {}  # An array that is passed twice is one buffer.
    for slot, value in _by_slot(entry, launch):
        label, array = entry.label(slot.position), np.asarray(0 if value is None else value)
        if not slot.address:
            bits = _scalar(slot, array, label)
        elif slot.address in entry.program.allocations:
            bits = slot.type.width.of(slot.address)
        elif array.ndim == 0 and array.dtype.kind in "iu" and not array:
            bits = slot.type.width.of(0)
        elif array.ndim == 0 or array.dtype.kind in "OUS":
            raise CannotRun(f"{label} is a pointer, and was given {value!r:.40}. Give an array of numbers.")
        else:
            address = places.setdefault(id(value), slot.address)
            is_read_only = entry.is_read_only(slot.position) and address == slot.address
            kind = _Doubles if array.dtype == np.float64 else GivenRegion
            execution.regions[address] = kind(execution, label, _bytes(array), is_read_only)
            if address != slot.address:
                execution.aliases[slot.address] = address
            bits = slot.type.width.of(address)
        arguments.append(lambda layout, bits=bits: bits)  # type: ignore[misc]
    return execution, arguments


def _bytes(array: Array) -> Array:
    little = array.astype(array.dtype.newbyteorder("<")) if array.dtype.byteorder == ">" else array
    return np.ascontiguousarray(little).reshape(-1).view(np.uint8)


def _scalar(slot: Slot, array: Array, label: str) -> Array:
    type_ = slot.type
    if array.size == 1 and array.dtype.kind == "V" and array.itemsize == type_.size:  # bf16, once saved.
        return _bytes(array).view(type_.width.dtype)
    number = array.item() if array.size == 1 else None
    if not isinstance(number, int | float):
        raise CannotRun(
            f"{label} is a scalar, {type_.name}, and was given an array or no number. Give a number."
        )
    if type_.kind == "integer" and not (number % 1 == 0 and -type_.width.sign <= number <= type_.width.ones):
        raise CannotRun(f"{label} is {type_.name}, which cannot hold {number!r}. Check the arguments' order.")
    return scalar_bits(type_, number)


def arrays_after(entry: EntryPoint, launch: Launch, execution: Execution) -> list[Any]:
    found = list(launch.arguments)
    for slot, value in _by_slot(entry, launch):
        region = execution.regions.get(execution.aliases.get(slot.address or 0, slot.address or 0))
        if region and value is found[slot.position]:
            array = np.asarray(value)
            dtype = array.dtype.newbyteorder("<") if array.dtype.byteorder == ">" else array.dtype
            found[slot.position] = region.data[: array.nbytes].view(dtype).reshape(array.shape).copy()
    return found
