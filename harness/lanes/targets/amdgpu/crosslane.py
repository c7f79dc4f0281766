"""Intrinsics in which a lane reads other lanes of its wave."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.lanes.instructions import floats, integers
from harness.lanes.instructions.site import Registers, Rule, Site
from harness.lanes.ir.formats import Array, width
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.values import Value, choose

Source = Callable[..., Array]
"""From each lane's number and any further operands, the lane to read. A negative one is none."""

NONE = -1


def _fetch(m: Machine, value: Value, source: Array, missing: Value, reads_inactive: bool = False) -> Value:
    """Each lane reads its source lane, or gets `missing` if that is none or is inactive."""
    layout = m.layout
    lanes = layout.wave_start + (source & (layout.wave - 1))
    found = value.moved(lambda array: array if len(array) == 1 else array.take(lanes))
    is_there = (layout.exists if reads_inactive else m.mask).take(lanes) & (source >= 0)
    return found if (is_there | ~m.mask).all() else choose(is_there, found, missing)


def _move(
    site: Site,
    value: Registers,
    source: Source,
    inputs: Sequence[int],
    missing: Registers,
    inactive: bool = False,
) -> Registers:
    def action(m: Machine, value: Value, missing: Value, *rest: Value) -> Sequence[Value]:
        lanes = source(m.layout.lane, *(each.bits.astype(np.int64) for each in rest))
        found = _fetch(m, value, lanes, missing, inactive)
        if any(each.flaw is not None for each in rest):
            return (m.derived(found.bits, width(8 * found.bits.itemsize), [found, *rest]),)
        return (found,)

    result = site.each(action, [value, missing, *([each] for each in inputs)], cost=25)
    for old, new in zip(value, result, strict=True):
        site.builder.hints.link([old], [new], 64)
    return result


def _constants(site: Site, number: int | None) -> Registers:
    return [site.builder.constant(scalar.width, number) for scalar in site.type.scalars]


def _dpp_source(site: Site, control: int) -> Source:
    n, last = control & 15, site.builder.processor.wave - 1
    if control <= 0xFF:
        return lambda lane: lane & ~3 | control >> 2 * (lane & 3) & 3  # quad_perm
    by_row: dict[int, Source] = {
        0x100: lambda lane: np.where((lane & 15) + n < 16, lane + n, NONE),  # row_shl
        0x110: lambda lane: np.where(lane & 15 >= n, lane - n, NONE),  # row_shr
        0x120: lambda lane: lane & ~15 | lane - n & 15,  # row_ror
        0x150: lambda lane: lane & ~15 | n,  # row_share, or row_newbcast
        0x160: lambda lane: lane ^ n,  # row_xmask
    }
    single: dict[int, Source] = {
        0x130: lambda lane: np.where(lane < last, lane + 1, NONE),  # wave_shl
        0x134: lambda lane: lane + 1 & last,  # wave_rol
        0x138: lambda lane: lane - 1,  # wave_shr
        0x13C: lambda lane: lane - 1 & last,  # wave_ror
        0x140: lambda lane: lane ^ 15,  # row_mirror
        0x141: lambda lane: lane ^ 7,  # row_half_mirror
        0x142: lambda lane: (lane & ~15) - 1,  # row_bcast15
        0x143: lambda lane: np.where(lane >= 32, 31, NONE),  # row_bcast31
    }
    if source := single.get(control) or by_row.get(control - n):
        return source
    raise site.unsupported(f"with the control {control:#x}")


def _dpp(site: Site) -> Registers:
    """`update.dpp` has the value for lanes that are not written first, and `mov.dpp` has none."""
    has_old = len(site.operands) == 6
    old, value = site.operands[0] if has_old else _constants(site, None), site.operands[has_old]
    control, rows, banks, bound = (site.immediate(index) for index in range(1 + has_old, 5 + has_old))
    moved = _move(site, value, _dpp_source(site, control), (), _constants(site, 0) if bound else old)
    if rows == banks == 15:
        return moved

    def action(m: Machine, new: Value, old: Value) -> Sequence[Value]:
        return (choose(rows >> (m.layout.lane >> 4) & banks >> (m.layout.lane >> 2 & 3) & 1 != 0, new, old),)

    return site.each(action, [moved, old], cost=20)


