"""Chooses blocks to try, and the trials of each round."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, product
from math import prod
from operator import mul

from harness.lanes.entries import EntryPoint
from harness.lanes.machine.layout import MOST_ITEMS, Extents
from harness.lanes.trials import data
from harness.lanes.trials.trial import Trial

_MOST_BLOCKS = 16
_FAR_GROUPS, _MOST_GROUPS = 19, 64
_LARGEST_WIDE = 1040
"""Past a tile of 1,024, and still within what a wide grid covers."""
_FLOAT_SCALARS = (1.5, 0.125, 0.75, 2.25, 0.0625)

Sizes = Callable[[int], int]
"""The value of the first, second, … integer parameter."""


def blocks(entry: EntryPoint) -> list[Extents]:
    """The likeliest first. Attributes often give only the product of the extents, or only a limit to it."""
    processor = entry.processor
    if processor.block or entry.is_per_lane:
        return [processor.block or (256, 1, 1)]
    most = processor.items[-1]
    sizes = [most]
    if most == MOST_ITEMS and (entry.is_from_clang or not processor.has_limit):
        sizes = [256, 1024, 512, 128, 64, 32]
    elif entry.is_from_clang:
        sizes = [most, *(size for size in (512, 256, 128, 64, 32) if size < most)]
    sizes = [size for size in sizes if size in processor.items] or [most]
    each = _MOST_BLOCKS // len(sizes)
    return [shape for size in sizes for shape in _shapes(entry, size)[:each]]


def numbers_in_name(entry: EntryPoint) -> list[int]:
    """tinygrad names a kernel by its grid, block and loops, as in `r_2_32_4`."""
    return [int(each) for each in re.findall(r"_(\d+)", entry.routine.name)]


def grid_in_name(entry: EntryPoint, block: Extents) -> Extents | None:
    """The name has the grid backwards, and then the block: `E_7_17_4_4` is 17 × 7 workgroups of 4."""
    if not re.fullmatch(r"[Er](_\d+)+(n\d+)?", entry.routine.name):
        return None
    numbers, count = numbers_in_name(entry), len(entry.axes("group"))
    if len(numbers) < count or prod(block) not in accumulate(numbers[count:], mul, initial=1):
        return None
    x, y, z = [*numbers[:count][::-1], 1, 1, 1][:3]
    return x, y, z


def _shapes(entry: EntryPoint, size: int) -> list[Extents]:
    axes = entry.axes("item")
    factors = [each for each in range(2, size + 1) if size % each == 0]
    choices = product(*(factors if axis in axes else [1] for axis in range(2)))
    shapes = [(x, y, size // (x * y)) for x, y in choices if size % (x * y) == 0]
    shapes = [shape for shape in shapes if (shape[2] > 1) == (2 in axes)]
    numbers, after_grid = numbers_in_name(entry), len(entry.axes("group"))
    starts = [after_grid, *range(len(numbers))]

    def likelihood(shape: Extents) -> tuple[int, int, int]:
        extents = [shape[axis] for axis in axes]
        ranks = (rank for rank, at in enumerate(starts) if numbers[at : at + len(axes)] == extents)
        return next(ranks, len(starts)), max(shape), -shape[0]

    return sorted(shapes, key=likelihood) or [(size, 1, 1)]


def _listed(*sizes: int) -> Sizes:
    return lambda index: sizes[index % len(sizes)]


def _rising(first: int, step: int) -> Sizes:
    return lambda index: first + step * index


def _one_large(position: int, size: int) -> Sizes:
    return lambda index: size if index == position else 48


class TrialPlan:
    def __init__(
        self, entry: EntryPoint, axes: Sequence[int], is_aligned: bool, is_wide: bool = False
    ) -> None:
        """With `is_aligned`, integers are multiples of 16, which Triton assumes without saying so in the IR.

        With `is_wide`, the trials will be `widened`, so only those are planned that a grid can cover.
        """
        self.entry, self.axes, self.is_aligned, self.is_wide = entry, axes, is_aligned, is_wide
        self._integers = sum(slot.type.kind == "integer" and slot.is_used for slot in entry.slots)
        self.has_sizes = bool(self._integers) and not entry.is_per_lane

    def _trial(self, filling: str, sizes: Sizes, groups: int = 1, seed: int = 0) -> Trial:
        scalars: list[float] = []
        integers: list[int] = []
        for index, slot in enumerate(self.entry.slots):
            if slot.type.kind == "float":
                sign = -1 if filling == "negative" else 1
                scalars.append(sign * _FLOAT_SCALARS[(index + seed) % len(_FLOAT_SCALARS)])
            elif slot.type.kind == "pointer":
                scalars.append(0)
            elif slot.type.bits == 1:
                scalars.append((index + seed) % 2)
            else:
                integers.append(sizes(len(integers)))
                scalars.append(integers[-1])
        # Only a kernel with sizes can be trusted to cope with a third workgroup.
        grid = self._grid(groups if self.has_sizes else min(groups, 2), min(groups, 2))
        return Trial(filling, tuple(scalars), grid, max(integers, default=0))

    def _grid(self, first: int, others: int) -> Extents:
        x, y, z = (1 if axis not in self.axes else others if axis else first for axis in range(3))
        return x, y, z

    def widened(self, trial: Trial, is_generous: bool, agreed: Sequence[Trial]) -> Trial:
        """With a workgroup for each tile of its size. If generous, one axis may also number tiles in two.

        Sides with other tiles have `agreed` only where the grid covered the size, which bounds the tiles.
        """
        tile = max([16, *(each.size // max(each.grid) for each in agreed if not is_generous)])
        groups = max(trial.size // tile, 1)
        if is_generous and len(self.axes) == 1:
            groups *= groups
        most = ((2 * _MOST_GROUPS, 12, 5) if is_generous else (_MOST_GROUPS, 6, 3))[len(self.axes) - 1]
        groups = min(groups + 1, most)
        return replace(trial, grid=self._grid(groups, groups))

    def first(self, constants: Sequence[float]) -> list[Trial]:
        """Small sizes and every filling. Sizes both rise and fall, since strides may come first or last."""
        rows: list[tuple[str, Sizes, int]] = [
            ("mixed", _listed(144, 112, 80, 48), 2),
            ("centred", _rising(80, 32), 2),
            ("positive", _listed(96), 1 if len(self.axes) > 1 else 2),
            ("negative", _listed(48), 1),
            ("tiny", _listed(64), 1),
            ("large", _listed(32), 1),
            ("ties", _listed(16), 1),
        ]
        if self.has_sizes:
            rows.append(("mixed", _listed(0), 1))
        if self.has_sizes and not self.is_aligned:
            rows += [
                ("centred", _listed(101, 37, 19, 7), 2),
                ("mixed", _rising(13, 18), 2),
                ("positive", _listed(3, 2, 5), 2),
                ("large", _listed(1), 1),
            ]
        if "polls" in self.entry.program.traits:  # Locks and counters start at zero.
            rows.append(("zeros", _listed(96), 2))
        if constants:
            near = data.NEAR + ",".join(map(str, constants))
            usable = [c for c in constants if isinstance(c, int) and abs(c) < 1 << 16 and self.has_sizes]
            usable = [c for c in usable if c % 16 == 0 or not self.is_aligned]
            rows += [(near, _listed(size), 1) for size in (48, *usable[:3])]
        rows += [("special", _listed(64), 1), ("nan", _listed(32), 1)]
        return [self._trial(*row, seed=seed) for seed, row in enumerate(rows)]

    def larger(self) -> Iterator[list[Trial]]:
        """For kernels whose tiles the small sizes did not fill."""
        if self.has_sizes and not (self.is_wide and len(self.axes) > 1):
            uneven = _listed(624, 592, 560) if self.is_aligned else _listed(613, 589, 301)
            groups = 3 if len(self.axes) < 2 else 2
            yield [self._trial("mixed", _listed(592), groups), self._trial("centred", uneven, 1, seed=1)]
            if not self.is_wide:
                yield [
                    self._trial("mixed", _listed(4112), 2),
                    self._trial("centred", _listed(4112, 32), 2, seed=1),
                ]

    def far(self, limits: Extents | None) -> list[Trial]:
        """Many workgroups along each axis in turn, up to the kernel's own grid if that is known.

        Any of the first integers may be what the workgroups share out, so each is large in one trial.
        """
        has_loops = any(edge.is_back for segment in self.entry.program.order for edge in segment.edges)
        large = 1168 if has_loops else 1024 * _FAR_GROUPS
        sizes = [_listed(176), *(_one_large(at, large) for at in range(min(self._integers, 3)))]
        found = []
        for far in self.axes:
            count = min(limits[far], _MOST_GROUPS) if limits else _FAR_GROUPS
            x, y, z = (count if axis == far else 1 for axis in range(3))
            if count > 2:
                found += [replace(self._trial("positive", each), grid=(x, y, z)) for each in sizes]
        return found

    def negative(self) -> list[Trial]:
        return [self._trial("special", _listed(*sizes)) for sizes in ((-7,), (37, -13), (-101, 19))]

    def random(self) -> Iterator[list[Trial]]:
        """For instructions that have still not run."""
        if self.has_sizes and self.is_wide and len(self.axes) == 1:
            yield [self._trial("mixed", _listed(_LARGEST_WIDE))]
        pool = [0, 16, 32, 64, 128, 160, 256, 320, 1024]
        if not self.is_aligned:
            pool += [-7, -1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 15, 17, 33, 255]
        fillings = [name for name in data.FILLINGS if name not in data.SPECIAL]
        for start in range(0, 36 if self.has_sizes and not self.is_wide else 0, 12):
            picks = [data.uniform(16, seed) * len(pool) for seed in range(start, start + 12)]
            yield [
                self._trial(
                    fillings[seed % len(fillings)],
                    _listed(*(pool[int(at)] for at in each)),
                    1 + seed % 3,
                    seed,
                )
                for seed, each in enumerate(picks, start)
            ]


def describe(block: Extents) -> str:
    return " × ".join(map(str, block[: 1 if prod(block[1:]) == 1 else 2 if block[2] == 1 else 3]))
