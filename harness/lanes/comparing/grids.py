"""Finds the grid that each side needs, where a few workgroups are not enough."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from harness.lanes import results
from harness.lanes.comparing.contest import sound_trials
from harness.lanes.comparing.mismatches import Mismatch
from harness.lanes.entries import EntryPoint
from harness.lanes.ir.types import round_up
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.layout import Extents
from harness.lanes.trials import trial_plan
from harness.lanes.trials.trial import Trial

_MOST_NAMED_LANES = 1 << 18
_MOST_SHRINKS = 3

Blocks = tuple[Extents, Extents]
"""The old side's and the new side's."""
Probe = Callable[[Sequence[Trial]], Execution]


def as_named(sides: Sequence[EntryPoint], blocks: Blocks) -> Callable[[list[Trial]], list[Trial]] | None:
    """Gives trials the whole grid in each side's name, if both have one that is small enough."""
    found = []
    for entry, block in zip(sides, blocks, strict=True):
        grid = trial_plan.grid_in_name(entry, block)
        if not grid or prod(grid) * round_up(prod(block), entry.processor.wave) > _MOST_NAMED_LANES:
            return None
        found.append(grid)
    return lambda trials: [replace(each, grid=found[0], new_grid=found[1]) for each in trials]


def is_short_of_groups(mismatch: Mismatch) -> bool:
    """Whether more workgroups along the one axis might have written all that the sides left out."""
    for side, is_written in zip((mismatch.old, mismatch.new), mismatch.is_written_by, strict=True):
        execution = side.region.execution
        needed = results.groups_that_wrote(execution).get(side.trial, 0)
        if (mismatch.unexplained & ~is_written).any() and needed < prod(
            execution.geometries[side.trial].grid
        ):
            return False
    return True


def _with_groups(trial: Trial, count: int) -> Trial:
    """For a grid that extends along one axis."""
    x, y, z = (min(extent, count) for extent in trial.grid)
    return replace(trial, grid=(x, y, z))


def _shrunk(trials: list[Trial], probe: Probe) -> tuple[list[Trial], Execution]:
    for _ in range(_MOST_SHRINKS):
        execution = probe(trials)
        faulty = {at: group for at, group in execution.first_faulty.items() if group}
        if not faulty:
            break
        trials = [_with_groups(each, faulty[at]) if at in faulty else each for at, each in enumerate(trials)]
    return trials, execution


def without_surplus(trials: list[Trial], probe: Probe) -> list[Trial]:
    """Ends each grid before its first workgroup with a hazard: one past the last tile may divide by zero."""
    return _shrunk(trials, probe)[0] if trials else []


def covering(trials: list[Trial], probe: Callable[[int, Sequence[Trial]], Execution]) -> list[Trial]:
    """Gives each side the workgroups that it needs, from a generous grid along one axis.

    A trial is left out if the very last workgroup still had work, since more may have been needed.
    """
    counts = []
    for side in (0, 1):
        execution = _shrunk(trials, partial(probe, side))[1]
        needed, sound = results.groups_that_wrote(execution), sound_trials(execution)
        counts.append([needed.get(at, 1) if at in sound else 0 for at in range(len(trials))])
    return [
        replace(_with_groups(trial, old), new_grid=_with_groups(trial, new).grid)
        for trial, old, new in zip(trials, *counts, strict=True)
        if min(old, new) > 0 and max(old, new) < prod(trial.grid)
    ]
