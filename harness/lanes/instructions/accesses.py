"""Instructions that compute addresses, and those that read and write memory."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from harness.lanes.instructions import floats, integers
from harness.lanes.instructions.site import Registers, Rule, Site, shaken
from harness.lanes.ir.formats import Array, Width, width
from harness.lanes.ir.types import IrType
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.memory import Element
from harness.lanes.machine.program import Allocation
from harness.lanes.machine.values import Value, choose

ACCESS_COST = 30


class Pointer:
    """How an instruction reaches memory. A target can have other ways, such as through a descriptor."""

    def __init__(self, registers: Registers, align: int = 1, is_local: bool = False) -> None:
        self.registers, self.align, self.is_local = registers, align, is_local

    def load(self, m: Machine, at: Sequence[Value], of: Width, count: int, element: Element) -> list[Value]:
        return m.memory.load(at[0], of, count, element, self.align)

    def store(self, m: Machine, at: Sequence[Value], values: Sequence[Value], element: Element) -> None:
        m.memory.store(at[0], values, element, self.align)

    def locate(self, m: Machine, at: Sequence[Value], size: int) -> tuple[Value, Array | None]:
        """Each lane's address, and the lanes that take part if not all do."""
        return at[0], None


class _AtomicPointer(Pointer):
    def load(self, m: Machine, at: Sequence[Value], of: Width, count: int, element: Element) -> list[Value]:
        return m.memory.load(at[0], of, count, element, self.align, is_atomic=True)


def pointer(site: Site, registers: Registers, type_: IrType, align: int = 1) -> Pointer:
    processor = site.builder.processor
    if type_.kind != "pointer":
        raise site.unsupported(f"through {type_.name}")
    if len(registers) > 1:
        return processor.wide_pointer(site, registers)
    is_local = type_.space == processor.local_space
    return (processor.local_pointer if is_local else Pointer)(registers, align, is_local)


