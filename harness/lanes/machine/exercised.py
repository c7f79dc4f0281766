"""What an execution exercised, trial by trial."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from harness.lanes.ir.formats import Array
from harness.lanes.ir.modules import Statement
from harness.lanes.ir.places import Place
from harness.lanes.machine.layout import Layout
from harness.lanes.machine.program import Edge, Segment

if TYPE_CHECKING:
    from harness.lanes.machine.machine import Machine


class Coverage:
    def __init__(self, trials: int) -> None:
        self.trips: Counter[Segment] = Counter()
        """How often lanes went back to each loop's header."""
        self._count = trials
        self._masks: dict[Segment | Edge | Place, Array] = {}  # In the present batch.
        self._items: dict[Segment | Edge | Place, Array] = {}  # A row for each trial.
        self._in_buffers: set[Statement] = set()

    def visit(self, place: Segment | Edge | Place, mask: Array) -> None:
        known = self._masks.get(place)
        if known is not mask:
            self._masks[place] = mask if known is None else known | mask

    def touch(self, m: Machine, mask: Array, is_buffer: bool) -> None:
        """Notes an access, since it may run with all its lanes switched off."""
        self.visit(m.statement, mask)
        if is_buffer:
            self._in_buffers.add(m.statement)

    def close(self, layout: Layout) -> None:
        """Ends a batch."""
        trials, starts = np.unique(layout.trial[:: layout.width], return_index=True)
        known: dict[int, Array] = {}
        for place, mask in self._masks.items():
            if id(mask) not in known:
                known[id(mask)] = items = np.zeros((self._count, layout.width), bool)
                by_group = mask.reshape(layout.groups, -1).view(np.uint64)  # Eight lanes at a time.
                items[trials] = np.bitwise_or.reduceat(by_group, starts).view(bool)
            self._items[place] = (
                known[id(mask)] | self._items[place] if place in self._items else known[id(mask)]
            )
        self._masks = {}

    def _reached(self, trials: Collection[int]) -> dict[Segment | Edge | Place, int]:
        """How many work-items got to each place, in any workgroup of these trials."""
        rows, known = list(trials), dict[int, int]()
        for items in self._items.values():
            if id(items) not in known:
                known[id(items)] = int(np.count_nonzero(items[rows].any(axis=0)))
        return {place: known[id(items)] for place, items in self._items.items()}

    def ran(self, trials: Collection[int]) -> set[Place]:
        """The instructions that ran, and the ways in which they went."""
        found: set[Place] = set()
        reached = self._reached(trials)
        for place, count in reached.items():
            if count and isinstance(place, Edge | Segment):
                found.update(place.places if isinstance(place, Edge) else place.statements)
            elif count and isinstance(place, tuple):
                found.add(place)
        return found - {place for place, count in reached.items() if not count}

    def items(self, trials: Collection[int]) -> dict[Statement, int]:
        """How many work-items made each access to a buffer."""
        reached = self._reached(trials)
        return {statement: reached[statement] for statement in self._in_buffers}
