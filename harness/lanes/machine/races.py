"""Finds accesses to one place, by different waves, that no barrier puts in order.

Each wave has a clock, which ticks when it signals a barrier and again when its wait ends. Each cell of
memory remembers its last write. A write is checked against that at once. A read is only noted, and is
checked at the next barrier, when the writes that could race with it are known. Most intervals between
barriers have no write, so most reads are never checked.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness.lanes.ir.formats import Array
from harness.lanes.ir.modules import Statement
from harness.lanes.machine.layout import MOST_ITEMS, Layout, describe_item

if TYPE_CHECKING:
    from harness.lanes.machine.machine import Machine
    from harness.lanes.machine.regions import Access, SharedRegion

_ATOMIC = 1 << 32
"""Stands in a cell's set of waves, above the bit of the last possible wave."""
_MOST_NOTED = 1 << 20


def precedes(earlier: Array, later: Array) -> Array:
    """Whether a barrier that was signalled after one time was passed before the other, in one workgroup."""
    return (earlier + 1) >> 1 < later >> 1


class _Noted(NamedTuple):
    access: Access
    layout: Layout
    clock: Array
    statement: Statement


class Ledger:
    """The last write to each cell of a region. Cells are as large as every access so far allows."""

    def __init__(self, region: SharedRegion) -> None:
        self.region, self.cell = region, 16
        self.columns: dict[str, Array] = {
            "time": np.zeros(0, np.int64),
            "waves": np.zeros(0, np.int64),  # A bit for each wave that wrote the present value.
            "writer": np.zeros(0, np.int64),  # As `Layout.identity`.
            "element": np.zeros(0, np.uint8),  # The type written, as an index into `Execution.elements`.
        }
        self.is_written = False
        self._writes: list[_Noted] = []  # Those that no barrier has yet put in order with all that follows.
        self._recent: list[_Noted] = []
        self._earlier: list[_Noted] = []
        self._noted = 0

    def _cells(self, access: Access, layout: Layout) -> tuple[Array, Array]:
        """The cells that an access touches, and the lane that touches each."""
        if access.unit < self.cell:
            self.columns = {k: v.repeat(self.cell // access.unit) for k, v in self.columns.items()}
            self.cell = access.unit
        cells = self.region.units(layout, access, self.cell)
        return cells, access.lanes if access.size == self.cell else access.lanes.repeat(
            access.size // self.cell
        )

    def write(self, m: Machine, access: Access, before: Array, rows: Array, element: int | None) -> None:
        """Records a write that has just changed `before` into `rows`. An atomic one has no `before`."""
        cells, lanes = self._cells(access, m.layout)
        time, waves, writer = self.columns["time"], self.columns["waves"], self.columns["writer"]
        now, own, identity = m.clock[lanes], m.layout.wave_bit[lanes], m.layout.identity[lanes]
        is_atomic = not len(before)
        marks = own | _ATOMIC if is_atomic else own

        if self._may_race(access):
            then, others = time[cells], waves[cells]
            foreign = (then ^ now) >> 32 != 0
            unordered = (others != 0) & (foreign | ~precedes(then, now))
            clash = unordered & (foreign | (others & ~_ATOMIC != own))
            if clash.any():
                harmless = others & _ATOMIC != 0 if is_atomic else ~self._differ(before, rows)
                self._report(m, m.layout, m.statement, "writes", access, clash & ~harmless, cells, lanes, now)
                marks = np.where(clash & ~foreign, marks | others, marks)
                if not is_atomic:
                    m.execution.overlapping.update(m.layout.trial[lanes[clash & foreign]].tolist())

        time[cells], waves[cells], writer[cells] = now, marks, identity
        if element is not None:
            self.columns["element"][cells] = element
        lost = writer[cells] != identity
        if lost.any():  # Several lanes wrote one cell, which is harmless if they agree.
            np.bitwise_or.at(waves, cells[lost], marks[lost])
            if not is_atomic:
                kept = self.region.data.view(f"V{self.cell}").take(cells).view(np.uint8)
                self._report(
                    m, m.layout, m.statement, "writes", access, self._differ(kept, rows), cells, lanes
                )
                m.execution.overlapping.update(m.layout.trial[lanes[time[cells] >> 32 != now >> 32]].tolist())

        self.is_written = True
        if self._writes and (last := self._writes[-1]) and self._joins(last, m, access):
            span = range(
                min(last.access.span.start, access.span.start), max(last.access.span.stop, access.span.stop)
            )
            access = self._writes.pop().access._replace(span=span)
        self._writes.append(
            _Noted(access._replace(offsets=access.offsets[:0].copy()), m.layout, m.clock, m.statement)
        )

    def _joins(self, last: _Noted, m: Machine, access: Access) -> bool:
        """Whether two writes can be noted as one, which keeps the list short."""
        return not self.region.is_local or (last.clock is m.clock and last.access.lanes is access.lanes)

    def _differ(self, one: Array, other: Array) -> Array:
        """Whether each cell's bytes differ."""
        kind = f"u{min(self.cell, 8)}"
        unequal: Array = one.reshape(-1).view(kind) != other.reshape(-1).view(kind)
        return unequal[::2] | unequal[1::2] if self.cell == 16 else unequal

    def _may_race(self, access: Access) -> bool:
        span = access.span
        if len(self._writes) > 32:  # Looking through them would take longer than the check.
            return True
        return any(
            span.start < each.access.span.stop and each.access.span.start < span.stop for each in self._writes
        )

    def read(self, m: Machine, access: Access) -> None:
        self._recent.append(_Noted(access, m.layout, m.clock, m.statement))
        self._noted += len(access.lanes) + 64
        if (
            self._noted > _MOST_NOTED
        ):  # Forgetting can miss a race with a much later write, but bounds memory.
            self.finish(m)

    def settle(self, m: Machine, slowest: Array) -> None:
        """Checks the noted reads at a barrier. `slowest` is the earliest clock in each wave's workgroup."""
        known: dict[tuple[int, int], bool] = {}  # A segment's accesses share their lanes and clock.

        def all_precede(clock: Array, lanes: Array) -> bool:
            wave = m.layout.wave  # A wave's lanes share a clock, and usually every wave has passed.
            by_wave = precedes(clock[::wave], slowest)
            return bool(by_wave.all() or by_wave[lanes // wave].all())

        def is_over(noted: _Noted) -> bool:
            lanes = noted.access.lanes
            key = id(lanes), id(noted.clock)
            if key not in known:
                known[key] = noted.layout is not m.layout or all_precede(noted.clock, lanes)
            return known[key]

        reads, self._recent = self._recent, []
        for read in reads:
            if self._may_race(read.access):
                self._check(m, read)
            if not is_over(read):
                self._recent.append(read)
            elif self.region.is_local:
                self._noted -= len(read.access.lanes) + 64
            else:
                self._earlier.append(read)  # Another workgroup may yet write there.
        if self.region.is_local:
            self._writes = [each for each in self._writes if not is_over(each)]

    def finish(self, m: Machine) -> None:
        for read in self._earlier + self._recent:
            if self._may_race(read.access):
                self._check(m, read)
        self._earlier, self._recent, self._noted = [], [], 0

    def _check(self, m: Machine, read: _Noted) -> None:
        m.execution.spend(20 + len(read.access.lanes) * read.access.size // (64 * self.cell))
        cells, lanes = self._cells(read.access, read.layout)
        then, writers = self.columns["time"][cells], self.columns["waves"][cells]
        now, own = read.clock[lanes], read.layout.wave_bit[lanes]
        is_other = np.where(writers < _ATOMIC, writers & own == 0, writers != own | _ATOMIC)
        unordered = is_other & ~precedes(then, now) & ~precedes(now, then)
        clash = (writers != 0) & (((then ^ now) >> 32 != 0) | unordered)
        self._report(m, read.layout, read.statement, "reads", read.access, clash, cells, lanes, now)

    def _report(
        self,
        m: Machine,
        layout: Layout,
        statement: Statement,
        verb: str,
        access: Access,
        clash: Array,
        cells: Array,
        lanes: Array,
        now: Array | None = None,
    ) -> None:
        if now is not None and {"polls", "acquires"} <= m.program.traits:  # Atomics may order workgroups.
            clash = clash & ((self.columns["time"][cells] ^ now) >> 32 == 0)
        if not clash.any():
            return
        found = np.flatnonzero(clash)
        each = access.size // self.cell
        for at in found[np.unique(layout.trial[lanes[found]], return_index=True)[1]]:
            offset = access.offsets[at // each] + at % each * self.cell
            other = describe_item(*divmod(int(self.columns["writer"][cells[at]]), MOST_ITEMS), layout.wave)
            who = f"{layout.describe(lanes[at])} {verb} it, and {other} writes it"
            what = f"a race on byte {offset:,} of {self.region.name}"
            m.execution.record(int(layout.trial[lanes[at]]), "race", what, statement, who)
