"""Turns a function into a program: control flow and calls here, and everything else by its rule."""

from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

import numpy as np

from harness.lanes.errors import CannotRun, NotModelled
from harness.lanes.instructions import accesses
from harness.lanes.instructions.assumptions import within_range
from harness.lanes.instructions.builder import Builder
from harness.lanes.instructions.site import Registers, Site
from harness.lanes.ir import types
from harness.lanes.ir.modules import Routine, Statement
from harness.lanes.ir.places import FALSE, TRUE, coming_from, way
from harness.lanes.ir.syntax import Instruction, Local, Operand
from harness.lanes.ir.types import IrType
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.memory import buffer_address
from harness.lanes.machine.program import Allocation, Edge, Program, Segment, reverse_postorder
from harness.lanes.machine.values import Value

if TYPE_CHECKING:
    from harness.lanes.targets.target import Processor

RESULT_ADDRESS = buffer_address(0)
"""A function that is not a kernel stores each lane's return value in this buffer."""
_DEEPEST_RECURSION, _DEEPEST_CALL = 6, 60


def lower(routine: Routine, processor: Processor, watched: Set[Statement]) -> Program:
    """The program records which ways the `watched` comparisons, selects and branches go."""
    builder = Builder(routine, processor, watched)
    site = Site(builder, Instruction("the function's start"), [])
    returns, parameters = routine.signature
    arguments = []
    for parameter in parameters:
        registers = builder.fresh(len((parameter.by_reference or parameter.type).scalars))
        builder.program.parameters += registers
        if parameter.by_reference:
            address = builder.allocate(Allocation("an argument", "lane", parameter.by_reference.size))
            pointer = [builder.constant(parameter.type.width, address)]
            accesses.store(site, pointer, parameter.type, registers, parameter.by_reference)
            registers = pointer
        arguments.append(registers)
    with np.errstate(all="ignore"):
        result = _Call(builder, routine, arguments, ()).inline()
    if result:
        wide = types.pointer(0, 64)
        place = site.from_layout(lambda layout: RESULT_ADDRESS + layout.identity * returns.size, wide.width)
        accesses.store(site, place, wide, result, returns)
    builder.program.arrange(builder.entry)
    return builder.program


