"""Collects the registers, steps and allocations of a program, and turns constants into them."""

from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

from harness.kinds.llvm.lexer import unmask
from harness.lanes.errors import NotModelled, OverBudget
from harness.lanes.instructions.hints import TypeHints
from harness.lanes.instructions.site import Registers, Site
from harness.lanes.ir.formats import Width
from harness.lanes.ir.modules import Routine, Statement
from harness.lanes.ir.syntax import Instruction, Operand
from harness.lanes.machine.execution import MOST_BYTES
from harness.lanes.machine.memory import ALLOCATION_SPAN, MOST_ALLOCATIONS, MOST_BUFFERS, buffer_address
from harness.lanes.machine.program import Allocation, Edge, Program, Segment, Semantics, Step
from harness.lanes.machine.values import Value, undefined

if TYPE_CHECKING:
    from harness.lanes.targets.target import Processor

MOST_STEPS = 300_000


class Builder:
    def __init__(self, routine: Routine, processor: Processor, watched: Set[Statement]) -> None:
        self.module, self.processor, self.routine = routine.module, processor, routine
        self.program, self.hints, self.watched = Program(), TypeHints(), watched
        self.saturates = False
        """Whether a result that overflows f16 or an 8-bit float becomes its largest number, from here on."""
        self.statement = Statement(routine.name, "the function's start")
        self.segment = self.entry = Segment(self.statement)
        self.size = 0
        self.function = routine
        """The one that is being inlined."""
        self.products: dict[int, tuple[Segment, int, int]] = {}
        """The factors of each multiplication that may be fused."""
        self.parts: dict[int, Registers] = {}
        self.wholes: dict[tuple[int, ...], int] = {}
        """With `parts`, what was joined or split, so that undoing that costs nothing."""
        self.addresses: dict[str, int] = {}
        self._literals: dict[int, tuple[Operand, Registers]] = {}
        self._constants: dict[tuple[int, int | None], int] = {}

    def fresh(self, count: int) -> Registers:
        first = len(self.program.registers)
        self.program.registers += [None] * count
        return list(range(first, first + count))

    def emit(
        self, action: Semantics, inputs: Sequence[int], count: int, cost: int, has_effect: bool
    ) -> Registers:
        outputs = self.fresh(count)
        self.segment.steps.append(Step(action, inputs, outputs, self.statement, cost, has_effect))
        self.grow(1 + count // 4)
        return outputs[:]

    def grow(self, steps: int) -> None:
        self.size += steps
        if self.size > MOST_STEPS:
            raise OverBudget(f"with its calls inlined, @{self.routine.name} has over {MOST_STEPS:,} steps")

    def wait_at_barrier(self) -> None:
        """Ends the segment, since waves may have to stop here."""
        following = Segment(self.statement)
        self.segment.last, self.segment.waits, self.segment.edges = self.statement, True, [Edge(following)]
        self.segment = following

    def constant(self, of: Width, number: int | None) -> int:
        """None is undefined."""
        key = of.bits, number
        if key not in self._constants:
            self._constants[key] = len(self.program.registers)
            self.program.registers.append(undefined(of) if number is None else Value(of.of(number)))
        return self._constants[key]

    def known(self, register: int) -> int | None:
        value = self.program.registers[register]
        return None if value is None or value.flaw is not None else int(value.bits[0])

    def cached_literal(self, operand: Operand) -> Registers:
        if id(operand) in self._literals:
            return self._literals[id(operand)][1]
        size, registers = self.size, self.literal(operand)
        if self.size == size:  # It needed no step, so it holds in every segment.
            self._literals[id(operand)] = operand, registers
        return registers

    def literal(self, operand: Operand) -> Registers:
        type_, value = operand
        if isinstance(value, str):
            return [self.constant(type_.width, self.address(value))]
        if isinstance(value, Instruction):
            return self.apply(value, [self.literal(each) for each in value.operands])
        if isinstance(value, list):
            return [register for member in value for register in self.literal(member)]
        if isinstance(value, bytes):
            return [self.constant(type_.members[0].width, byte) for byte in value]
        if isinstance(value, tuple):
            raise NotModelled("a local value within a constant")
        return [self.constant(scalar.width, value) for scalar in type_.scalars]

    def apply(self, instruction: Instruction, operands: list[Registers]) -> Registers:
        result = self.processor.rule(instruction.opcode)(Site(self, instruction, operands))
        if len(result) != len(instruction.type.scalars):
            raise NotModelled(f"`{instruction.opcode.lstrip('@')}` with the type {instruction.type.name}")
        return result

    def allocate(self, allocation: Allocation, is_wide: bool = False) -> int:
        """Returns its address, which fits 32 bits unless it `is_wide`."""
        allocations = self.program.allocations
        if is_wide:
            number = MOST_BUFFERS - 1 - sum(address >= 1 << 32 for address in allocations)
            fits, address = number >= MOST_BUFFERS // 2, buffer_address(number)
        else:
            fits = len(allocations) < MOST_ALLOCATIONS - 1 and allocation.size < ALLOCATION_SPAN
            address = (len(allocations) + 1) * ALLOCATION_SPAN
        if not fits:
            raise OverBudget(f"{allocation.name} is too large, or one variable too many")
        allocations[address] = allocation
        return address

    def address(self, symbol: str) -> int:
        if symbol in self.addresses:
            return self.addresses[symbol]
        variable, name = self.module.variable(symbol), unmask(symbol)
        size = variable.type.size
        if variable.space == self.processor.local_space:
            key = symbol if size else "dynamic"  # All arrays of no size are the same memory.
            if key not in self.addresses:
                allocation = Allocation(f"LDS {name}", "workgroup", size or self.processor.local_bytes)
                self.addresses[key] = self.allocate(allocation)
            self.addresses[symbol] = self.addresses[key]
        elif variable.initial is None:
            raise NotModelled(f"the variable {name}, which another module defines,")
        elif size > MOST_BYTES:
            raise OverBudget(f"{name} has {size:,} bytes")
        else:
            self.grow(size // 256)  # This bounds all initial values together.
            allocation = Allocation(name, "grid", size, is_constant=variable.is_constant)
            address = self.addresses[symbol] = self.allocate(allocation, size >= ALLOCATION_SPAN)
            self.program.allocations[address] = allocation._replace(initial=self._bytes(variable.initial))
        return self.addresses[symbol]

    def _bytes(self, operand: Operand) -> bytes:
        type_, value = operand
        if isinstance(value, bytes) or not value:
            return value if isinstance(value, bytes) else bytes(type_.size)
        if isinstance(value, list) and (type_.kind != "vector" or type_.element.width.is_native):
            data = bytearray(type_.size)
            for index, member in enumerate(value):
                offset = type_.offsets[index] if type_.kind == "struct" else index * member.type.size
                data[offset : offset + member.type.size] = self._bytes(member)
            return bytes(data)
        number = value if isinstance(value, int) else self.known(self.literal(operand)[0])
        if number is None or type_.kind == "vector":
            raise NotModelled("the initial value of a global variable")
        return number.to_bytes(type_.size, "little")