def _swizzle(site: Site) -> Registers:
    pattern = site.immediate(1)
    if pattern >= 0xC000:
        raise site.unsupported("with a pattern that rotates, or is for an FFT,")

    def source(lane: Array) -> Array:
        if pattern & 0x8000:
            return lane & ~3 | (pattern & 0xFF) >> 2 * (lane & 3) & 3
        return lane & 32 | ((lane & pattern & 31 | pattern >> 5 & 31) ^ pattern >> 10 & 31)

    return _move(site, site.operands[0], source, (), _constants(site, 0))


def _backward_permute(site: Site) -> Registers:
    # With 64 lanes, RDNA permutes each half of the wave by itself.
    half = 32 if site.builder.processor.name[:5] in ("gfx10", "gfx11") else 0
    source = lambda lane, address: lane & half | address >> 2 & 63 & ~half  # noqa: E731
    return _move(site, site.operands[1], source, site.operands[0], _constants(site, 0))


def _forward_permute(site: Site) -> Registers:
    def action(m: Machine, address: Value, value: Value) -> Sequence[Value]:
        m.require(address, "a lane's number")
        layout, source = m.layout, np.full(m.layout.size, NONE)
        targets = layout.wave_start + (address.bits >> 2 & layout.wave - 1)
        source[targets[m.lanes]] = layout.lane[m.lanes]  # The highest lane wins.
        return (_fetch(m, value, source, Value(width(32).of(0))),)

    return site.each(action, cost=40)


def _permute_rows(other_row: int) -> Rule:
    """`permlane16` and `permlanex16`. The `var` forms have one selector in each lane, not 16 in all."""

    def source(lane: Array, low: Array, high: Array | None = None) -> Array:
        chosen = low if high is None else np.where(lane & 8, high, low) >> 4 * (lane & 7)
        return (lane & ~15) ^ other_row | chosen & 15

    def rule(site: Site) -> Registers:
        old, value, *selectors = site.operands[:-2]
        inactive, bound = site.immediate(-2), site.immediate(-1)
        missing = _constants(site, 0) if bound else old
        return _move(site, value, source, [each[0] for each in selectors], missing, bool(inactive))

    return rule


def _swap(distance: int) -> Rule:
    """Swaps the first operand's upper rows with the second operand's lower rows."""

    def action(m: Machine, first: Value, second: Value) -> Sequence[Value]:
        is_upper, partner = m.layout.lane & distance != 0, m.layout.lane ^ distance
        return (
            choose(is_upper, _fetch(m, second, partner, first), first),
            choose(is_upper, second, _fetch(m, first, partner, second)),
        )

    def rule(site: Site) -> Registers:
        inputs = site.operands[0] + site.operands[1]
        result = site.emit(action, inputs, 2, 60)
        site.builder.hints.link(inputs, result, 64)
        return result

    return rule


def _first_lane(site: Site) -> Registers:
    def action(m: Machine, value: Value) -> Sequence[Value]:
        wave = m.layout.wave
        first = m.mask.reshape(-1, wave).argmax(axis=1) + m.layout.index[::wave]
        return (value.moved(lambda array: array if len(array) == 1 else array[first].repeat(wave)),)

    return site.each(action, cost=10)


def _read_lane(site: Site) -> Registers:
    return _move(site, site.operands[0], lambda _, lane: lane, site.operands[1], _constants(site, None), True)


def _write_lane(site: Site) -> Registers:
    def action(m: Machine, value: Value, lane: Value, old: Value) -> Sequence[Value]:
        m.require(lane, "a lane's number")
        return (choose(m.layout.lane == lane.bits & m.layout.wave - 1, value, old),)

    return site.each(action, cost=10)


def _bits(votes: Array) -> Array:
    return np.packbits(votes, axis=1, bitorder="little").view(f"u{votes.shape[1] // 8}")[:, 0]


def ballot(site: Site, predicate: Registers | None = None) -> Registers:
    return site.across(lambda active, votes: _bits(active & (votes != 0)), predicate or site.operands[0])


