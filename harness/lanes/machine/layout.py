"""Which trial, workgroup and work-item each lane of a batch is."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from harness.lanes.ir.formats import Array
from harness.lanes.ir.types import round_up

Extents = tuple[int, int, int]
MOST_ITEMS = 1024
FEWEST_LANES = 8
"""Masks are read eight lanes at a time."""


class Geometry(NamedTuple):
    grid: Extents
    block: Extents


class Layout:
    """Workgroups lie one after another, each padded to whole waves."""

    def __init__(self, geometries: Sequence[Geometry], wave: int, first: int, count: int) -> None:
        """Takes `count` workgroups from `first` on, counting through all trials."""
        self.wave, self.groups = wave, count
        self.width = round_up(max(prod(each.block) for each in geometries), wave)
        self.size = count * self.width
        self._geometries = np.array(geometries, np.int64)
        starts = np.cumsum([0, *(prod(each.grid) for each in geometries)])
        serial = np.arange(first, first + count)
        self._trial = np.searchsorted(starts, serial, "right") - 1
        self._number = serial - starts[self._trial]

        self.index = np.arange(self.size)
        self.group = self._by_lane(np.arange(count))
        self.trial = self._by_lane(self._trial)
        self.item = self.index - self.group * self.width
        self.lane = self.item & (wave - 1)
        self.exists = self.item < self._by_lane(self._geometries[self._trial, 1].prod(axis=1))
        self.start_time = self._by_lane((serial + 1) << 32)
        """Each workgroup's clock starts at its own multiple of 2³², so a time also names its workgroup."""

    def _by_lane(self, by_group: Array) -> Array:
        return np.repeat(by_group, self.width)

    @cached_property
    def wave_start(self) -> Array:
        return self.index - self.lane

    @cached_property
    def wave_bit(self) -> Array:
        return 1 << self.item // self.wave

    @cached_property
    def identity(self) -> Array:
        """A work-item's number in its trial: its workgroup's flat id × 1024, and its own flat id."""
        return self._by_lane(self._number * MOST_ITEMS) + self.item

    def grid(self, axis: int) -> Array:
        return self._extent(0, axis)

    def block(self, axis: int) -> Array:
        return self._extent(1, axis)

    def _extent(self, which: int, axis: int) -> Array:
        extents = self._geometries[self._trial, which, axis]
        return extents[:1] if (extents == extents[0]).all() else self._by_lane(extents)

    def group_id(self, axis: int) -> Array:
        grids = self._geometries[self._trial, 0]
        return self._by_lane(self._number // grids[:, :axis].prod(axis=1) % grids[:, axis])

    def item_id(self, axis: int) -> Array:
        ids = self.item
        for lower in range(axis):
            ids = ids // self.block(lower)
        return ids % self.block(axis)

    def wide(self, array: Array) -> Array:
        """With an element for every lane."""
        return array if len(array) == self.size else array.repeat(self.size)

    def describe(self, lane: int) -> str:
        group, item = divmod(int(self.identity[lane]), MOST_ITEMS)
        return describe_item(group, item, self.wave)


def describe_item(group: int, item: int, wave: int) -> str:
    return f"lane {item % wave} of wave {item // wave} in workgroup {group}"