def _in_memory(type_: IrType) -> tuple[int, int]:
    """The width and number of the words in which a scalar or a vector is stored."""
    bits = type_.scalars[0].bits
    if width(bits).is_native and bits * len(type_.scalars) == type_.bits:
        return bits, len(type_.scalars)
    size = -(-type_.bits // 8)
    word = min(size & -size, 8)
    return 8 * word, size // word


def read(site: Site, through: Pointer, type_: IrType) -> Registers:
    """Loads a scalar or a vector."""
    (bits, count), hints, result = _in_memory(type_), site.builder.hints, list[int]()
    of, element = width(bits), hints.of_loaded(result, type_)
    words = site.effect(
        lambda m, *at: through.load(m, at, of, count, element),
        through.registers,
        count,
        ACCESS_COST + 4 * count,
    )
    if through.is_local:
        hints.unstage(words)
    if type_.kind == "pointer" and type_.bits % 64 == 32 < type_.bits:
        result += [*site.repack(words[:-1], 32, 64), words[-1]]
    elif bits * count == type_.bits:
        result += site.repack(words, bits, type_.scalars[0].bits)
    else:
        whole = site.resize(site.repack(words, bits, bits * count), bits * count, type_.bits)
        result += site.repack(whole, type_.bits, type_.element.bits)
    return result[:]


def write(site: Site, through: Pointer, registers: Registers, type_: IrType) -> Registers:
    (bits, count), hints, given = _in_memory(type_), site.builder.hints, len(through.registers)
    if type_.kind == "pointer" and type_.bits % 64 == 32 < type_.bits:
        words = [*site.repack(registers[:-1], 64, 32), registers[-1]]
    elif bits * count == type_.bits:
        words = site.repack(registers, type_.scalars[0].bits, bits)
    else:
        whole = site.resize(site.repack(registers, type_.element.bits, type_.bits), type_.bits, bits * count)
        words = site.repack(whole, bits * count, bits)
    element = hints.of_stored(registers, type_)
    if through.is_local:
        hints.stage(words[0])
        if type_.element.kind == "float":
            hints.mark(words[:1], type_.element.name)

    def action(m: Machine, *values: Value) -> Sequence[Value]:
        through.store(m, values[:given], values[given:], element)
        return ()

    return site.effect(action, [*through.registers, *words], cost=2 * ACCESS_COST + 8 * count)


def _members(
    site: Site, address: Registers, of: IrType, type_: IrType
) -> list[tuple[Registers, IrType, int]]:
    """For each member of a struct or an array: its address, its type and its first register."""
    members = [type_.member(index) for index in range(len(type_.members) * type_.count)]
    return [(offset_by(site, address, of, offset), member, first) for member, offset, first in members]


def load(site: Site, address: Registers, of: IrType, type_: IrType, align: int = 1) -> Registers:
    if type_.kind not in ("struct", "array"):
        return read(site, pointer(site, address, of, align), type_)
    members = _members(site, address, of, type_) if type_.scalars else []
    return [register for at, member, _ in members for register in load(site, at, of, member)]


def store(
    site: Site, address: Registers, of: IrType, value: Registers, type_: IrType, align: int = 1
) -> Registers:
    if type_.kind not in ("struct", "array"):
        return write(site, pointer(site, address, of, align), value, type_)
    for at, member, first in _members(site, address, of, type_) if value else []:
        store(site, at, of, value[first : first + len(member.scalars)], member)
    return []


def _align(site: Site) -> int:
    return int(site.words.get("align", ["1"])[0])


def _note_ordering(site: Site) -> Registers:
    scope = "".join(site.words.get("syncscope", ()))
    is_wide = not any(word in scope for word in ("workgroup", "wavefront", "singlethread"))
    if is_wide and not site.words.keys().isdisjoint(("acquire", "acq_rel", "seq_cst")):
        site.note("acquires")
    return []


def _load(site: Site) -> Registers:
    if "atomic" in site.words or "volatile" in site.words:
        site.note("polls")
    if "atomic" in site.words and len(site.operands[0]) == 1:
        _note_ordering(site)
        return read(site, _AtomicPointer(site.operands[0], _align(site)), site.type)
    return load(site, site.operands[0], site.types[0], site.type, _align(site))


def _store(site: Site) -> Registers:
    (value, address), (type_, of) = site.operands, site.types
    if "atomic" in site.words:
        update(site, pointer(site, address, of), "xchg", [value], type_)
        return []
    return store(site, address, of, value, type_, _align(site))


ATOMICS: dict[str, Callable[..., Array]] = {
    **{name: integers.OPERATIONS[name] for name in ("add", "sub", "and", "or", "xor")},
    **{name: integers.OPERATIONS[f"llvm.s{name}"] for name in ("max", "min")},
    **{name: integers.OPERATIONS[f"llvm.{name}"] for name in ("umax", "umin")},
    "xchg": lambda w, old, new: new,
    "cmpxchg": lambda w, old, expected, new: old ^ (old ^ new) * (old == expected),
    "nand": lambda w, old, b: ~(old & b),
    "uinc_wrap": lambda w, old, b: np.where(old >= b, 0, old + 1),
    "udec_wrap": lambda w, old, b: np.where((old == 0) | (old > b), b, old - 1),
    "usub_cond": lambda w, old, b: np.where(old >= b, old - b, old),
    "usub_sat": integers.OPERATIONS["llvm.usub.sat"],
}
FLOAT_ATOMICS: dict[str, floats.Formula] = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmax": floats.maxnum,
    "fmin": floats.minnum,
    "fmaximum": floats.maximum,
    "fminimum": floats.minimum,
}


