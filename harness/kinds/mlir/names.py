"""Decides which values, blocks and aliases of a text are the same one.

A name may be used again once its region has closed, so `%0` in two functions is two values. Taking two
values for one only keeps their names from being cosmetic, but taking one for two would hide a change. So
a name is split only where each of its parts has a definition that is recognized.
"""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

_ID = r"(?:[0-9]+|[A-Za-z$._-][\w$.-]*)"
_NAME = re.compile(rf"([%^]{_ID}|[#!][A-Za-z_$-][\w$-]*(?![\w$.<-]))", re.ASCII)
_BRACE = re.compile("[{}]")
_RESULTS = re.compile(rf"%{_ID}(?: ?: ?\d+)?(?:, %{_ID}(?: ?: ?\d+)?)* ?=", re.ASCII)
# In the header of a region: `%a: i32`, `%i = %c0`, and `(%i, %j)` before `in` or `=`.
_ARGUMENT = re.compile(rf"(?:^|(?<=[(,]) ?)(%{_ID}):|(%{_ID}) ?=|\((%[^()]*)\) ?(?:in|=) ?\(", re.ASCII)
_ATTRIBUTE = re.compile(r'(?:"[^"]*"|[\w$.]+) ?(?:[=,]|$)', re.ASCII)


@dataclass(eq=False)
class Name:
    written: str
    is_defined: bool = False


class Line(NamedTuple):
    pieces: list[str]  # The text around the names.
    names: list[Name]
    depth: int  # In regions.


def resolved(lines: list[str]) -> list[Line]:
    found = _Scopes(frozenset()).read(lines)
    free = {name.written for line in found for name in line.names if not name.is_defined}
    return _Scopes(free).read(lines) if any(name[0] in "%^" for name in free) else found


class _Scopes:
    def __init__(self, unsplit: Set[str]) -> None:
        self._unsplit = unsplit
        self._values: dict[str, Name] = {}  # The names that are visible here, and the aliases.
        self._owned: list[list[str]] = [[]]  # For each open region, the values that go out of scope with it.
        self._blocks: list[dict[str, Name]] = [{}]
        self._braces: list[bool] = []  # For each open brace, whether it starts a region.
        self._arguments: list[str] = []  # The arguments of a region that has not opened yet.

    def read(self, lines: list[str]) -> list[Line]:
        pairs = zip(lines, [*lines[1:], ""], strict=False)
        return [self._line(line, line.endswith("{") and not _ATTRIBUTE.match(after)) for line, after in pairs]

    def _line(self, line: str, opens: bool) -> Line:
        is_header = opens or line.endswith(",") or line[0] == "^" or bool(self._arguments)
        results = _RESULTS.match(line)
        own = (
            set(_NAME.findall(results[0]))
            if results
            else set(_NAME.findall(line)[:1] if line[0] in "^#!" else ())
        )
        groups = _ARGUMENT.findall(line, results.end() if results else 0) if is_header else []
        arguments = set(_NAME.findall(" ".join(map(" ".join, groups))))

        pieces, names = _NAME.split(line), []
        depth = len(self._owned) - 1 - (line[0] in "}^" and len(self._owned) > 1)
        for at, piece in enumerate(pieces):
            if at % 2:
                names.append(self._name(piece, piece in own, piece in arguments, line[0] == "^"))
            elif "{" in piece or "}" in piece:
                self._take_braces(piece[:-1] if opens and at == len(pieces) - 1 else piece)
        if opens:
            self._braces.append(True)
            self._owned.append(self._arguments)
            self._blocks.append({})
            self._arguments = []
        elif not line.endswith(","):
            self._owned[-1] += self._arguments
            self._arguments = []
        return Line(pieces[::2], names, depth)

    def _name(self, written: str, is_own: bool, is_argument: bool, of_block: bool) -> Name:
        stays = written in self._unsplit or written[0] in "#!"
        known = self._blocks[-1] if written[0] == "^" and not stays else self._values
        if written not in known:
            known[written] = Name(written, is_argument)
            if written[0] == "%" and not stays:
                in_header = is_argument and not (is_own or of_block)
                (self._arguments if in_header else self._owned[-1]).append(written)
        known[written].is_defined |= is_own
        return known[written]

    def _take_braces(self, text: str) -> None:
        for brace in _BRACE.findall(text):
            if brace == "{":
                self._braces.append(False)
            elif self._braces and self._braces.pop():
                self._blocks.pop()
                for written in self._owned.pop():
                    del self._values[written]
