"""The size and alignment of IR types on AMDGPU, where every data layout agrees on them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.kinds.llvm.lexer import items, operands, unmask

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_POINTER_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 160, 8: 128, 9: 192}  # By address space; 64 elsewhere.
_INTEGER = re.compile(r"[ib]\d+")


class Room(NamedTuple):
    size: int
    alignment: int


class UnknownType(Exception):
    pass


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def room(parts: list[str], named: Mapping[str, str], within: frozenset[str] = frozenset()) -> Room:
    """Measures the type that `parts` begin with. `within` has the named types that are being measured."""
    head = parts[0]
    if bits := _scalar_bits(parts):
        size = _power_of_two(bits)
        return (
            Room(aligned((bits + 7) // 8, min(size, 8)), min(size, 8))
            if _is_integer(parts)
            else Room(size, size)
        )
    if head in named and head not in within:
        return room(items(named[head])[1:], named, within | {head})
    if head[0] == "{" or head.startswith("<{"):
        fields = [room(field, named, within) for field in operands(head if head[0] == "{" else head[1:-1])]
        return _struct(fields if head[0] == "{" else (Room(field.size, 1) for field in fields))
    if head[0] in "[<" and (inner := items(head[1:-1]))[0].isdecimal():
        count, element = int(inner[0]), inner[2:]
        if head[0] == "[":
            size, alignment = room(element, named, within)
            return Room(count * size, alignment)
        if bits := _scalar_bits(element):
            return Room(_power_of_two(count * bits), _power_of_two(count * bits))
    if head == "target" and "amdgcn.named.barrier" in parts[1]:
        return Room(0, 1)  # It is in the LDS address space, but not in LDS.
    raise UnknownType(unmask(head))


def _is_integer(parts: list[str]) -> bool:
    return bool(_INTEGER.fullmatch(parts[0])) and "*" not in parts[:4]


def _scalar_bits(parts: list[str]) -> int | None:
    if parts[0] == "ptr" or "*" in parts[:4]:
        return _POINTER_BITS.get(int(parts[2][1:-1]) if parts[1:2] == ["addrspace"] else 0, 64)
    return int(parts[0][1:]) if _is_integer(parts) else _FLOAT_BITS.get(parts[0])


def _power_of_two(bits: int) -> int:
    """Returns the bytes that hold `bits`, rounded up to a power of two."""
    return 1 << ((bits + 7) // 8 - 1).bit_length()


def _struct(fields: Iterable[Room]) -> Room:
    end, alignment = 0, 1
    for field in fields:
        end = aligned(end, field.alignment) + field.size
        alignment = max(alignment, field.alignment)
    return Room(aligned(end, alignment), alignment)
