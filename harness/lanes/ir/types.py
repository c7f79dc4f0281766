"""LLVM's types, with their layout in memory and in registers."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from harness.lanes.errors import NotModelled
from harness.lanes.ir.formats import FLOATS, FloatFormat, Width, width

MOST_SCALARS = 4096
WIDEST_INTEGER = 1024


@dataclass(frozen=True, eq=False)
class IrType:
    """Made only by the functions below, so equal types are the same object."""

    kind: Literal["void", "integer", "float", "pointer", "vector", "array", "struct"]
    name: str
    size: int = 0
    """Bytes from one element of an array to the next."""
    align: int = 1
    bits: int = 0
    space: int = 0
    members: tuple[IrType, ...] = ()
    """A struct's fields, or the one element type of a vector or an array."""
    offsets: tuple[int, ...] = ()
    count: int = 1

    @cached_property
    def element(self) -> IrType:
        """A vector's element type. Any other type is its own."""
        return self.members[0] if self.kind == "vector" else self

    @cached_property
    def width(self) -> Width:
        return width(self.element.bits)

    @cached_property
    def format(self) -> FloatFormat:
        if self.element.kind != "float":
            raise NotModelled(f"floating-point arithmetic on {self.name}")
        return FLOATS[self.element.name]

    @cached_property
    def scalars(self) -> tuple[IrType, ...]:
        """A value takes one register for each of these. A pointer wider than 64 bits takes several."""
        if self.kind == "pointer" and self.bits > 64:
            return tuple(integer(min(64, self.bits - start)) for start in range(0, self.bits, 64))
        if self.kind in ("integer", "float", "pointer"):
            return (self,)
        if self.count * sum(len(member.scalars) for member in self.members) > MOST_SCALARS:
            raise NotModelled(f"a value of more than {MOST_SCALARS:,} scalars")
        return tuple(scalar for member in self.members for scalar in member.scalars) * self.count

    def member(self, index: int) -> tuple[IrType, int, int]:
        """The type of a field or an element, its offset in bytes, and its first register."""
        if self.kind == "struct":
            before = sum(len(member.scalars) for member in self.members[:index])
            return self.members[index], self.offsets[index], before
        return self.members[0], index * self.members[0].size, index * len(self.members[0].scalars)


VOID = IrType("void", "void")


def _power_of_two(bits: int) -> int:
    """The bytes that hold so many bits, rounded up to a power of two."""
    return 1 << (max(bits - 1, 0) // 8).bit_length()


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@cache
def integer(bits: int) -> IrType:
    if not 0 < bits <= WIDEST_INTEGER:
        raise NotModelled(f"the type i{bits}")
    align = min(_power_of_two(bits), 8)
    return IrType("integer", f"i{bits}", round_up(bits, 8 * align) // 8, align, bits)


@cache
def floating(name: str) -> IrType:
    bits = FLOATS[name].width.bits
    return IrType("float", name, bits // 8, bits // 8, bits)


@cache
def pointer(space: int, bits: int) -> IrType:
    return IrType("pointer", f"ptr addrspace({space})", _power_of_two(bits), _power_of_two(bits), bits, space)


@cache
def vector(element: IrType, count: int) -> IrType:
    bits = element.bits * count
    size = _power_of_two(bits)
    return IrType("vector", f"<{count} x {element.name}>", size, size, bits, members=(element,), count=count)


@cache
def array(element: IrType, count: int) -> IrType:
    name = f"[{count} x {element.name}]"
    return IrType("array", name, element.size * count, element.align, members=(element,), count=count)


@cache
def struct(members: tuple[IrType, ...], packed: bool) -> IrType:
    offsets, end = [], 0
    for member in members:
        offsets.append(end if packed else round_up(end, member.align))
        end = offsets[-1] + member.size
    align = 1 if packed else max((member.align for member in members), default=1)
    name = "{" + ", ".join(member.name for member in members)[:200] + "}"
    return IrType("struct", name, round_up(end, align), align, members=members, offsets=tuple(offsets))


def shaped_like(model: IrType, element: IrType) -> IrType:
    return vector(element, model.count) if model.kind == "vector" else element
