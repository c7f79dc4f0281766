"""What a register holds: a scalar for each lane, and which of its bytes cannot be trusted.

A flaw has its value's width. Each of its bytes is zero, or the number of the reason why that byte of
the value is undefined or poison. So whatever moves bytes moves flaws in the same way.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from harness.lanes.ir.formats import Array, Width, width

UNDEFINED, UNWRITTEN = 1, 2
"""The fixed reasons: an `undef` or `poison` constant, and memory that nothing has written."""
FIRST_PROMISE = 128
"""Reasons from here up are poison from a broken promise. Those below are undefined bytes."""


class Value:
    """Each array has one element for each lane, or a single one that stands for all. Neither is changed."""

    __slots__ = ("bits", "flaw")

    def __init__(self, bits: Array, flaw: Array | None = None) -> None:
        self.bits, self.flaw = bits, flaw

    def moved(self, move: Callable[[Array], Array]) -> Value:
        return Value(move(self.bits), None if self.flaw is None else move(self.flaw))

    @property
    def flaw_or_zero(self) -> Array:
        return np.zeros(1, self.bits.dtype) if self.flaw is None else self.flaw


def undefined(of: Width, reason: int = UNDEFINED) -> Value:
    return Value(of.of(0), flawed(np.array([reason], np.uint8), of))


def flawed(reasons: Array, of: Width) -> Array:
    """A flaw with each lane's reason in every byte."""
    size = -(-of.bits // 8)
    spread: Array = reasons.astype(of.dtype) * int.from_bytes(b"\1" * size)
    return spread


def reasons(flaw: Array) -> Array:
    """For each lane, the reason in one of its flawed bytes, or zero."""
    if flaw.dtype.kind == "O":
        return np.array([max(int(each).to_bytes(128)) for each in flaw], np.uint8)
    bits = 8 * flaw.itemsize
    while bits > 8:
        bits //= 2
        flaw = np.maximum(flaw >> bits, flaw & ((1 << bits) - 1))
    return flaw.astype(np.uint8)


def worst(values: Iterable[Value]) -> Array | None:
    """For each lane, a reason why any of the values is flawed."""
    found = None
    for value in values:
        if value.flaw is not None:
            found = reasons(value.flaw) if found is None else np.maximum(found, reasons(value.flaw))
    return found


def choose(mask: Array, chosen: Value, other: Value) -> Value:
    bits = np.where(mask, chosen.bits, other.bits)
    if chosen.flaw is None and other.flaw is None:
        return Value(bits)
    flaw = np.where(mask, chosen.flaw_or_zero, other.flaw_or_zero)
    return Value(bits, flaw if flaw.any() else None)


def joined(parts: Sequence[Value], part: Width) -> Value:
    """One integer from several, the first in its lowest bits."""
    whole = width(part.bits * len(parts))

    def join(arrays: list[Array]) -> Array:
        result = arrays[0].astype(whole.dtype)
        for index, each in enumerate(arrays[1:], 1):
            result = result | each.astype(whole.dtype) << index * part.bits
        return result

    bits = join([each.bits for each in parts])
    if all(each.flaw is None for each in parts):
        return Value(bits)
    if part.bits % 8:
        why = worst(parts)
        return Value(bits, None if why is None else flawed(why, whole))
    return Value(bits, join([each.flaw_or_zero for each in parts]))


def split(whole: Value, part: Width, count: int) -> list[Value]:
    """The reverse of `joined`."""

    def piece(array: Array, index: int) -> Array:
        return part.wrap(array >> index * part.bits if index else array)

    if whole.flaw is None:
        return [Value(piece(whole.bits, index)) for index in range(count)]
    if part.bits % 8:
        flaw = flawed(reasons(whole.flaw), part)
        return [Value(piece(whole.bits, index), flaw) for index in range(count)]
    return [Value(piece(whole.bits, index), piece(whole.flaw, index)) for index in range(count)]
