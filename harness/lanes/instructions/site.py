"""What a rule sees of one instruction, and the ways it has to give that instruction a meaning.

A rule takes a `Site`, emits steps through it, and returns the registers that hold the result.
"""

from collections.abc import Callable, Sequence
from math import gcd
from typing import TYPE_CHECKING

import numpy as np

from harness.lanes.errors import NotModelled
from harness.lanes.ir.formats import Array, FloatFormat, Width, width
from harness.lanes.ir.syntax import Instruction
from harness.lanes.machine.layout import Layout
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.program import Semantics
from harness.lanes.machine.values import Value, joined, split, worst

if TYPE_CHECKING:
    from harness.lanes.instructions.builder import Builder

Registers = list[int]
Rule = Callable[["Site"], Registers]
Promise = tuple[str, Callable[..., Array]]
"""Its name, and a function of the result and the operands that is true where it is broken."""


class Site:
    def __init__(self, builder: Builder, instruction: Instruction, operands: list[Registers]) -> None:
        self.builder, self.instruction, self.operands = builder, instruction, operands
        self.type, self.words = instruction.type, instruction.words
        self.types = [operand.type for operand in instruction.operands]
        self.name = instruction.opcode.lstrip("@")

    def unsupported(self, form: str) -> NotModelled:
        return NotModelled(f"`{self.name}` {form}")

    def immediate(self, index: int) -> int:
        """An operand that must be a constant, as an unsigned number."""
        number = self.builder.known(self.operands[index][0])
        if number is None:
            raise self.unsupported(f"with a variable for operand {index + 1}")
        return number

    def note(self, trait: str) -> None:
        self.builder.program.traits.add(trait)

    def emit(self, action: Semantics, inputs: Sequence[int], count: int = 1, cost: int = 2) -> Registers:
        """A step that is dropped if nothing reads its `count` results."""
        return self.builder.emit(action, inputs, count, cost, has_effect=False)

    def effect(
        self, action: Semantics, inputs: Sequence[int] = (), count: int = 0, cost: int = 2
    ) -> Registers:
        """A step that always runs."""
        return self.builder.emit(action, inputs, count, cost, has_effect=True)

    def each(
        self, action: Semantics, operands: Sequence[Registers] | None = None, cost: int = 2
    ) -> Registers:
        """A step for each element of a vector. An operand that is a scalar goes to every one."""
        operands = self.operands if operands is None else operands
        count = max(map(len, operands))
        if count == 1:
            return self.emit(action, [registers[0] for registers in operands], 1, cost)
        columns = [registers * count if len(registers) == 1 else registers for registers in operands]
        return [self.emit(action, inputs, 1, cost)[0] for inputs in zip(*columns, strict=True)]

    def map(
        self,
        function: Callable[..., Array],
        operands: Sequence[Registers] | None = None,
        of: Width | None = None,
        promises: Sequence[Promise] = (),
        rounds: FloatFormat | None = None,
        cost: int = 2,
    ) -> Registers:
        """Applies a function of bit patterns to each element. A flaw in any operand spoils the result."""
        result = of or self.type.width
        if rounds:
            self.note("rounds")

        def action(m: Machine, *values: Value) -> Sequence[Value]:
            arrays = [value.bits for value in values]
            bits = function(*arrays)
            if rounds and m.execution.is_shaken:
                bits = shaken(m, bits, rounds)
            found = Value(bits)
            for value in values:
                if value.flaw is not None:
                    found = m.derived(bits, result, values)
                    break
            for name, is_broken in promises:
                found = m.poisoned(found, result, is_broken(bits, *arrays), name)
            return (found,)

        slowness = 100 if result.bits > 64 else 1
        return self.each(action, operands, (cost + 4 * len(promises)) * slowness)

    def across(
        self, function: Callable[..., Array], inputs: Sequence[int], of: Width | None = None
    ) -> Registers:
        """One result from whole waves. `function` takes the mask and the inputs, with a row for each wave."""
        result = of or self.type.width

        def action(m: Machine, *values: Value) -> Sequence[Value]:
            wave = m.layout.wave
            rows = [m.layout.wide(value.bits).reshape(-1, wave) for value in values]
            bits = result.wrap(function(m.mask.reshape(-1, wave), *rows)).repeat(wave)
            if (why := worst(values)) is None:
                return (Value(bits),)
            in_wave = (why * m.mask).reshape(-1, wave).max(axis=1).repeat(wave)
            return (m.derived(bits, result, [Value(bits, in_wave)]),)

        return self.emit(action, inputs, 1, 15)

    def from_layout(self, function: Callable[[Layout], Array], of: Width | None = None) -> Registers:
        """A fact about the launch, such as each lane's id."""
        result = of or self.type.width
        return self.emit(lambda m: (Value(result.wrap(function(m.layout))),), (), 1, 10)

    def repack(self, registers: Registers, bits: int, to: int) -> Registers:
        """The same bits, cut into scalars of another width."""
        if bits == to:
            return registers
        if bits % to and to % bits:
            return self.repack(self.repack(registers, bits, gcd(bits, to)), gcd(bits, to), to)
        if bits > to:
            return [piece for register in registers for piece in self._split(register, bits, to)]
        count = to // bits
        return [self._join(registers[at : at + count], bits) for at in range(0, len(registers), count)]

    def _split(self, register: int, bits: int, to: int) -> Registers:
        builder, count, part = self.builder, bits // to, width(to)
        if len(parts := builder.parts.get(register, [])) == count:
            return parts
        cost = count * (200 if bits > 64 else 2)
        parts = self.emit(lambda m, whole: split(whole, part, count), [register], count, cost)
        builder.wholes[tuple(parts)] = register
        builder.hints.link([register], parts, to)
        return parts

    def _join(self, parts: Registers, bits: int) -> int:
        builder, part = self.builder, width(bits)
        whole = builder.wholes.get(tuple(parts))
        if whole is None:
            cost = len(parts) * (200 if bits * len(parts) > 64 else 3)
            (whole,) = self.emit(lambda m, *values: (joined(values, part),), parts, 1, cost)
            builder.parts[whole] = parts
            builder.hints.link(parts, [whole], bits)
        return whole

    def resize(self, registers: Registers, bits: int, to: int) -> Registers:
        """Truncates, or extends with zeros."""
        if bits == to:
            return registers
        result = width(to)
        if len(registers) == 1 and (number := self.builder.known(registers[0])) is not None:
            return [self.builder.constant(result, number)]
        if bits % 8 or to % 8:
            return self.map(result.wrap, [registers], result)
        return self.each(lambda m, value: (value.moved(result.wrap),), [registers])


def shaken(m: Machine, bits: Array, of: FloatFormat) -> Array:
    """Moves each result by -1, 0 or 1 in its last place, unless it looks exact.

    The choice depends only on the value and the trial, so lanes that agreed still agree.
    """
    mixed = (bits.astype(np.int64) * 0x2545F491 ^ (m.layout.trial + 1) * 0x632BE5AB) * 0x5851F42D4C957F2D
    is_rounded = (bits & (0xFF if of.width.bits >= 32 else 7) != 0) & (np.abs(of.read(bits)) < of.largest)
    moved: Array = bits + of.width.wrap(((mixed >> 40) % 3 - 1) * is_rounded)
    return moved


def nothing(site: Site) -> Registers:
    """For an instruction that changes no value, such as a hint to the scheduler."""
    return []


def identity(site: Site) -> Registers:
    return site.operands[0]