class _Call:
    """One inlined copy of a function."""

    def __init__(
        self, builder: Builder, routine: Routine, arguments: list[Registers], callers: tuple[Routine, ...]
    ) -> None:
        self.builder, self.routine, self.stack = builder, routine, (*callers, routine)
        returns, parameters = routine.signature
        self.values = {each.name: given for each, given in zip(parameters, arguments, strict=True)}
        self.starts = {label: Segment(block[-1]) for label, block in routine.blocks.items()}
        self.after, self.result = Segment(builder.statement), builder.fresh(len(returns.scalars))
        self.jumps: list[tuple[Segment, str, str, Edge]] = []
        self.phis: dict[str, list[tuple[Statement, Instruction]]] = {}

    def inline(self) -> Registers:
        builder, blocks, caller = self.builder, self.routine.blocks, self.builder.statement
        entry = next(iter(blocks))
        builder.segment.edges = [Edge(self.starts[entry])]
        for label in reverse_postorder(entry, lambda label: _labels(blocks[label][-1])):
            builder.segment, builder.function = self.starts[label], self.routine
            builder.grow(len(blocks[label]))
            for statement in blocks[label]:
                builder.statement = statement
                builder.segment.statements.append(statement)
                try:
                    self._lower(statement, label)
                except NotModelled as error:
                    self._refuse(error, statement)
        for segment, source, target, edge in self.jumps:
            builder.segment = segment
            for statement, phi in self.phis.get(target, ()):
                builder.statement = statement
                self._feed(edge, source, statement, phi)
        builder.segment, builder.statement = self.after, caller
        return self.result

    def _refuse(self, error: NotModelled, statement: Statement) -> None:
        """What is not modelled is an error only if a lane reaches it."""
        what = f"{error.what}, in @{statement.function},"

        def action(m: Machine) -> Sequence[Value]:
            raise NotModelled(what)

        self.builder.emit(action, (), 0, 1, has_effect=True)
        self.values[statement.result] = []

    def _operand(self, operand: Operand, statement: Statement) -> Registers:
        if not isinstance(operand.value, Local):
            return self.builder.cached_literal(operand)
        name = statement.names[operand.value.position]
        if name not in self.values:
            raise CannotRun(f"`{statement}` uses {name} before it is set. Check the IR with LLVM's verifier.")
        registers, count = self.values[name], len(operand.type.scalars)
        if len(registers) != count:
            if registers:
                raise CannotRun(
                    f"`{statement}` gives {name} another type. Check the IR with LLVM's verifier."
                )
            return self.builder.literal(Operand(operand.type, None))  # No lane gets past what set it.
        return registers

    def _lower(self, statement: Statement, label: str) -> None:
        builder, instruction = self.builder, self.routine.module.instruction(statement)
        opcode = instruction.opcode
        if opcode == "phi":
            self.values[statement.result] = builder.fresh(len(instruction.type.scalars))
            self.phis.setdefault(label, []).append((statement, instruction))
            return
        operands = [
            self._operand(each, statement) for each in instruction.operands if each.type.kind != "void"
        ]
        if opcode in ("br", "switch", "ret"):
            self._leave(statement, label, opcode, operands)
            return
        if callee := self.routine.module.routines.get(opcode):
            if self.stack.count(callee) >= _DEEPEST_RECURSION or len(self.stack) >= _DEEPEST_CALL:
                raise NotModelled(f"recursion more than {_DEEPEST_RECURSION} calls deep")
            result = _Call(builder, callee, self._passed(callee, operands), self.stack).inline()
            builder.function = self.routine
        else:
            result = builder.apply(instruction, operands)
        if "range" in instruction.words or "!range" in instruction.words:
            result = within_range(Site(builder, instruction, [result]))
        self.values[statement.result] = result
        if statement in builder.watched:
            conditions = operands[0] if opcode == "select" else result
            builder.emit(_record_outcomes, conditions, 0, 4 * len(conditions), has_effect=True)

    def _passed(self, callee: Routine, operands: list[Registers]) -> list[Registers]:
        """The arguments, with a copy in place of what is passed `byval`."""
        site, passed = Site(self.builder, Instruction("call"), []), []
        for parameter, registers in zip(callee.signature[1], operands, strict=True):
            if "byval" in parameter.words and (type_ := parameter.by_reference):
                value = accesses.load(site, registers, parameter.type, type_)
                address = self.builder.allocate(Allocation("an argument", "lane", type_.size))
                registers = [self.builder.constant(parameter.type.width, address)]
                accesses.store(site, registers, parameter.type, value, type_)
            passed.append(registers)
        return passed

    def _leave(self, statement: Statement, label: str, opcode: str, operands: list[Registers]) -> None:
        builder, segment = self.builder, self.builder.segment
        segment.last = statement
        if opcode == "ret":
            segment.edges = [Edge(self.after, operands[0] if operands else [], self.result)]
            self._link(segment.edges[0], self.routine.signature[0])
            return
        targets = _labels(statement)
        if operands:
            segment.selector = operands[0][0]
            segment.cases = (
                [builder.known(case[0]) or 0 for case in operands[1:]] if opcode == "switch" else [0]
            )
        for index, target in enumerate(targets):
            segment.edges.append(Edge(self.starts[target]))
            if statement in builder.watched:
                segment.edges[-1].places.append((statement, way(index, target)))
            self.jumps.append((segment, label, target, segment.edges[-1]))

    def _feed(self, edge: Edge, source: str, statement: Statement, phi: Instruction) -> None:
        for value, label in zip(phi.operands[::2], phi.operands[1::2], strict=True):
            if isinstance(label.value, Local) and statement.names[label.value.position] == source:
                registers, results = self._operand(value, statement), self.values[statement.result]
                edge.sources += registers
                edge.phis += results
                edge.places.append((statement, coming_from(source)))
                self._link(Edge(edge.target, registers, results), phi.type)
                return
        raise CannotRun(f"`{statement}` has no value for {source}. Check the IR with LLVM's verifier.")

    def _link(self, edge: Edge, type_: IrType) -> None:
        if type_.element.kind != "float":
            for source, phi in zip(edge.sources, edge.phis, strict=True):
                self.builder.hints.link([source], [phi], 64)


def _record_outcomes(m: Machine, *conditions: Value) -> Sequence[Value]:
    for each in conditions:
        m.execution.coverage.visit((m.statement, TRUE), m.mask & (each.bits != 0))
        m.execution.coverage.visit((m.statement, FALSE), m.mask & (each.bits == 0))
    return ()


def _labels(terminator: Statement) -> list[str]:
    return [name for name in terminator.names if name[1] == "b"]
