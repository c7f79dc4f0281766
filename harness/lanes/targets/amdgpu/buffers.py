"""Buffer descriptors, copies straight into LDS, and loads that transpose."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.lanes.errors import NotModelled
from harness.lanes.instructions import accesses
from harness.lanes.instructions.accesses import ACCESS_COST, Pointer
from harness.lanes.instructions.site import Registers, Rule, Site
from harness.lanes.ir.formats import Array, Width, width
from harness.lanes.ir.types import integer, vector
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.memory import ALLOCATION_SPAN, MOST_ALLOCATIONS, Element
from harness.lanes.machine.values import Value, joined, split

_WORD, _ADDRESS = width(32), width(64)
_BASE_BITS = 48


class _Descriptor(Pointer):
    """Its registers are the descriptor's two halves, an offset, and optionally a scalar offset and an index.

    The hardware checks each dword against the descriptor's size. Past it, a load gives 0 and a store is lost.
    """

    def locate(self, m: Machine, at: Sequence[Value], size: int, skip: int = 0) -> tuple[Value, Array | None]:
        low, high, offset, *rest = (value.bits for value in at)
        offset, limit = offset.astype(np.uint64) + skip, high & _WORD.ones
        address = (low & (1 << _BASE_BITS) - 1) + offset + (rest[0] if rest else 0)
        inside = offset + size <= limit
        if len(rest) == 2:
            stride = low >> _BASE_BITS & 0x3FFF
            if ((offset + size > stride) & m.mask).any():  # Archs differ in whether that is out of bounds.
                raise NotModelled("an access past the end of a structured buffer's record")
            address, inside = address + rest[1] * stride, rest[1] < limit
        m.require(m.derived(address, _ADDRESS, at), "an address")
        return Value(address), m.layout.wide(inside)

    def _dwords(
        self, m: Machine, at: Sequence[Value], size: int, inside: Array | None
    ) -> list[tuple[Value, Array | None]]:
        """The place of each dword, if in some lane only the first few are inside."""
        if size <= 4 or size % 4 or inside is None or inside.all():
            return []
        if not ((self.locate(m, at, 4)[1] != inside) & m.mask).any():
            return []
        return [self.locate(m, at, 4, skip) for skip in range(0, size, 4)]

    def load(self, m: Machine, at: Sequence[Value], of: Width, count: int, element: Element) -> list[Value]:
        address, inside = self.locate(m, at, of.bits * count // 8)
        if dwords := self._dwords(m, at, of.bits * count // 8, inside):
            words = [m.memory.load(each, _WORD, 1, element, where=where)[0] for each, where in dwords]
            return _recut(words, _WORD, of)
        return m.memory.load(address, of, count, element, where=inside)

    def store(self, m: Machine, at: Sequence[Value], values: Sequence[Value], element: Element) -> None:
        of = width(8 * values[0].bits.itemsize)
        address, inside = self.locate(m, at, of.bits * len(values) // 8)
        if dwords := self._dwords(m, at, of.bits * len(values) // 8, inside):
            for (each, where), word in zip(dwords, _recut(values, of, _WORD), strict=True):
                m.memory.store(each, [word], element, where=where)
        else:
            m.memory.store(address, values, element, where=inside)


class MaskingPointer(Pointer):
    """A store past the end of LDS is lost. On gfx1250, Triton masks a lane by giving it such an address."""

    def store(self, m: Machine, at: Sequence[Value], values: Sequence[Value], element: Element) -> None:
        m.memory.store(at[0], values, element, self.align, m.layout.wide(at[0].bits != 0x7FFFFFFF))


def _recut(values: Sequence[Value], of: Width, to: Width) -> list[Value]:
    if of.bits >= to.bits:
        return [piece for value in values for piece in split(value, to, of.bits // to.bits)]
    count = to.bits // of.bits
    return [joined(values[at : at + count], of) for at in range(0, len(values), count)]


def fat_pointer(site: Site, registers: Registers) -> Pointer:
    """`ptr addrspace(7)` is a descriptor and an offset."""
    if len(registers) != 3 or any(each.space == 9 for each in site.types):
        raise site.unsupported("through this kind of pointer")
    return _Descriptor(registers)


def _make_descriptor(site: Site) -> Registers:
    base, stride, size, flags = site.operands
    low = site.map(lambda a, b: _ADDRESS.wrap(a) | _ADDRESS.wrap(b) << _BASE_BITS, [base, stride], _ADDRESS)
    high = site.map(
        lambda a, b: np.minimum(_ADDRESS.wrap(a), _WORD.ones) | _ADDRESS.wrap(b) << 32,
        [size, flags],
        _ADDRESS,
    )
    if (site.builder.known(stride[0]) or 0) >> 14:
        raise site.unsupported("with swizzling")
    return low + high + [site.builder.constant(_WORD, 0)] * (len(site.type.scalars) - 2)


def _descriptor(site: Site, first: int, offsets: int | None = None) -> _Descriptor:
    """From the operands: the descriptor, then for `struct` an index, then the two offsets."""
    registers, type_ = site.operands[first], site.types[first]
    if type_.kind == "vector":
        if site.builder.processor.name.startswith("gfx125"):
            raise site.unsupported("with a descriptor made by hand for gfx1250")
        registers = site.repack(registers, type_.element.bits, 64)
    rest = [each[0] for each in site.operands[first + 1 if offsets is None else offsets :]]
    return _Descriptor(registers + ([*rest[1:3], rest[0]] if ".struct." in site.name else rest[:2]))


def _atomic(name: str) -> Rule:
    def rule(site: Site) -> Registers:
        values = site.operands[1::-1] if name == "cmpxchg" else site.operands[:1]
        return accesses.update(site, _descriptor(site, len(values)), name, values, site.type)

    return rule


def _copy_to_lds(site: Site, source: Pointer, size: int, offset: int) -> Registers:
    """Each lane's data goes to its own slot after one address, which the wave's first active lane gives."""
    of, count, slot = width(8 * min(size, 4)), max(size // 4, 1), 4 if size <= 4 else 16
    element = _staged_type(site)

    def action(m: Machine, target: Value, *at: Value) -> Sequence[Value]:
        layout = m.layout
        values = [each.moved(_WORD.wrap) for each in source.load(m, at, of, count, element)]
        first = m.mask.reshape(-1, layout.wave).argmax(axis=1) + layout.index[:: layout.wave]
        base = target.moved(lambda array: layout.wide(array)[first].repeat(layout.wave))
        m.memory.store(Value(base.bits + offset + layout.lane * slot, base.flaw), values, element)
        return ()

    return site.effect(action, site.operands[1] + source.registers, cost=5 * ACCESS_COST)


def _staged_type(site: Site) -> Element:
    """The type of data that passes through no register is that of the next loads from LDS."""
    stand_in = site.builder.fresh(1)
    site.builder.hints.stage(stand_in[0])
    return site.builder.hints.of_loaded(stand_in, integer(32))


def _global_to_lds(site: Site) -> Registers:
    offset = int(_WORD.signed(_WORD.of(site.immediate(3)))[0])
    address = accesses.offset_by(site, site.operands[0], site.types[0], offset)
    return _copy_to_lds(site, accesses.pointer(site, address, site.types[0]), site.immediate(2), offset)


def _buffer_to_lds(site: Site) -> Registers:
    source, offset = _descriptor(site, 0, offsets=3), site.immediate(-2)
    source.registers[2:3] = site.map(lambda a: a + offset, [source.registers[2:3]], _WORD)
    return _copy_to_lds(site, source, site.immediate(2), offset)


def _asynchronous(bits: int, is_to_lds: bool) -> Rule:
    """gfx1250 has an LDS address in each lane, and leaves out the lanes whose address is out of range."""
    of, count = width(min(bits, 32)), max(bits // 32, 1)

    def rule(site: Site) -> Registers:
        offset, element = int(_WORD.signed(_WORD.of(site.immediate(2)))[0]), _staged_type(site)
        inputs = [accesses.offset_by(site, site.operands[at], site.types[at], offset)[0] for at in (0, 1)]

        def action(m: Machine, far: Value, near: Value) -> Sequence[Value]:
            where = m.layout.wide(near.bits < MOST_ALLOCATIONS * ALLOCATION_SPAN)
            source, target = (far, near) if is_to_lds else (near, far)
            m.memory.store(
                target, m.memory.load(source, of, count, element, where=where), element, where=where
            )
            return ()

        return site.effect(action, inputs, cost=5 * ACCESS_COST)

    return rule


def _transposed(bits: int, lanes: int, site: Site, is_interleaved: bool = False) -> Registers:
    """Each run of `lanes` lanes loads the rows of a matrix with that many columns, and gets a column each.

    With `is_interleaved`, two neighbouring matrices are loaded by four lanes each in turn.
    """
    type_ = vector(integer(bits), site.type.bits // bits)
    loaded = accesses.read(site, accesses.pointer(site, site.operands[0], site.types[0]), type_)

    def action(m: Machine, *values: Value) -> Sequence[Value]:
        def turn(arrays: list[Array]) -> Array:
            rows = np.stack([m.layout.wide(each) for each in arrays], axis=1)
            if is_interleaved:
                rows = rows.reshape(-1, 2, 2, 4 * len(arrays)).swapaxes(1, 2)
            return rows.reshape(-1, len(arrays), lanes).transpose(1, 0, 2).reshape(len(arrays), -1)

        bits = turn([value.bits for value in values])
        if all(value.flaw is None for value in values):
            return [Value(each) for each in bits]
        return [
            Value(*each) for each in zip(bits, turn([value.flaw_or_zero for value in values]), strict=True)
        ]

    result = site.emit(action, loaded, len(loaded), 10 * len(loaded))
    site.builder.hints.link(loaded[:1], result, bits)
    if site.type.element.kind == "float":
        site.builder.hints.mark(loaded, site.type.element.name)
    return site.repack(result, bits, site.type.element.bits)


_ATOMICS = {name: name for name in "add sub and or xor umin umax fadd fmin fmax".split()} | {
    "swap": "xchg",
    "cmpswap": "cmpxchg",
    "smin": "min",
    "smax": "max",
    "inc": "uinc_wrap",
    "dec": "udec_wrap",
}
_THROUGH_DESCRIPTOR: dict[str, Rule] = {
    "load": lambda site: accesses.read(site, _descriptor(site, 0), site.type),
    "store": lambda site: accesses.write(site, _descriptor(site, 1), site.operands[0], site.types[0]),
    "load.lds": _buffer_to_lds,
    "load.async.lds": _buffer_to_lds,
    **{f"atomic.{name}": _atomic(operation) for name, operation in _ATOMICS.items()},
}

RULES: dict[str, Rule] = {
    "llvm.amdgcn.make.buffer.rsrc": _make_descriptor,
    **{
        f"llvm.amdgcn.{form}.buffer.{name}": rule
        for form in ("raw", "raw.ptr", "struct", "struct.ptr")
        for name, rule in _THROUGH_DESCRIPTOR.items()
    },
    **{
        f"llvm.amdgcn.{name}": _global_to_lds
        for name in ("global.load.lds", "global.load.async.lds", "load.to.lds", "load.async.to.lds")
    },
    **{f"llvm.amdgcn.global.load.async.to.lds.b{n}": _asynchronous(n, True) for n in (8, 32, 64, 128)},
    **{f"llvm.amdgcn.global.store.async.from.lds.b{n}": _asynchronous(n, False) for n in (8, 32, 64, 128)},
    "llvm.amdgcn.ds.read.tr16.b64": partial(_transposed, 16, 16),
    "llvm.amdgcn.ds.read.tr8.b64": partial(_transposed, 8, 16),
    "llvm.amdgcn.ds.load.tr8.b64": partial(_transposed, 8, 8, is_interleaved=True),
    "llvm.amdgcn.ds.load.tr16.b128": partial(_transposed, 16, 8),
    "llvm.amdgcn.global.load.tr.b128": partial(_transposed, 16, 8),
}
