"""Decides whether larger sizes would exercise a kernel any further."""

from collections.abc import Collection, Sequence
from math import prod

from harness.lanes.ir.modules import Statement
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.program import Segment
from harness.lanes.trials.trial import Trial

_ENOUGH_TRIPS = 2


class Saturation:
    """An access is saturated once larger sizes bring no more work-items to it, and a loop once it repeats."""

    def __init__(self) -> None:
        self._best: dict[Statement | Segment, int] = {}
        self._saturated: set[Statement | Segment] = set()
        self.has_grown = False
        self.has_grid = False
        """Whether a trial with several workgroups has given results."""

    @property
    def is_saturated(self) -> bool:
        return self.has_grid and self._saturated >= self._best.keys()

    def add(self, sides: Sequence[Execution], trials: Sequence[Trial], usable: Collection[int]) -> None:
        largest = max((trials[at].size for at in usable), default=0)
        smaller = [at for at in usable if 4 * trials[at].size <= 3 * largest]
        self.has_grown = not self.has_grid
        self.has_grid |= any(prod(trials[at].grid) == max(prod(t.grid) for t in trials) for at in usable)
        for side in sides:
            with_smaller, block = side.coverage.items(smaller), prod(side.geometries[0].block)
            for access, count in side.coverage.items(usable).items():
                before = max(with_smaller[access], self._best.get(access, 0))
                self._note(access, count, is_saturated=count == block or 0 < count <= before)
            for header in {edge.target for each in side.program.order for edge in each.edges if edge.is_back}:
                trips = min(side.coverage.trips[header], _ENOUGH_TRIPS)
                self._note(header, trips, is_saturated=trips == _ENOUGH_TRIPS)

    def _note(self, place: Statement | Segment, count: int, is_saturated: bool) -> None:
        self.has_grown |= count > self._best.get(place, 0)
        self._best[place] = max(count, self._best.get(place, 0))
        if is_saturated:
            self._saturated.add(place)
