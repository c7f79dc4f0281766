"""The pieces of memory: each `alloca`, variable and buffer is a region with bounds of its own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness.lanes.errors import OverBudget
from harness.lanes.ir.formats import Array
from harness.lanes.ir.types import round_up
from harness.lanes.machine.layout import Layout
from harness.lanes.machine.races import Ledger
from harness.lanes.machine.values import UNWRITTEN, Value

if TYPE_CHECKING:
    from harness.lanes.machine.execution import Execution
    from harness.lanes.machine.machine import Machine

PAGE = 256
BUFFER_SPAN = 1 << 40
"""The addresses that belong to one buffer. It starts in their middle."""


class Access(NamedTuple):
    lanes: Array
    offsets: Array
    size: int
    unit: int
    """A power of two, up to 16, that divides the size and every offset."""
    span: range
    """From its lowest byte to its highest."""


class Region:
    """Bytes in rows of equal length: a row for each lane, workgroup or trial that has its own copy."""

    size: int | None
    is_constant = False
    blank = 0
    """The flaw of bytes that nothing has written."""

    def __init__(self, execution: Execution, name: str, size: int | None, rows: int) -> None:
        self.execution, self.name, self.size = execution, name, size
        self.rows, self.stride, self.allocated = rows, 0, 0
        self.data = np.zeros(0, np.uint8)
        self.flaws: Array | None = np.zeros(0, np.uint8) if self.blank else None

    def reserve(self, end: int) -> None:
        """Makes each row at least so long. Rows grow on demand, since most of LDS is never used."""
        if end > self.stride:
            stride = round_up(max(end, min(2 * self.stride, self.size or 2 * self.stride)), 16)
            self._allocate((stride - self.stride) * self.rows)
            self._grow(stride)
            self.stride = stride

    def _allocate(self, size: int) -> None:
        self.allocated += size
        self.execution.allocate(size)

    def _grow(self, stride: int) -> None:
        self.data = self._longer(self.data, stride)
        if self.flaws is not None:
            self.flaws = self._longer(self.flaws, stride, self.blank)

    def _longer(self, array: Array, length: int, fill: int = 0) -> Array:
        longer = np.full((self.rows, length), fill, array.dtype)
        longer[:, : len(array) // self.rows] = array.reshape(self.rows, len(array) // self.rows)
        return longer.reshape(-1)

    def row(self, layout: Layout) -> Array:
        raise NotImplementedError

    def units(self, layout: Layout, access: Access, unit: int) -> Array:
        """The index of each unit of the access, in `data` seen as an array of such units."""
        first = (self.row(layout)[access.lanes] * self.stride + access.offsets) >> (unit.bit_length() - 1)
        return _runs(first, access.size // unit, 1)

    def get(self, layout: Layout, access: Access) -> tuple[Array, Array | None]:
        """The bytes and their flaws, lane after lane."""
        units, kind = self.units(layout, access, access.unit), f"V{access.unit}"
        data = self.data.view(kind).take(units).view(np.uint8)
        if self.flaws is None:
            return data, None
        flaws = self.flaws.view(kind).take(units).view(np.uint8)
        return data, flaws if np.count_nonzero(flaws) else None

    def put(self, layout: Layout, access: Access, data: Array, flaws: Array | None) -> Array:
        """Returns the bytes that were there."""
        units, kind = self.units(layout, access, access.unit), f"V{access.unit}"
        before = self.data.view(kind).take(units).view(np.uint8)
        self.data.view(kind).put(units, data.view(kind))
        if flaws is not None and self.flaws is None:
            self.flaws = np.zeros_like(self.data)
        if self.flaws is not None:
            self.flaws.view(kind).put(units, np.zeros(1, kind) if flaws is None else flaws.view(kind))
        return before


def _runs(first: Array, count: int, step: int) -> Array:
    """`first`, with each element followed by `count - 1` more at this step."""
    if count == 1:
        return first
    runs = np.empty((len(first), count), np.int64)
    if count <= 8:  # NumPy is slow to broadcast over a short last axis.
        for index in range(count):
            np.add(first, index * step, out=runs[:, index])
    else:
        np.add(first[:, None], np.arange(count) * step, out=runs)
    return runs.reshape(-1)


class PrivateRegion(Region):
    """An `alloca`. While all lanes use it at the same offsets, it holds whole values, as registers do."""

    blank = UNWRITTEN

    def __init__(self, execution: Execution, name: str, size: int, layout: Layout) -> None:
        super().__init__(execution, name, size, layout.size)
        self.held: dict[int, Value] | None = {}
        self._taken = bytearray(size)

    def row(self, layout: Layout) -> Array:
        return layout.index

    def can_hold(self, offset: int, size: int, count: int) -> bool:
        """Whether each of these scalars is a value that it holds, or overlaps none."""
        if self.held is None or offset + size * count > len(self._taken):
            return False
        for at in range(offset, offset + size * count, size):
            value = self.held.get(at)
            if any(self._taken[at : at + size]) if value is None else value.bits.itemsize != size:
                return False
        return True

    def hold(self, offset: int, value: Value) -> None:
        assert self.held is not None
        size = value.bits.itemsize
        if offset not in self.held:
            self._allocate(size * self.rows)
            self._taken[offset : offset + size] = b"\1" * size
        self.held[offset] = value

    def spill(self, layout: Layout) -> None:
        held, self.held = self.held or {}, None
        for offset, value in held.items():
            size = value.bits.itemsize
            self.reserve(offset + size)
            assert self.flaws is not None
            for array, source in ((self.data, value.bits), (self.flaws, value.flaw_or_zero)):
                rows = np.ascontiguousarray(layout.wide(source)).view(np.uint8).reshape(-1, size)
                array.reshape(self.rows, -1)[:, offset : offset + size] = rows


class SharedRegion(Region):
    """Memory that several waves can reach, and so can race on."""

    is_local = False

    def __init__(self, execution: Execution, name: str, size: int | None, rows: int) -> None:
        super().__init__(execution, name, size, rows)
        self.ledger = Ledger(self)

    def _grow(self, stride: int) -> None:
        super()._grow(stride)
        ledger = self.ledger
        ledger.columns = {k: self._longer(v, stride // ledger.cell) for k, v in ledger.columns.items()}

    def row(self, layout: Layout) -> Array:
        return layout.trial

    def meet(self, m: Machine, element: Callable[[], str]) -> None:
        """Called before each access, with a way to learn the type that the instruction works on."""


class LocalRegion(SharedRegion):
    """A variable in LDS."""

    is_local, blank = True, UNWRITTEN

    def row(self, layout: Layout) -> Array:
        return layout.group


class GlobalRegion(SharedRegion):
    """Memory that outlives the launch, and so holds its results."""

    def pages(self) -> Array:
        """The number of each page that exists. Each trial has a span of addresses, and pages count on."""
        raise NotImplementedError

    def page_starts(self, pages: Array) -> Array:
        """Where each of these pages starts in `data`."""
        raise NotImplementedError


class GivenRegion(GlobalRegion):
    """A declared array or a global variable."""

    def __init__(self, execution: Execution, name: str, initial: Array, is_constant: bool) -> None:
        super().__init__(execution, name, len(initial), len(execution.geometries))
        self.is_constant = is_constant
        self.reserve(round_up(max(len(initial), 1), PAGE))
        self.data.reshape(self.rows, -1)[:, : len(initial)] = initial

    def pages(self) -> Array:
        trials, pages = np.mgrid[: self.rows, : self.stride // PAGE]
        return (trials * BUFFER_SPAN + BUFFER_SPAN // 2).reshape(-1) // PAGE + pages.reshape(-1)

    def page_starts(self, pages: Array) -> Array:
        trials, offsets = np.divmod(pages * PAGE, BUFFER_SPAN)
        starts: Array = trials * self.stride + offsets - BUFFER_SPAN // 2
        return starts


class VariableRegion(GivenRegion):
    """A global variable. It remembers which bytes were read, since its initial value may have changed."""

    def __init__(self, execution: Execution, name: str, initial: Array, is_constant: bool) -> None:
        super().__init__(execution, name, initial, is_constant)
        self._was_read = np.zeros(len(self.data), bool)

    def get(self, layout: Layout, access: Access) -> tuple[Array, Array | None]:
        self._was_read[self.units(layout, access, 1)] = True
        return super().get(layout, access)

    def read_in(self, trials: list[int]) -> Array:
        return np.asarray(self._was_read.reshape(self.rows, -1)[trials, : self.size].any(axis=0))


class GeneratedRegion(GlobalRegion):
    """A buffer without bounds, filled with a repeating pattern. Only the pages that are written exist."""

    MOST_PAGES = 1 << 15

    def __init__(
        self,
        execution: Execution,
        name: str,
        pattern: Callable[[Callable[[], str]], Array],
        period: int,
        shift: int,
    ) -> None:
        """`pattern` gives a row for each trial, which is a page longer than the period."""
        super().__init__(execution, name, None, 1)
        self._make_pattern, self._period, self._shift = pattern, period, shift
        self._pattern: Array | None = None
        self._pages = self._slots = np.zeros(0, np.int64)
        self.after_writes_to: set[int] = set()
        """The addresses of the buffers that had been written before some access to this one."""

    def meet(self, m: Machine, element: Callable[[], str]) -> None:
        self.after_writes_to.update(
            address for address, each in self.execution.regions.items() if each.ledger.is_written
        )
        if self._pattern is None:
            self._pattern = self._make_pattern(element)

    def _initial(self, trials: Array, offsets: Array, size: int, unit: int) -> Array:
        if self._pattern is None:
            self._pattern = self._make_pattern(lambda: "i8")
        offsets = offsets + self._shift
        offsets -= offsets // self._period * self._period  # NumPy divides much faster than it takes `%`.
        first = (trials * self._pattern.shape[1] + offsets) >> (unit.bit_length() - 1)
        units = self._pattern.reshape(-1).view(f"V{unit}")
        return units.take(_runs(first, size // unit, 1)).view(np.uint8)

    def get(self, layout: Layout, access: Access) -> tuple[Array, Array | None]:
        if len(self._pages) or access.size > PAGE:
            return super().get(layout, access)
        return self._initial(layout.trial[access.lanes], access.offsets, access.size, access.unit), None

    def units(self, layout: Layout, access: Access, unit: int) -> Array:
        first = layout.trial[access.lanes] * BUFFER_SPAN + (access.offsets + BUFFER_SPAN // 2)
        places = _runs(first, access.size // unit, unit)
        return (self.page_starts(places // PAGE) + (places & (PAGE - 1))) >> (unit.bit_length() - 1)

    def pages(self) -> Array:
        return self._pages

    def page_starts(self, pages: Array) -> Array:
        """Makes those that are missing."""
        at = np.searchsorted(self._pages, pages)
        missing = pages[self._pages.take(at, mode="clip") != pages] if len(self._pages) else pages
        if len(missing):
            self._add(np.unique(missing))
            at = np.searchsorted(self._pages, pages)
        starts: Array = self._slots[at]
        return starts

    def _add(self, pages: Array) -> None:
        used = len(self._pages)
        if used + len(pages) > self.MOST_PAGES:
            raise OverBudget(f"the kernel touches over {self.MOST_PAGES * PAGE >> 20} MiB of {self.name}")
        self.execution.spend(50 + used // 32 + len(pages))
        self.reserve((used + len(pages)) * PAGE)
        trials, offsets = np.divmod(pages * PAGE, BUFFER_SPAN)
        initial = self._initial(trials, offsets - BUFFER_SPAN // 2, PAGE, 16)
        self.data[used * PAGE : (used + len(pages)) * PAGE] = initial
        at = np.searchsorted(self._pages, pages)
        self._pages = np.insert(self._pages, at, pages)
        self._slots = np.insert(self._slots, at, (used + np.arange(len(pages))) * PAGE)
