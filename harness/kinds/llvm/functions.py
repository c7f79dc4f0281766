"""A function's header and body, with locals named by position: `%v0`, `%v1`, ... and `%b0`, `%b1`, ..."""

import re
from collections.abc import Set
from functools import lru_cache

from harness.kinds.llvm import attributes, statements
from harness.kinds.llvm.lexer import NAME, items, operands, regroup, spaced, spelled
from harness.kinds.llvm.metadata import without_debug
from harness.kinds.llvm.statements import Role

POSITIONAL = re.compile(r"%[vb]\d+")

_LOCAL = re.compile(rf"(%{NAME}?)", re.ASCII)
# Only for speed: the statement parser drops these too, but their numbers make every line unique.
_LOCATION = re.compile(r", !dbg !\d+", re.ASCII)
_DEBUG_RECORD = re.compile(r"#dbg_\w+\((?:[^()]++|\([^()]*+\))*+\)")


class Locals:
    """Gives each argument, result and block its positional name."""

    def __init__(self) -> None:
        self.renamed: dict[str, str] = {}
        self._counts = {"%v": 0, "%b": 0}
        self._last_number = "-1"

    def copy(self) -> "Locals":
        other = Locals()
        other.renamed, other._counts = dict(self.renamed), dict(self._counts)
        other._last_number = self._last_number
        return other

    def define_values(self, names: list[str]) -> None:
        """As `define` for each of `names`, none of which is empty. Clears the list."""
        first, renamed = self._counts["%v"], self.renamed
        new = [name for name in dict.fromkeys(names) if name not in renamed]
        renamed |= {name: f"%v{number}" for number, name in enumerate(new, first)}
        self._counts["%v"] += len(new)
        for name in reversed(names):
            if name[1:].isdigit():
                self._last_number = name[1:]
                break
        names.clear()

    def define(self, prefix: str, name: str | None) -> str:
        if name is None or name == '%""':
            name = f"%{int(self._last_number[:20]) + 1}"
        if name[1:].isdigit():
            self._last_number = name[1:]
        if name not in self.renamed:  # A name defined twice stays so: broken IR must not pass as sound.
            self.renamed[name] = f"{prefix}{self._counts[prefix]}"
            self._counts[prefix] += 1
        return self.renamed[name]


def header(text: str, local: Locals | None) -> tuple[str, list[str]]:
    """The name and items of a definition's header or, without `local`, of a declaration."""
    parts = without_debug(items(text))
    at = next((at for at in range(1, len(parts)) if parts[at - 1][0] == "@" and parts[at][0] == "("), None)
    if at is None:
        return "", parts
    name, arguments = parts[at - 1], operands(parts[at])
    for argument in arguments:
        if argument != ["..."]:
            written = argument.pop() if len(argument) > 1 and argument[-1][0] == "%" else None
            argument += [local.define("%v", written)] if local else []
    parts[at] = regroup(parts[at], arguments)
    at += 1
    at += parts[at : at + 1] in (["unnamed_addr"], ["local_unnamed_addr"])
    at += 2 * (parts[at : at + 1] == ["addrspace"])
    return name, attributes.mark(parts, at)


@lru_cache(maxsize=2048)
def declaration(text: str) -> tuple[str, str]:
    """Its name and its text."""
    name, parts = header(text, None)
    return name, spaced(parts)


@lru_cache(maxsize=2048)
def _head(text: str) -> tuple[str, str, Locals]:
    local = Locals()
    name, parts = header(text, local)
    return name, spaced(parts), local


def definition(head: str, body: str, types: Set[str]) -> tuple[str, str, dict[str, str]]:
    """A function's name, its text, and the positional name of each local."""
    name, text, arguments = _head(head)
    local = arguments.copy()
    return name, f"{text} {{\n{_body(body, local, types)}}}", local.renamed


def _body(body: str, local: Locals, types: Set[str]) -> str:
    pieces = _LOCAL.split(_DEBUG_RECORD.sub(" ", _LOCATION.sub("", body)))
    written = list(map(spelled, pieces[1::2]))
    lines: list[str] = []  # Format strings, whose slots `names` fills.
    names: list[str] = []
    at, in_block = 0, False
    results: list[str] = []  # Named, and not yet defined.
    named, effect, debug = Role.NAMED, Role.EFFECT, Role.DEBUG
    for role, text, slots, terminates in statements.parse("% ".join(pieces[::2])):
        if in_block and (role is effect or (role is named and written[at] != '%""')):  # Most lines.
            if role is named:
                results.append(written[at])
            lines.append(f"  {text}\n")
            names += written[at : (at := at + slots)]
            in_block = not terminates
            continue
        if role is debug:
            at += slots
            continue
        if results:
            local.define_values(results)
        if role is Role.LABEL:
            lines.append(f"{local.define('%b', text)[1:]}:\n")
            in_block = True
            continue
        at += slots
        if not in_block and role is not Role.DIRECTIVE:
            lines.append(f"{local.define('%b', None)[1:]}:\n")
        in_block = not terminates
        if role is Role.UNNAMED or (role is Role.NAMED and written[at - slots] == '%""'):
            slots -= role is Role.NAMED
            text = f"%{local.define('%v', None)} = {text.removeprefix('%s = ')}"
        elif role is Role.NAMED:
            local.define("%v", written[at - slots])
        lines.append(f"  {text}\n")
        names += written[at - slots : at]

    local.define_values(results)
    renamed = local.renamed
    resolved = [renamed.get(name) or foreign(name, types) for name in names]
    if not types.isdisjoint(renamed):
        is_value = [slot for line in lines for slot in statements.value_slots(line.replace("%%v", "v"))]
        for at, name in enumerate(names):
            if name in types and not is_value[at]:
                resolved[at] = name
    return "".join(lines) % tuple(resolved)


def foreign(name: str, types: Set[str] = frozenset()) -> str:
    """A type, or a value that nothing defines, which must not come to mean another."""
    return name if name in types or not POSITIONAL.fullmatch(name) else f"{name}.undefined"
