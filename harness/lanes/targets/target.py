"""What the emulator must know of a kind of GPU. Everything else in this package is common to all."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness.kinds.llvm.lexer import unmask
from harness.lanes.errors import NotModelled
from harness.lanes.instructions import accesses, assumptions, data_movement, floats, integers, opencl
from harness.lanes.instructions.site import Registers, Rule, Site
from harness.lanes.machine.layout import Extents

_TYPE_SUFFIX = re.compile(r"(\.(v\d+)?(i\d+|b?f\d+|p\d+\w*|half|bfloat|float|double|sl_\w+)|_\d?[fiu]\d+)$")


class RuleTable:
    """Rules by opcode or callee. A name stands for all its overloads, and `name.*` for all below it."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules = integers.RULES | floats.RULES | data_movement.RULES | accesses.RULES | assumptions.RULES
        self._rules |= opencl.RULES | dict(rules)
        self._found: dict[str, Rule] = {}

    def __getitem__(self, opcode: str) -> Rule:
        if opcode not in self._found:
            self._found[opcode] = self._find(opcode)
        return self._found[opcode]

    def _find(self, opcode: str) -> Rule:
        name = opcode.lstrip("@")
        if mangled := re.match(r"_Z(\d+)(\w+)", name):
            names = ["_Z" + mangled[2][: int(mangled[1])]]
        else:
            names = [name]
            while (shorter := _TYPE_SUFFIX.sub("", names[-1])) != names[-1]:
                names.append(shorter)
            names += [name[: dot.end()] + "*" for dot in re.finditer(r"\.", name)][::-1]
        for each in names:
            is_callee = "." in each or each.startswith("_")  # A function may be called `add`.
            if each in self._rules and is_callee == (name != opcode):
                return self._rules[each]
        raise NotModelled(f"`{unmask(name)}`")


@dataclass(frozen=True)
class Processor:
    """One arch, as one function is compiled for it."""

    name: str
    wave: int
    sees_waves: bool
    """Whether the function calls anything that might depend on the size of a wave."""
    local_space: int
    local_bytes: int
    """The address space and size of the memory that a workgroup shares."""
    constant_spaces: tuple[int, ...]
    """The address spaces of memory that does not change while a kernel runs."""
    rules: RuleTable
    wide_pointer: Callable[[Site, Registers], accesses.Pointer]
    """How to load and store through a pointer of more than 64 bits."""
    block: Extents | None
    """The block that the function requires."""
    items: range
    """How many work-items it allows in a workgroup."""
    has_limit: bool
    """Whether the function itself says so."""
    local_pointer: type[accesses.Pointer]
    """How to load and store in the memory that a workgroup shares."""

    def rule(self, opcode: str) -> Rule:
        return self.rules[opcode]