def update(site: Site, through: Pointer, name: str, operands: list[Registers], type_: IrType) -> Registers:
    """An atomic operation on each element. It gives the old value."""
    w, given = type_.width, len(through.registers)
    if not w.is_native:
        raise site.unsupported(f"on {type_.name}")
    if name in FLOAT_ATOMICS:
        site.note("rounds")

    def combine(*arrays: Array) -> Array:
        if name in FLOAT_ATOMICS:
            return type_.format.write(FLOAT_ATOMICS[name](*map(type_.format.read, arrays)))
        return w.wrap(ATOMICS[name](w, *arrays))

    element = site.builder.hints.of_stored(operands[-1], type_)

    def action(index: int, m: Machine, *values: Value) -> Sequence[Value]:
        address, where = through.locate(m, values[:given], type_.size)
        address = Value(address.bits + index * w.bits // 8, address.flaw)
        inputs = list(values[given:])
        if m.execution.is_shaken and name in ("fadd", "fsub"):
            inputs[0] = Value(shaken(m, inputs[0].bits, type_.format), inputs[0].flaw)
        return (m.memory.update(address, inputs, combine, element, where),)

    _note_ordering(site)
    site.note("atomics")
    if (
        site.builder.statement.result in site.builder.function.used_names
    ):  # It may be waiting for another wave.
        site.note("polls")
    return [
        site.effect(partial(action, index), [*through.registers, *inputs], 1, 6 * ACCESS_COST)[0]
        for index, inputs in enumerate(zip(*operands, strict=True))
    ]


def _read_modify_write(site: Site) -> Registers:
    name = next((word for word in site.words if word in ATOMICS or word in FLOAT_ATOMICS), None)
    if name is None:
        raise site.unsupported(" ".join(site.words))
    return update(site, pointer(site, site.operands[0], site.types[0]), name, site.operands[1:], site.type)


def _compare_exchange(site: Site) -> Registers:
    through, bit = pointer(site, site.operands[0], site.types[0]), width(1)
    old = update(site, through, "cmpxchg", site.operands[1:], site.types[1])
    return old + site.map(lambda a, b: bit.wrap(a == b), [old, site.operands[1]], bit)


def _alloca(site: Site) -> Registers:
    builder = site.builder
    size = site.instruction.subject.size * (site.immediate(0) if site.operands else 1)
    address = builder.allocate(Allocation(f"private {builder.statement.result}", "lane", size))
    return [builder.constant(site.type.width, address)]


def offset_by(site: Site, address: Registers, of: IrType, offset: int) -> Registers:
    """Pointers plus a constant. In a wide pointer, the offset is the last register."""
    w = of.scalars[-1].width
    fixed, moving = (address[:-1], address[-1:]) if of.kind == "pointer" else ([], address)
    if not offset:
        return address
    if len(moving) == 1 and (known := site.builder.known(moving[0])) is not None:
        return [*fixed, site.builder.constant(w, known + offset)]
    step = w.of(offset)
    return fixed + site.map(lambda base: base + step, [moving], w)


def _element_pointer(site: Site) -> Registers:
    (address, *indices), type_, offset = site.operands, site.instruction.subject, 0
    if site.type.element.bits > 64 and (site.type.kind == "vector" or site.type.bits % 64 == 0):
        raise site.unsupported(f"on {site.type.name}")
    address = address * (len(site.type.scalars) // len(address))
    for position, (index, index_type) in enumerate(zip(indices, site.types[1:], strict=True)):
        known = site.builder.known(index[0]) if len(set(index)) == 1 else None
        if position and type_.kind == "struct":
            type_, offset = type_.members[known or 0], offset + type_.offsets[known or 0]
            continue
        type_ = type_.members[0] if position else type_
        if known is None:
            address = _step(site, address, index, index_type.width, type_.size)
        else:
            offset += ((known ^ index_type.width.sign) - index_type.width.sign) * type_.size
    return offset_by(site, address, site.type, offset)


def _step(site: Site, address: Registers, index: Registers, of: Width, size: int) -> Registers:
    w = site.type.scalars[-1].width
    fixed, moving = (address[:-1], address[-1:]) if site.type.kind == "pointer" else ([], address)
    scale = w.of(size)

    def function(base: Array, index: Array) -> Array:
        steps = index if of is w else w.wrap(of.signed(index))
        return base + (steps if size == 1 else steps * scale)

    # Compilers say `nuw` of LDS addresses that are briefly negative, and the hardware does not mind.
    promises = (
        [("a broken `nuw`", lambda r, base, _: r < base)] if "nuw" in site.words and w.bits == 64 else []
    )
    return fixed + site.map(function, [moving, index], w, promises, cost=4)


def _block_operation(site: Site) -> Registers:
    """`memcpy`, `memmove` and `memset`. Every byte is read before any is written."""
    if any(len(operand) > 1 for operand in site.operands):
        raise site.unsupported("on a wide pointer")
    is_fill = site.types[1].kind == "integer"

    def action(m: Machine, to: Value, source: Value, length: Value) -> Sequence[Value]:
        m.require(length, "a length")
        lengths = m.layout.wide(length.bits)[m.lanes]
        longest, common = int(lengths.max()), int(np.bitwise_or.reduce(lengths)) | 4
        of, is_even = width(8 * (common & -common)), bool(lengths.min() == longest)
        size = of.bits // 8
        count = min(longest // size, 64) if is_even else 1
        m.execution.spend(longest // size * (20 if is_even else 100) * (1 + m.layout.size / 4096))
        pieces = []
        for at in range(0, longest, size * max(count, 1)):
            where, left = (
                None if is_even else m.layout.wide(length.bits > at),
                min(count, (longest - at) // size),
            )
            if is_fill:
                values = [source.moved(lambda byte: of.wrap(byte) * (of.ones // 255))] * left
            else:
                values = m.memory.load(_plus(source, at), of, left, lambda: "f32", where=where)
            pieces.append((_plus(to, at), values, where))
        for address, values, where in pieces:
            m.memory.store(address, values, lambda: "i8", where=where)
        return ()

    return site.effect(action, [operand[0] for operand in site.operands[:3]])


def _plus(address: Value, offset: int) -> Value:
    return Value(address.bits + offset, address.flaw)


def _masked(site: Site, is_load: bool) -> Registers:
    """`masked.load`, `store`, `gather` and `scatter`. Before LLVM 22 they had an operand for alignment."""
    operands = [
        each for each, type_ in zip(site.operands, site.types, strict=True) if type_.kind != "integer"
    ]
    (address, masks, values), type_ = operands, site.type
    if not is_load:
        (values, address, masks), type_ = operands, site.types[0]
    of, hints, result = type_.width, site.builder.hints, list[int]()
    if not of.is_native:
        raise site.unsupported(f"on {type_.name}")
    element = hints.of_loaded(result, type_) if is_load else hints.of_stored(values, type_)

    def action(offset: int, m: Machine, at: Value, mask: Value, value: Value) -> Sequence[Value]:
        m.require(mask, "a mask")
        where = m.layout.wide(mask.bits != 0)
        if is_load:
            return (choose(where, m.memory.load(_plus(at, offset), of, 1, element, where=where)[0], value),)
        m.memory.store(_plus(at, offset), [value], element, where=where)
        return ()

    for index, inputs in enumerate(zip(masks, values, strict=True)):
        at, offset = (address[0], index * of.bits // 8) if len(address) == 1 else (address[index], 0)
        result += site.effect(partial(action, offset), [at, *inputs], is_load, 2 * ACCESS_COST)
    return result[:]


RULES: dict[str, Rule] = {
    "alloca": _alloca,
    "getelementptr": _element_pointer,
    "load": _load,
    "store": _store,
    "atomicrmw": _read_modify_write,
    "cmpxchg": _compare_exchange,
    "fence": _note_ordering,
    **dict.fromkeys(
        "llvm.memcpy llvm.memcpy.inline llvm.memmove llvm.memset llvm.memset.inline".split(), _block_operation
    ),
    **dict.fromkeys(("llvm.masked.load", "llvm.masked.gather"), partial(_masked, is_load=True)),
    **dict.fromkeys(("llvm.masked.store", "llvm.masked.scatter"), partial(_masked, is_load=False)),
}