_INTEGER_PREDICATES = dict(enumerate("eq ne ugt uge ult ule sgt sge slt sle".split(), 32))
_FLOAT_PREDICATES = dict(
    enumerate("false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split())
)


def _ballot_of_comparison(site: Site) -> Registers:
    type_, bit, code = site.types[0], width(1), site.immediate(2)

    def compare(a: Array, b: Array) -> Array:
        if type_.kind == "float":
            return bit.wrap(
                floats.PREDICATES[_FLOAT_PREDICATES[code]](type_.format.read(a), type_.format.read(b))
            )
        return bit.wrap(integers.PREDICATES[_INTEGER_PREDICATES[code]](type_.width, a, b))

    return ballot(site, site.map(compare, site.operands[:2], bit))


def _with_lane(site: Site, function: Callable[..., Array]) -> Registers:
    lane = site.from_layout(lambda layout: layout.lane, width(64))
    return site.map(lambda *arrays: site.type.width.wrap(function(*arrays)), [lane, *site.operands], cost=10)


def _count_below(first: int) -> Rule:
    """`mbcnt`: adds how many of a mask's bits belong to lower lanes."""

    def function(lane: Array, mask: Array, base: Array) -> Array:
        return base + np.bitwise_count((np.uint64(1) << lane) - 1 >> first & mask)

    return partial(_with_lane, function=function)


def _reduce(name: str) -> Rule:
    def rule(site: Site) -> Registers:
        w = site.type.width
        operation = integers.OPERATIONS.get(name) or integers.OPERATIONS[f"llvm.{name}"]
        neutral = w.of({"umin": w.ones, "and": w.ones, "smin": w.sign - 1, "smax": w.sign}.get(name, 0))

        def function(active: Array, values: Array) -> Array:
            values = np.where(active, values, neutral)
            while values.shape[1] > 1:
                values = w.wrap(operation(w, values[:, ::2].copy(), values[:, 1::2].copy()))
            return values[:, 0]

        if site.type.kind != "integer":
            raise site.unsupported(f"on {site.type.name}")
        return site.across(function, site.operands[0])

    return rule


def _vote(function: Callable[[Array, Array], Any]) -> Rule:
    return lambda site: site.across(lambda active, votes: function(active, votes != 0), site.operands[0])


_REDUCTIONS = {"min": "smin", "max": "smax"} | {name: name for name in "add and or xor umin umax".split()}

RULES: dict[str, Rule] = {
    "llvm.amdgcn.ballot": ballot,
    "llvm.amdgcn.icmp": _ballot_of_comparison,
    "llvm.amdgcn.fcmp": _ballot_of_comparison,
    "llvm.amdgcn.inverse.ballot": partial(_with_lane, function=lambda lane, mask: mask >> lane),
    "llvm.amdgcn.mbcnt.lo": _count_below(0),
    "llvm.amdgcn.mbcnt.hi": _count_below(32),
    "llvm.amdgcn.readfirstlane": _first_lane,
    "llvm.amdgcn.readlane": _read_lane,
    "llvm.amdgcn.writelane": _write_lane,
    "llvm.amdgcn.update.dpp": _dpp,
    "llvm.amdgcn.mov.dpp": _dpp,
    "llvm.amdgcn.mov.dpp8": lambda site: _move(
        site,
        site.operands[0],
        lambda lane, by: lane & ~7 | by >> 3 * (lane & 7) & 7,
        site.operands[1],
        _constants(site, 0),
    ),
    "llvm.amdgcn.ds.swizzle": _swizzle,
    "llvm.amdgcn.ds.bpermute": _backward_permute,
    "llvm.amdgcn.ds.permute": _forward_permute,
    **dict.fromkeys(("llvm.amdgcn.permlane16", "llvm.amdgcn.permlane16.var"), _permute_rows(0)),
    **dict.fromkeys(("llvm.amdgcn.permlanex16", "llvm.amdgcn.permlanex16.var"), _permute_rows(16)),
    "llvm.amdgcn.permlane64": lambda site: _move(
        site, site.operands[0], partial(operator.xor, 32), (), _constants(site, None), True
    ),
    "llvm.amdgcn.permlane16.swap": _swap(16),
    "llvm.amdgcn.permlane32.swap": _swap(32),
    **{f"llvm.amdgcn.wave.reduce.{name}": _reduce(operation) for name, operation in _REDUCTIONS.items()},
    **{f"__ockl_wfred_{name}_i32": _reduce(_REDUCTIONS[name]) for name in "add and or xor min max".split()},
    **{f"__ockl_wfred_{name}_u32": _reduce(name) for name in "add and or xor".split()},
    **{f"__ockl_wfred_{name}_u32": _reduce(f"u{name}") for name in ("min", "max")},
    "__ockl_wfany": _vote(lambda active, votes: (active & votes).any(axis=1)),
    "__ockl_wfall": _vote(lambda active, votes: ~(active & ~votes).any(axis=1)),
}
