"""A kernel, or another function, made ready to run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from harness.lanes.errors import CannotRun
from harness.lanes.instructions.launching import AXES
from harness.lanes.instructions.lowering import lower
from harness.lanes.ir.modules import Routine, Statement
from harness.lanes.ir.types import IrType
from harness.lanes.machine.memory import ALLOCATION_SPAN, MOST_ALLOCATIONS, MOST_BUFFERS, buffer_address
from harness.lanes.machine.program import Allocation, Program
from harness.lanes.targets import processor_for
from harness.lanes.targets.target import Processor

_MOST_NARROW_POINTERS = 90


class Slot(NamedTuple):
    """One scalar of the arguments. A struct or a vector has several."""

    position: int
    type: IrType
    address: int | None
    """For a pointer, where its memory lies."""
    is_used: bool


@dataclass(eq=False)
class EntryPoint:
    routine: Routine
    arch: str | None
    source: str = ""
    """The text as it was written, which still has the parameters' names."""
    watched: Callable[[], set[Statement]] = set
    """Gives the instructions whose outcomes the program records. Set it before `program` is used."""

    @cached_property
    def processor(self) -> Processor:
        return processor_for(self.routine, self.arch)

    @cached_property
    def program(self) -> Program:
        return lower(self.routine, self.processor, self.watched())

    @cached_property
    def slots(self) -> list[Slot]:
        program, slots, pointers = self.program, list[Slot](), 0
        for position, parameter in enumerate(self.routine.signature[1]):
            type_, is_used = (
                parameter.by_reference or parameter.type,
                parameter.name in self.routine.used_names,
            )
            if type_.kind == "pointer" and type_.bits > 64:
                raise CannotRun(f"@{self.routine.name} takes a buffer descriptor, which cannot be made up.")
            for scalar in type_.scalars:
                address = None
                if scalar.kind == "pointer":
                    pointers += 1
                    if pointers > (MOST_BUFFERS // 2 - 1 if scalar.bits == 64 else _MOST_NARROW_POINTERS):
                        raise CannotRun(f"@{self.routine.name} takes too many pointers to be run.")
                    narrow = (MOST_ALLOCATIONS + pointers) * ALLOCATION_SPAN
                    address = buffer_address(pointers) if scalar.bits == 64 else narrow
                    if scalar.space == self.processor.local_space and not self.is_per_lane:
                        name = f"the LDS of argument {position}"
                        program.allocations[address] = Allocation(
                            name, "workgroup", self.processor.local_bytes
                        )
                slots.append(Slot(position, scalar, address, is_used))
        return slots

    def axes(self, kind: str) -> list[int]:
        """The axes along which it reads the id of its `item` or its `group`."""
        return [axis for axis, name in enumerate(AXES) if f"{kind}.{name}" in self.program.traits]

    @cached_property
    def is_per_lane(self) -> bool:
        """Whether it is a plain function, so that each lane can call it with arguments of its own."""
        return not (self.routine.is_kernel or self.axes("item") or self.axes("group"))

    @cached_property
    def is_from_triton(self) -> bool:
        """Triton ends the parameters with two pointers to scratch memory, which few kernels use."""
        last = self.slots[-2:]
        has_scratch = len(last) == 2 and all(each.type.space == 1 and not each.is_used for each in last)
        return has_scratch or "@global_smem" in self.routine.module.named

    @property
    def is_from_clang(self) -> bool:
        return "noundef" in self.routine.header or "!kernel_arg_" in self.routine.header

    def is_read_only(self, position: int) -> bool:
        parameter = self.routine.signature[1][position]
        return not parameter.by_reference and ("readonly" in parameter.words or "readnone" in parameter.words)

    def label(self, position: int) -> str:
        """`argument 2`, with its name if it has one."""
        names = self._written_names
        is_named = len(names) == len(self.routine.signature[1]) and not re.fullmatch(
            r"v?\d+", names[position]
        )
        return f"argument {position} ({names[position]})" if is_named else f"argument {position}"

    @cached_property
    def _written_names(self) -> list[str]:
        header = re.search(
            rf'^define [^@\n]*@"?{re.escape(self.routine.name)}"?\(.*', self.source, re.MULTILINE
        )
        return re.findall(r'(?<=\s)%"?([-\w$.]{1,40})"?\s*[,)]', header[0]) if header else []
