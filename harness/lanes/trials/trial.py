"""One inferred launch, and running several of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from harness.lanes.entries import EntryPoint, Slot
from harness.lanes.instructions.lowering import RESULT_ADDRESS
from harness.lanes.ir.formats import Array
from harness.lanes.ir.types import IrType
from harness.lanes.machine.execution import Argument, Execution
from harness.lanes.machine.layout import FEWEST_LANES, MOST_ITEMS, Extents, Geometry, Layout
from harness.lanes.machine.memory import Element
from harness.lanes.machine.regions import GeneratedRegion
from harness.lanes.trials import data

BUDGET = 3_000_000
"""For one run of inferred trials, in the units of `Step.cost`."""

Contents = dict[int, str]
"""By slot, the type of each buffer's data. The first access to a buffer decides, for both sides."""


@dataclass(frozen=True)
class Trial:
    filling: str
    scalars: tuple[float, ...]
    """By slot. A pointer's is ignored."""
    grid: Extents
    size: int = 0
    """Its largest integer."""
    new_grid: Extents | None = None
    """The new side's grid, if it has one of its own."""
    alias: tuple[int, int] | None = None
    """Two addresses. The pointer that would have the second is given the first."""

    def along(self, axes: Sequence[int]) -> Trial:
        """For a kernel that reads the workgroup's id along just these axes."""
        least = min(max(self.grid), 2)
        x, y, z = (max(self.grid[axis], least) if axis in axes else 1 for axis in range(3))
        return replace(self, grid=(x, y, z))

    def argument(self, index: int, slot: Slot) -> float:
        if slot.address:
            return self.alias[0] if self.alias and self.alias[1] == slot.address else slot.address
        return self.scalars[index] if index < len(self.scalars) else 0

    def has_inputs_of(self, other: Trial) -> bool:
        return (self.filling, self.scalars) == (other.filling, other.scalars)

    @property
    def is_special(self) -> bool:
        return self.filling in data.SPECIAL


def scalar_bits(type_: IrType, number: float) -> Array:
    if type_.kind == "float":
        with np.errstate(over="ignore"):
            return type_.format.write(np.array([number], np.float64))
    return type_.width.of(int(number))


def prepare(
    entry: EntryPoint, block: Extents, trials: Sequence[Trial], contents: Contents
) -> tuple[Execution, list[Argument]]:
    geometries = [Geometry(trial.grid, block) for trial in trials]
    execution = Execution(entry.program, entry.processor.wave, geometries, BUDGET)
    if prod(block) <= FEWEST_LANES and not entry.processor.sees_waves:
        execution.padded_to = FEWEST_LANES
    fillings = tuple(trial.filling for trial in trials)

    def pattern(index: int, element: Element) -> Array:
        if index not in contents:
            contents[index] = element()
        return data.pattern(fillings, contents[index])

    def add(index: int, address: int, name: str) -> GeneratedRegion:
        shift = 16 * (733 * (index + 1) ** 2 % (data.PERIOD // 16))
        region = GeneratedRegion(execution, name, partial(pattern, index), data.PERIOD, shift)
        execution.regions[address] = region
        return region

    blank = GeneratedRegion(
        execution, "the return value", lambda _: data.pattern(fillings, "i8"), data.PERIOD, 0
    )
    execution.regions[RESULT_ADDRESS] = blank
    for index, slot in enumerate(entry.slots):
        if slot.address and slot.address not in entry.program.allocations:
            add(index, slot.address, entry.label(slot.position)).is_constant = entry.is_read_only(
                slot.position
            )
    make = _per_lane if entry.is_per_lane else _per_trial
    return execution, [partial(make, index, slot, trials) for index, slot in enumerate(entry.slots)]


def _per_trial(index: int, slot: Slot, trials: Sequence[Trial], layout: Layout) -> Array:
    numbers = [trial.argument(index, slot) for trial in trials]
    if len(set(numbers)) == 1:
        return scalar_bits(slot.type, numbers[0])
    return np.concatenate([scalar_bits(slot.type, number) for number in numbers]).take(layout.trial)


def _per_lane(index: int, slot: Slot, trials: Sequence[Trial], layout: Layout) -> Array:
    """Each lane has other scalars, and its own part of each buffer."""
    if slot.address:
        start = _per_trial(index, slot, trials, layout).astype(np.int64)
        return slot.type.width.wrap(start + layout.item * (1 << 16 if slot.type.bits == 64 else 1 << 11))
    rows = [data.numbers(trial.filling, slot.type.name, MOST_ITEMS, index + 1) for trial in trials]
    return np.concatenate(rows).take(layout.trial * MOST_ITEMS + layout.item)
