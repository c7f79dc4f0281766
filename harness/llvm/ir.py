"""Canonical IR as functions and globals, which is all the structure that the invariants need.

The text stays masked, so that no pattern can match inside a string.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from harness.kinds.llvm.canonical import SEPARATOR, canonical
from harness.kinds.llvm.lexer import NAME, items, mask, operands, string_value, unmask
from harness.llvm import archs

GLOBAL = re.compile(f"@{NAME}", re.ASCII)

_DEFINITION = re.compile(r"^(define .*) \{\n((?:[^}].*\n)*)\}$", re.MULTILINE)
_NAMED = re.compile(rf"^([@%]{NAME}) = (.*)", re.MULTILINE | re.ASCII)
_GROUP = re.compile(r"^attributes (#\d+) = \{(.*)\}", re.MULTILINE)
_CALL = re.compile(r"^  (?:(%\S+) = )?(?:\w*tail )?(?:call|invoke) (.*)", re.MULTILINE)
_INDIRECT_CALL = re.compile(r" %v\d+\(")


class Call(NamedTuple):
    result: str  # Empty if there is none.
    callee: str  # `@name`, or `%value` for an indirect call.
    arguments: list[str]  # The last item of each argument, which for a local or an integer is its value.
    attributes: Mapping[str, str]


@dataclass(frozen=True)
class IrFunction:
    name: str
    is_kernel: bool
    parameters: list[str]
    attributes: Mapping[str, str]  # A keyword's value is empty.
    body: str
    groups: Mapping[str, str]

    def __str__(self) -> str:
        return unmask(self.name)

    @cached_property
    def references(self) -> frozenset[str]:
        return frozenset(GLOBAL.findall(self.body))

    @cached_property
    def calls(self) -> list[Call]:
        """Returns the function's calls, except those of inline assembly."""
        return [
            Call(result, *call)
            for result, text in _CALL.findall(self.body)
            if (call := _signature(items(text), self.groups))
        ]

    @property
    def calls_indirectly(self) -> bool:
        return bool(_INDIRECT_CALL.search(self.body))

    def arch(self, of_case: str) -> str:
        """Returns the case's arch, or the function's `target-cpu` if only that is a known arch."""
        own = self.attributes.get("target-cpu")
        return own if own and not archs.facts(of_case) and (of_case == "-" or archs.facts(own)) else of_case


@dataclass(frozen=True)
class IrModule:
    functions: Mapping[str, IrFunction]  # Definitions only, without declarations.
    named: Mapping[str, str]  # What follows the `=` of each global and type.


@lru_cache(maxsize=1)  # A family's invariants run one after another on the same text.
def modules(text: str) -> list[IrModule]:
    masked = mask(canonical(text.removeprefix("\ufeff")))
    return [_module(part) for part in masked.split(SEPARATOR) if part]


def _module(text: str) -> IrModule:
    groups = dict(_GROUP.findall(text))
    return IrModule(
        {function.name: function for function in _functions(text, groups)}, dict(_NAMED.findall(text))
    )


def _functions(text: str, groups: Mapping[str, str]) -> Iterator[IrFunction]:
    for header, body in _DEFINITION.findall(text):
        parts = items(header)
        if signature := _signature(parts, groups):
            name, parameters, attributes = signature
            is_kernel = any(part.endswith("_kernel") or part == "cc91" for part in parts[: parts.index(name)])
            yield IrFunction(name, is_kernel or " cc 91 " in header, parameters, attributes, body, groups)


def _signature(parts: list[str], groups: Mapping[str, str]) -> tuple[str, list[str], dict[str, str]] | None:
    # Take the last name that parentheses follow, since a named type before a function type looks alike.
    for at in range(len(parts) - 1, 0, -1):
        if parts[at][0] == "(" and parts[at - 1][0] in "@%":
            values = [operand[-1] for operand in operands(parts[at])]
            written = " ".join(groups.get(part, part) for part in parts[at + 1 :])
            return parts[at - 1], values, _attributes(written)
    return None


@lru_cache(maxsize=256)
def _attributes(written: str) -> dict[str, str]:
    found: dict[str, str] = {}
    key = previous = ""
    for item in items(written):
        word = string_value(item).decode(errors="replace") if item[0] == '"' else item
        if previous == "=":
            found[key] = word
        elif item != "=":
            key = word
            found[key] = ""
        previous = item
    return found
