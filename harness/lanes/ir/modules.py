"""A text as modules of functions and global variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from harness.kinds.llvm.canonical import SEPARATOR, canonical
from harness.kinds.llvm.lexer import NAME, mask, unmask
from harness.lanes.errors import NotModelled
from harness.lanes.ir.syntax import Instruction, Operand, Parser
from harness.lanes.ir.types import IrType
from harness.wording import clipped

_DEFINITION = re.compile(r"^define (.*) \{\n((?:[^}].*\n)*)\}$", re.MULTILINE)
_NAMED = re.compile(rf"^(?:attributes )?([@%!#]{NAME}) = (.*)", re.MULTILINE | re.ASCII)
_TRIPLE = re.compile(r'^target triple = "(.*)"', re.MULTILINE)
_GLOBAL = re.compile(f"@{NAME}", re.ASCII)
_LOCAL = re.compile(r"(%[vb]\d+)\b", re.ASCII)
_ATTRIBUTE = re.compile(r'("[^"]*") ?= ?("[^"]*")')


class Statement:
    """One instruction in its place. Canonical text names values `%v0`, `%v1`, … and blocks `%b0`, …"""

    __slots__ = ("function", "names", "result", "shape", "text")

    def __init__(self, function: str, text: str) -> None:
        self.function, self.text, self.result = function, text, ""
        if text[0] == "%":
            self.result, _, text = text.partition(" = ")
        parts = _LOCAL.split(text)
        self.shape, self.names = "%#".join(parts[::2]), parts[1::2]

    @property
    def opcode(self) -> str:
        return self.shape.partition(" ")[0]

    @property
    def names_a_type(self) -> bool:
        return self.shape.count("%") > len(self.names)

    def __str__(self) -> str:
        return clipped(unmask(self.text.partition(", !")[0]), 160)


class Parameter(NamedTuple):
    name: str
    type: IrType
    words: Mapping[str, list[str]]
    by_reference: IrType | None
    """The type of the value, where the parameter is only a pointer to it."""


class Variable(NamedTuple):
    type: IrType
    space: int
    is_constant: bool
    initial: Operand | None


@dataclass(eq=False)
class Routine:
    """A function with a body."""

    module: ParsedModule
    symbol: str
    header: str
    body: str

    @cached_property
    def name(self) -> str:
        return unmask(self.symbol)[1:].strip('"')

    @cached_property
    def keywords(self) -> list[str]:
        """The linkage, calling convention and so on, which stand before the name."""
        return self.header.partition(self.symbol)[0].split()

    @property
    def is_kernel(self) -> bool:
        return any(word.endswith("_kernel") for word in self.keywords)

    @cached_property
    def blocks(self) -> dict[str, list[Statement]]:
        found: dict[str, list[Statement]] = {}
        block: list[Statement] = []
        for line in self.body.splitlines():
            if line[0] == " ":
                block.append(Statement(self.name, line[2:]))
            else:
                block = found["%" + line[:-1]] = []
        return found

    @cached_property
    def used_names(self) -> frozenset[str]:
        return frozenset(name for block in self.blocks.values() for each in block for name in each.names)

    @cached_property
    def signature(self) -> tuple[IrType, list[Parameter]]:
        before, _, after = self.header.partition(self.symbol)
        head, parser = self.module.parser(before), self.module.parser(after)
        head.words()

        def parameter() -> Parameter:
            if parser.next == "...":
                raise NotModelled("a function with variable arguments")
            type_, words = parser.type(), parser.words()
            passed = words.get("byref") or words.get("byval")
            return Parameter(parser.take(), type_, words, self.module.type(passed) if passed else None)

        parser.expect("(")
        return head.type(), parser.listed(parameter, ")")

    @cached_property
    def _header_with_groups(self) -> str:
        groups = [self.module.named.get(group, "") for group in re.findall(r"#\d+", self.header)]
        return " ".join([self.header, *groups])

    @cached_property
    def attributes(self) -> dict[str, str]:
        """Those that have a string for their value."""
        pairs = _ATTRIBUTE.findall(self._header_with_groups)
        return {unmask(key)[1:-1]: unmask(value)[1:-1] for key, value in pairs}

    @property
    def flushes_denormals(self) -> bool:
        """LLVM 22 says `"denormal-fp-math"="preserve-sign"`, and later `denormal_fpenv(preservesign)`."""
        return bool(re.search(r"preserve-?sign|positive-?zero", unmask(self._header_with_groups)))

    def metadata(self, name: str) -> list[int]:
        found = re.search(rf"!{name} (!\d+)", self.header)
        return self.module.numbers(found[1]) if found else []

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The globals and functions that it names, itself or through the functions that it calls."""
        found, waiting = {self.symbol}, [self]
        while waiting:
            new = set(_GLOBAL.findall(waiting.pop().body)) - found
            found |= new
            waiting += [self.module.routines[name] for name in new if name in self.module.routines]
        return frozenset(found)


class ParsedModule:
    def __init__(self, text: str) -> None:
        self.triple = unmask('"' + "".join(_TRIPLE.findall(text)[-1:]) + '"')[1:-1]
        self.named: dict[str, str] = dict(_NAMED.findall(text))
        """What follows the `=` of each global, type, attribute group and metadata node."""
        self.routines: dict[str, Routine] = {}
        for header, body in _DEFINITION.findall(text):
            symbol = _GLOBAL.findall(header)[0]
            self.routines[symbol] = Routine(self, symbol, header, body)
        self.pointer_bits: tuple[tuple[int, int], ...] = ()
        """By address space, where it is not 64. The target sets this."""
        self._types = tuple((name, text) for name, text in self.named.items() if name[0] == "%")

    @cached_property
    def referred_to(self) -> set[str]:
        """The functions and variables that another one names."""
        found = set(_GLOBAL.findall(" ".join(self.named.values())))
        for symbol, routine in self.routines.items():
            found |= set(_GLOBAL.findall(routine.body)) - {symbol}
        return found

    def parser(self, text: str) -> Parser:
        return Parser(text, self.named, dict(self.pointer_bits))

    def type(self, tokens: list[str]) -> IrType:
        return self.parser(" ".join(tokens)).type()

    def instruction(self, statement: Statement) -> Instruction:
        return _instruction(statement.shape, self._types if statement.names_a_type else (), self.pointer_bits)

    def numbers(self, node: str) -> list[int]:
        return [int(number) for number in re.findall(r"\bi\d+ (-?\d+)", self.named.get(node, ""))]

    def variable(self, symbol: str) -> Variable:
        parser = self.parser(self.named.get(symbol, ""))
        words = parser.words()
        if "global" not in words and "constant" not in words:
            raise NotModelled(f"the address of {unmask(symbol)}")
        type_ = parser.type()
        initial = parser.value(type_) if parser.next not in ("", ",") and parser.next[0] != "#" else None
        return Variable(type_, int(words.get("addrspace", ["0"])[0]), "constant" in words, initial)


@lru_cache(maxsize=1 << 14)
def _instruction(
    shape: str, named: tuple[tuple[str, str], ...], pointer_bits: tuple[tuple[int, int], ...]
) -> Instruction:
    return Parser(shape, dict(named), dict(pointer_bits)).instruction()


def read(text: str) -> list[ParsedModule]:
    masked = mask(canonical(text.removeprefix("\ufeff")))
    return [ParsedModule(part) for part in masked.split(SEPARATOR) if part]
