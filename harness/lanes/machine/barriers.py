"""Workgroup barriers. A wave signals and then waits, and it does not matter at which instruction."""

from typing import TYPE_CHECKING

import numpy as np

from harness.lanes.ir.formats import Array
from harness.lanes.ir.modules import Statement
from harness.lanes.machine.regions import SharedRegion

if TYPE_CHECKING:
    from harness.lanes.machine.machine import Machine

_NEVER = 1 << 30


class Barriers:
    """Each array has a row for each workgroup and a column for each of its waves."""

    def __init__(self, m: Machine) -> None:
        self.m = m
        self._exists = self._waves(m.layout.exists)
        self._live = self._exists
        self._signalled = np.zeros(self._exists.shape, np.int64)
        self._passed = self._signalled.copy()
        self._stalled = np.zeros_like(self._exists)
        self._statement: Statement | None = None
        self.stalled_lanes: Array | None = None

    def _waves(self, mask: Array) -> Array:
        """The waves with any lane in the mask."""
        layout = self.m.layout
        words = np.packbits(mask).view(f"u{layout.wave // 8}")
        found: Array = words.reshape(layout.groups, -1) != 0
        return found

    def lanes_of_waves(self, mask: Array) -> Array:
        return self._waves(mask).repeat(self.m.layout.wave)

    def signal(self) -> None:
        self._signalled += self._waves(self.m.mask)
        self._tick()

    def wait(self) -> None:
        self._stalled |= self._waves(self.m.mask)
        self._statement = self.m.statement
        self._release()

    def retire(self, alive: Array) -> None:
        self._live = self._waves(alive)
        self._stalled &= self._live
        if self.stalled_lanes is not None:
            self._release()

    def _tick(self) -> None:
        layout = self.m.layout
        self.m.clock = layout.start_time + (self._signalled + self._passed).repeat(layout.wave)

    def _release(self) -> None:
        """As on the hardware, a wave that has ended holds no other wave up."""
        m, layout = self.m, self.m.layout
        arrived = np.where(self._live, self._signalled, _NEVER).min(axis=1, keepdims=True)
        released = self._stalled & (self._passed < arrived)
        if released.any():
            self._passed += released
            self._stalled &= ~released
            needed = np.where(released, self._passed, 0).max(axis=1, keepdims=True)
            skipped = self._exists & (self._signalled < needed)
            if skipped.any():
                self._report("a barrier that some wave skips", skipped, "ends without reaching it")
            self._tick()
            slowest = 2 * np.where(self._live, self._passed, _NEVER).min(axis=1)
            earliest = layout.start_time[:: layout.wave] + slowest.repeat(layout.width // layout.wave)
            for region in m.memory.regions.values():
                if isinstance(region, SharedRegion):
                    region.ledger.settle(m, earliest)
        self.stalled_lanes = self._stalled.repeat(layout.wave) if self._stalled.any() else None

    def report_deadlock(self) -> None:
        self._report("a barrier that is never released", self._stalled, "waits for ever")

    def _report(self, what: str, waves: Array, predicate: str) -> None:
        layout = self.m.layout
        assert self._statement
        for group in np.flatnonzero(waves.any(axis=1)):
            lane = group * layout.width + waves[group].argmax() * layout.wave
            who = f"{layout.describe(lane).partition(' of ')[2]} {predicate}"
            self.m.execution.record(int(layout.trial[lane]), "barrier", what, self._statement, who)
