"""A function's header and body, with locals named by position: `%v0`, `%v1`, ... and `%b0`, `%b1`, ..."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import chain, count, islice

from harness.kinds.llvm import attributes, statements
from harness.kinds.llvm.lexer import items, operands, regroup, replaced, spaced, spelled
from harness.kinds.llvm.memo import memo
from harness.kinds.llvm.metadata import without_debug
from harness.kinds.llvm.statements import Statement, StatementForm

POSITIONAL = re.compile(r"%[vb]\d+")

# `%` and an optional NAME, spelt in the way that `re` matches fastest.
_LOCAL = re.compile(r'(%(?:[0-9]++|[-a-zA-Z0-9_$.]++|"[^"]*+"|))')
_POSITIONAL_TOKEN = re.compile(rf"({POSITIONAL.pattern})(?![-\w$.])", re.ASCII)
_LABEL = re.compile(r"^(b\d+)(?=:$)", re.MULTILINE)
# Only for speed: the statement parser drops these too, but their numbers make every line unique.
_LOCATION = re.compile(r", !dbg !\d+", re.ASCII)
_DEBUG_RECORD = re.compile(r"#dbg_\w+\((?>(?:[^()]++|\([^()]*+\))*)\)")


# Formatting a name costs more than defining it.
_FIRST = {prefix: [f"{prefix}{number}" for number in range(1024)] for prefix in ("%v", "%b")}


def _positional(prefix: str, start: int) -> Iterator[str]:
    later = map(f"{prefix}{{}}".format, count(len(_FIRST[prefix])))
    return islice(chain(_FIRST[prefix], later), start, None)


class Locals:
    """Gives each argument, result and block its positional name."""

    def __init__(self, arguments: dict[str, str]) -> None:
        self.renamed = dict(arguments)  # In order of definition.
        self.values = _positional("%v", len(arguments))
        self.blocks = _positional("%b", 0)

    def define(self, positional: Iterator[str], name: str | None) -> str:
        if name is None or name == '%""':
            name = f"%{next(filter(None, map(_number, reversed(self.renamed))), 0)}"
        if name not in self.renamed:  # A name defined twice stays so: broken IR must not pass as sound.
            self.renamed[name] = next(positional)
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
            argument += [local.define(local.values, written)] if local else []
    parts[at] = regroup(parts[at], arguments)
    at += 1
    at += parts[at : at + 1] in (["unnamed_addr"], ["local_unnamed_addr"])
    at += 2 * (parts[at : at + 1] == ["addrspace"])
    return name, attributes.mark(parts, at)


@memo(2048)
def _head(text: str) -> tuple[str, str, dict[str, str]]:
    local = Locals({})
    name, parts = header(text, local)
    return name, spaced(parts), local.renamed


def definition(head: str, body: str, types: Set[str]) -> tuple[str, str, dict[str, str]]:
    """A function's name, its text, and the positional name of each local."""
    name, text, arguments = _head(head)
    local = Locals(arguments)
    text = f"{text} {{\n{_body(body, local, types)}}}"
    numbers = list(filter(None, map(_number, local.renamed)))
    if numbers == sorted(numbers):
        return name, text, local.renamed
    # LLVM refuses this function, so its numbers stay: broken IR must not pass as sound.
    kept = {new: written for written, new in local.renamed.items() if _number(written)}
    text = replaced(_POSITIONAL_TOKEN, lambda new: kept.get(new, new), text)
    text = replaced(_LABEL, lambda new: kept.get(f"%{new}", f"%{new}")[1:], text)
    return name, text, {written: kept.get(new, new) for written, new in local.renamed.items()}


@memo(16384)
def _number(name: str) -> int:
    """From 1 for an unnamed local, and 0 for a named one."""
    return int(name[1:21]) + 1 if name[1:].isdigit() else 0


def _body(body: str, local: Locals, types: Set[str]) -> str:
    if "dbg" in body:
        body = _DEBUG_RECORD.sub(" ", _LOCATION.sub("", body))
    pieces = _LOCAL.split(body)
    written = list(map(spelled, pieces[1::2]))
    lines, names = _lines(statements.parse("% ".join(pieces[::2])), written, local)
    renamed = local.renamed
    try:
        resolved = list(map(renamed.__getitem__, names))
    except KeyError:
        resolved = [renamed.get(name) or foreign(name, types) for name in names]
    if not renamed.keys().isdisjoint(types):
        is_value = [slot for line in lines for slot in statements.value_slots(line.replace("%%v", "v"))]
        for at, name in enumerate(names):
            if name in types and not is_value[at]:
                resolved[at] = name
    return "".join(lines) % tuple(resolved)


def _lines(body: Iterable[Statement], written: list[str], local: Locals) -> tuple[list[str], list[str]]:
    """Defines every local. Returns format strings, and those of `written` that fill their slots."""
    lines: list[str] = []
    names: list[str] = []
    at, kept_from, in_block = 0, 0, False
    renamed, values = local.renamed, local.values
    named, effect, label = (
        StatementForm.NAMED,
        StatementForm.EFFECT,
        StatementForm.LABEL,
    )  # An enum is slow to look into.
    for role, text, slots, terminates in body:
        if in_block and role is named and (name := written[at]) != '%""':
            if name not in renamed:  # As `define`, without a call for most lines.
                renamed[name] = next(values)
        elif in_block and role is effect:
            pass
        elif role is label:
            text = f"{local.define(local.blocks, text)[1:]}:\n"
        elif role is StatementForm.DEBUG:
            names += written[kept_from:at]
            kept_from = at = at + slots
            continue
        else:
            if not in_block and role is not StatementForm.DIRECTIVE:
                lines.append(f"{local.define(local.blocks, None)[1:]}:\n")
            if role is named and written[at] == '%""':
                names += written[kept_from:at]
                role, text, kept_from = StatementForm.UNNAMED, text.replace("%s = ", "", 1), at + 1
            if role is StatementForm.UNNAMED:
                text = f"  %{local.define(values, None)} = {text[2:]}"
            elif role is named:
                local.define(values, written[at])
        lines.append(text)
        at += slots
        in_block = not terminates
    return lines, names + written[kept_from:at]


def foreign(name: str, types: Set[str] = frozenset()) -> str:
    """A type, or a value that nothing defines, which must not come to mean another."""
    return name if name in types or not POSITIONAL.fullmatch(name) else f"{name}.undefined"
