"""Loads, stores and atomics: from each lane's address to a region, with the checks on the way.

There is one space of addresses. Allocations lie below 2³², so that 32-bit pointers reach them and a
cast between address spaces changes no bits. Buffers lie far above.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from harness.lanes.ir.formats import Array, Width, width
from harness.lanes.machine.regions import (
    BUFFER_SPAN,
    Access,
    LocalRegion,
    PrivateRegion,
    Region,
    SharedRegion,
)
from harness.lanes.machine.values import UNWRITTEN, Value, choose, undefined

if TYPE_CHECKING:
    from harness.lanes.machine.machine import Machine

ALLOCATION_SPAN = 1 << 19
MOST_ALLOCATIONS = 4000
MOST_BUFFERS = 250

Element = Callable[[], str]
"""Gives the type that an instruction's data really has, such as `f16` for two halves in an `i32`."""


def buffer_address(number: int) -> int:
    return (number + 1) * BUFFER_SPAN + BUFFER_SPAN // 2


def _base(address: int) -> int:
    if address < 1 << 32:
        return address & -ALLOCATION_SPAN
    return (address & -BUFFER_SPAN) + BUFFER_SPAN // 2


class Memory:
    def __init__(self, m: Machine) -> None:
        self.m = m
        self.regions: dict[int, Region] = dict(m.execution.regions)

    def region(self, base: int) -> Region | None:
        if base not in self.regions and (allocation := self.m.program.allocations.get(base)):
            execution, layout = self.m.execution, self.m.layout
            if allocation.scope == "lane":
                self.regions[base] = PrivateRegion(execution, allocation.name, allocation.size, layout)
            else:
                self.regions[base] = LocalRegion(execution, allocation.name, allocation.size, layout.groups)
        return self.regions.get(base)

    def load(
        self,
        address: Value,
        of: Width,
        count: int,
        element: Element,
        align: int = 1,
        where: Array | None = None,
        is_atomic: bool = False,
    ) -> list[Value]:
        """`count` scalars for each active lane, or those of them in `where`. The rest read zero."""
        m, size = self.m, of.bits // 8
        if where is None and (held := self._holder(address, size, count, align)):
            return self._load_held(*held, of, count)
        data = flaws = None
        for region, access in self._accesses(address, size * count, align, where, "read"):
            if isinstance(region, SharedRegion):
                region.meet(m, element)
                if not (is_atomic or region.is_constant):
                    region.ledger.read(m, access)
            read, flawed = region.get(m.layout, access)
            data = self._into_lanes(data, read, access.lanes, of, count)
            if flawed is not None:
                flaws = self._into_lanes(flaws, self._blamed(flawed, region), access.lanes, of, count)
        if data is None:
            return [Value(of.of(0))] * count
        if flaws is None:
            return [Value(bits) for bits in data]
        return [Value(bits, flaw if flaw.any() else None) for bits, flaw in zip(data, flaws, strict=True)]

    def _into_lanes(self, found: Array | None, read: Array, lanes: Array, of: Width, count: int) -> Array:
        """A row for each scalar and a column for each lane."""
        size = self.m.layout.size
        if len(lanes) < size:
            whole = np.zeros(size, f"V{len(read) // len(lanes)}")
            whole.put(lanes, read.view(whole.dtype))
            read = whole
        rows = np.ascontiguousarray(read.view(of.dtype).reshape(size, count).T)
        return rows if found is None else found | rows

    def _blamed(self, flaws: Array, region: Region) -> Array:
        """Names this load as the reason for the bytes that nothing has written."""
        flaws = np.ascontiguousarray(flaws).view(np.uint8)
        unwritten = flaws == UNWRITTEN
        if not unwritten.any():
            return flaws
        reason = self.m.reason("uninitialized", f"a read of {region.name} that nothing wrote")
        return np.where(unwritten, np.uint8(reason), flaws)

    def store(
        self,
        address: Value,
        values: Sequence[Value],
        element: Element,
        align: int = 1,
        where: Array | None = None,
    ) -> None:
        m, size = self.m, values[0].bits.itemsize
        if where is None and (held := self._holder(address, size, len(values), align)):
            self._store_held(*held, values)
            return
        is_flawed = any(value.flaw is not None for value in values)
        for region, access in self._accesses(address, size * len(values), align, where, "write"):
            data = self._from_lanes([value.bits for value in values], access.lanes)
            flaws = self._from_lanes([v.flaw_or_zero for v in values], access.lanes) if is_flawed else None
            if isinstance(region, SharedRegion):
                region.meet(m, element)
            before = region.put(m.layout, access, data, flaws)
            if isinstance(region, SharedRegion):
                region.ledger.write(m, access, before, data, self._code(region, element))

    def _code(self, region: SharedRegion, element: Element) -> int | None:
        return None if region.is_local else self.m.execution.element_code(element())

    def _from_lanes(self, arrays: list[Array], lanes: Array) -> Array:
        rows = np.empty((self.m.layout.size, len(arrays)), arrays[0].dtype)
        for index, array in enumerate(arrays):
            rows[:, index] = array
        return (rows if len(lanes) == len(rows) else rows.take(lanes, axis=0)).reshape(-1).view(np.uint8)

    def update(
        self,
        address: Value,
        operands: Sequence[Value],
        combine: Callable[..., Array],
        element: Element,
        where: Array | None = None,
    ) -> Value:
        """An atomic read, `combine(old, *operands)` and write. Lanes that share an address take turns."""
        m, dtype = self.m, operands[0].bits.dtype
        for operand in operands:
            m.require(operand, "an atomic operation", where)
        given = [m.layout.wide(operand.bits) for operand in operands]
        result, flaw = np.zeros(m.layout.size, dtype), np.zeros(m.layout.size, dtype)
        for region, access in self._accesses(address, dtype.itemsize, dtype.itemsize, where, "write"):
            if access.unit < dtype.itemsize:
                continue  # The misalignment has been reported.
            if isinstance(region, SharedRegion):
                region.meet(m, element)
            cells = region.units(m.layout, access, dtype.itemsize)
            data = region.data.view(dtype)
            if region.flaws is not None:
                flaws = region.flaws.view(dtype)
                flaws[cells] = flaw[access.lanes] = self._blamed(flaws[cells], region).view(dtype)
            for turn in _turns(cells, backwards=m.execution.is_shaken):
                m.execution.spend(10)
                lanes, at = access.lanes[turn], cells[turn]
                result[lanes] = old = data[at]
                data[at] = combine(old, *(each[lanes] for each in given))
            if isinstance(region, SharedRegion):
                nothing = np.zeros(0, np.uint8)
                region.ledger.write(m, access, nothing, nothing, self._code(region, element))
        return Value(result, flaw if flaw.any() else None)

    def _holder(self, address: Value, size: int, count: int, align: int) -> tuple[PrivateRegion, int] | None:
        """The `alloca` and offset, if all active lanes have one address there and it holds whole values."""
        bits = address.bits
        at = int(bits[0 if len(bits) == 1 else self.m.lanes[0]])
        if at >= 1 << 32 or address.flaw is not None or at % align:
            return None
        region, offset = self.region(at & -ALLOCATION_SPAN), at % ALLOCATION_SPAN
        if not isinstance(region, PrivateRegion) or not region.can_hold(offset, size, count):
            return None
        return (region, offset) if len(bits) == 1 or (bits[self.m.lanes] == at).all() else None

    def _load_held(self, region: PrivateRegion, offset: int, of: Width, count: int) -> list[Value]:
        assert region.held is not None
        found = []
        for at in range(offset, offset + count * of.bits // 8, of.bits // 8):
            value = region.held.get(at) or undefined(of, UNWRITTEN)
            if value.flaw is not None:
                matters = np.logical_and(value.flaw, self.m.mask).any()
                value = Value(
                    value.bits, self._blamed(value.flaw, region).view(of.dtype) if matters else None
                )
            found.append(value)
        return found

    def _store_held(self, region: PrivateRegion, offset: int, values: Sequence[Value]) -> None:
        assert region.held is not None
        m, size = self.m, values[0].bits.itemsize
        for index, value in enumerate(values):
            at = offset + index * size
            if m.waiting:  # Other lanes will run later, and must find what they left here.
                if old := region.held.get(at):
                    value = choose(m.mask, value, old)
                else:
                    value = Value(
                        value.bits, choose(m.mask, value, undefined(width(8 * size), UNWRITTEN)).flaw
                    )
            region.hold(at, value)

    def _accesses(
        self, address: Value, size: int, align: int, where: Array | None, verb: str
    ) -> Iterator[tuple[Region, Access]]:
        """Splits the lanes by region. Those that are out of bounds are reported, and left out."""
        m = self.m
        m.require(address, "an address", where)
        mask = m.mask if where is None or where.all() else m.mask & where
        lanes = m.lanes if mask is m.mask else np.flatnonzero(mask)
        addresses = m.layout.wide(address.bits)
        addresses = (addresses if len(lanes) == len(addresses) else addresses[lanes]).astype(np.int64)
        m.execution.coverage.touch(m, mask, is_buffer=not len(lanes) or addresses[0] >= 1 << 32)
        while len(lanes):
            low, high = int(addresses.min()), int(addresses.max())
            base = _base(low)
            region = self.region(base)
            if region is None:
                bases = np.array([*self.regions, *m.program.allocations], np.int64)
                theirs = np.where(
                    addresses < 1 << 32, addresses & -ALLOCATION_SPAN, addresses | BUFFER_SPAN - 1
                )
                here = ~np.isin(theirs, np.where(bases < 1 << 32, bases, bases | BUFFER_SPAN - 1))
                m.report("bounds", f"a {verb} out of bounds of every buffer and variable", lanes[here])
            elif _base(high) == base:
                yield from self._checked(
                    region, lanes, addresses - base, low - base, high - base, size, align, verb
                )
                return
            else:
                here = addresses < base + (ALLOCATION_SPAN if base < 1 << 32 else BUFFER_SPAN // 2)
                m.execution.spend(50)
                offsets = addresses[here] - base
                yield from self._checked(
                    region, lanes[here], offsets, low - base, int(offsets.max()), size, align, verb
                )
            lanes, addresses = lanes[~here], addresses[~here]

    def _checked(
        self,
        region: Region,
        lanes: Array,
        offsets: Array,
        low: int,
        high: int,
        size: int,
        align: int,
        verb: str,
    ) -> Iterator[tuple[Region, Access]]:
        m = self.m
        if verb == "write" and region.is_constant:
            m.report("promise", f"a write to {region.name}, which is read-only", lanes)
        if region.size is not None:
            if low < 0 or high + size > region.size:
                outside = (offsets < 0) | (offsets + size > region.size)
                what = f"a {verb} out of bounds, at byte {offsets[outside][0]:,} of {region.name}"
                m.report("bounds", f"{what}, which has {region.size:,}", lanes[outside])
                lanes, offsets = lanes[~outside], offsets[~outside]
                if not len(lanes):
                    return
                high = int(offsets.max())
            if isinstance(region, PrivateRegion):
                region.spill(m.layout)
            region.reserve(high + size)
        low_bits = int(np.bitwise_or.reduce(offsets))
        if low_bits & (align - 1):
            what = f"a {verb} in {region.name} that is misaligned against its `align {align}`"
            m.report("alignment", what, lanes[offsets & (align - 1) != 0])
        low_bits |= size | 16
        yield region, Access(lanes, offsets, size, low_bits & -low_bits, range(low, high + size))


def _turns(cells: Array, backwards: bool) -> list[Array]:
    """Indices into `cells`, in groups: each cell's first user, then its second, and so on."""
    order = np.argsort(cells, kind="stable")
    if backwards:
        order = order[::-1]
    in_order, index = cells[order], np.arange(len(cells))
    is_first = np.concatenate(([True], in_order[1:] != in_order[:-1]))
    turn = index - np.maximum.accumulate(np.where(is_first, index, 0))
    return np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])
