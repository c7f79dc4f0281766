"""The statements of a function body, parsed with their local names taken out.

Without names, most lines of a module are lines seen before, so each is parsed once.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import chain
from operator import methodcaller

from harness.kinds.llvm import attributes, debug
from harness.kinds.llvm.lexer import Unbalanced, items, operands, spaced, spelled
from harness.kinds.llvm.memo import memo

_TERMINATORS = frozenset(
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable".split()
)
_BINARY = frozenset(
    "add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor icmp fcmp".split()
)
_CALLS = frozenset({"call", "invoke", "callbr"})
_WITH_RESULT = _BINARY | frozenset(
    """
    fneg extractelement insertelement shufflevector extractvalue insertvalue alloca load cmpxchg atomicrmw
    getelementptr trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr
    bitcast addrspacecast phi select freeze va_arg landingpad catchpad cleanuppad catchswitch
    """.split()
)
_TAIL = frozenset({"tail", "musttail", "notail"})
OPCODES = _TERMINATORS | _CALLS | _WITH_RESULT | _TAIL | {"store", "fence", "uselistorder"}
_OPENERS = OPCODES | {"%"}

# After one of these an opcode is part of the same statement, as in `atomicrmw volatile add`.
_BEFORE_OPCODE = _TAIL | {"=", "atomicrmw", "volatile", "elementwise"}
_CONSTANT_FLAG = re.compile(r"inbounds|nusw|nuw|nsw|exact|eq|ne|[us][gl][te]|[ou](eq|ne|[gl][te])|ord|uno")
_LABEL = re.compile(r'(?:[-\w$.]+|"[^"]*"):', re.ASCII)
_NUMBER = re.compile(r"-?[0-9][-+\w.]*", re.ASCII)
_WORD = re.compile(r"(?!(null|undef|poison|zeroinitializer)$)[a-z_]\w*", re.ASCII)
_TYPE = re.compile(r"[ib]\d+$|(ptr|void|label|token|half|bfloat|float|double|target)$|x86_|\w*fp128$|[\[{<]")
# A wrong split is safe: if a piece is not whole statements, the body takes the slow path.
_LINE_END = re.compile(r"\n(?![ \t]*+(?:i\d+ |\]|to |cleanup\s|catch |filter ))")


class StatementForm(Enum):
    LABEL = auto()
    NAMED = auto()
    UNNAMED = auto()  # It has a result, which takes the next free number.
    EFFECT = auto()
    DIRECTIVE = auto()  # No instruction, so it opens no block.
    DEBUG = auto()


_INSTRUCTIONS = (StatementForm.NAMED, StatementForm.UNNAMED, StatementForm.EFFECT)
_LOCATED = f", {debug.ATTACHMENT}"

ParsedStatement = tuple[StatementForm, str, int, bool]
"""Its role, its line with `%s` for each local (of a label: its name), their number, and if it ends a block.

A plain tuple, which unpacks several times faster than a named one.
"""


class _Fragment(Exception):
    """Raised for a line that is only part of a statement."""


def parse(body: str) -> Iterable[ParsedStatement]:
    """`body` has `% ` in place of each name that starts with `%`."""
    for lines in (methodcaller("split", "\n"), _LINE_END.split):  # The quicker way serves most functions.
        try:
            return chain.from_iterable(list(map(_line, lines(body))))
        except (Unbalanced, _Fragment):
            continue
    return map(_statement, _split(items(body)))


@memo(32768)
def _line(line: str) -> tuple[ParsedStatement, ...]:
    if line.endswith(_LOCATED) and line.count(_LOCATED) == 1:
        bare = _line(line.removesuffix(_LOCATED))
        if bare and bare[-1][0] in _INSTRUCTIONS and "!dbg" not in bare[-1][1]:
            return bare
    # Most new lines are known lines with another number at the end. In metadata the number may be dropped.
    rest, _, number = line.rpartition(" ")
    if number != "0" and _NUMBER.fullmatch(number) and "!" not in rest:
        *earlier, (role, text, slots, terminates) = _line(rest + " 0")
        return *earlier, (role, f"{text[:-2]}{number}\n", slots, terminates)
    parts = items(line)
    if parts and (not _starts(parts, 0) or parts[-1] in _BEFORE_OPCODE):
        raise _Fragment
    return tuple(map(_statement, _split(parts)))


def _starts(parts: list[str], at: int) -> bool:
    item = parts[at]
    if item == "%":
        return parts[at + 1 : at + 2] == ["="]
    if item not in OPCODES:
        return _is_label(item) or item.startswith("#dbg_")
    if at and parts[at - 1] in _BEFORE_OPCODE:
        return False
    # A constant expression has an opcode too, but its operands stand in parentheses.
    after = at + 1
    while after < len(parts) and _CONSTANT_FLAG.fullmatch(parts[after]):
        after += 1
    return after == len(parts) or not (parts[after][0] == "(" or parts[after] == "inrange")


def _is_label(item: str) -> bool:
    return item[-1] == ":" and bool(_LABEL.fullmatch(item))


def _split(parts: list[str]) -> list[list[str]]:
    found: list[list[str]] = []
    after_label = False
    for at, item in enumerate(parts):
        may_start = item in _OPENERS or item[-1] == ":" or item[0] == "#"
        if not found or (may_start and _starts(parts, at)) or after_label:
            found.append([])
            after_label = _is_label(item)
        found[-1].append(item)
    return found


def _opcode(parts: list[str]) -> str:
    rest = parts[2:4] if parts[1:2] == ["="] else parts[:2]
    return next((item for item in rest if item not in _TAIL), "")


def _statement(parts: list[str]) -> ParsedStatement:
    if _is_label(parts[0]):
        name = parts[0][:-1]
        quoted = name if name.isdigit() or name[0] == '"' else f'"{name}"'
        return StatementForm.LABEL, spelled("%" + quoted), 0, False
    opcode = _opcode(parts)
    if opcode != "uselistorder" and not opcode.startswith("#"):
        parts = debug.without_trailing(parts)
    if opcode in _CALLS:
        parts = attributes.mark(parts, _end_of_arguments(parts))
    text = f"  {spaced(parts)}\n"
    return _role(parts, opcode), text.replace("%", "%s"), text.count("%"), opcode in _TERMINATORS


def _role(parts: list[str], opcode: str) -> StatementForm:
    if parts[:2] == ["%", "="]:
        return StatementForm.NAMED
    if parts == ["#dbg_", "()"]:
        return StatementForm.DEBUG
    if opcode == "uselistorder":
        return StatementForm.DIRECTIVE
    # With typed pointers, `void ()*` is a result.
    returns = opcode in _CALLS and ("void" not in parts or "*" in parts)
    return StatementForm.UNNAMED if returns or opcode in _WITH_RESULT else StatementForm.EFFECT


def _end_of_arguments(call: list[str]) -> int:
    """The arguments are in the last parentheses that follow no keyword, as `(read)` follows `memory`."""
    for at in range(len(call) - 1, 0, -1):
        owner = call[at - 1]
        if call[at][0] == "(" and owner[0] != "!" and not _WORD.fullmatch(owner):
            return at + 1
    return len(call)


@memo(4096)
def value_slots(text: str) -> tuple[bool, ...]:
    """For each slot of a statement, whether a value stands there and not a type.

    An operand is a type and then a value, except where the grammar leaves the type out.
    """
    parts = items(text.replace("%s", "% "))
    if parts[:2] == ["%", "="]:
        return True, *_positions(parts[2:], _opcode(parts))
    return tuple(_positions(parts, _opcode(parts)))


def _positions(parts: list[str], opcode: str = "", typed: bool = False) -> list[bool]:
    found: list[bool] = []
    incoming = False  # Past the type of a phi.
    for item in parts:
        if item in (",", "to", "unwind", "catch", "filter"):
            typed = opcode in _BINARY
        elif item in ("within", "from"):
            typed = True
        elif item == "%":
            found.append(typed)
            typed = incoming = True
        else:
            if "%" in item:
                pair = opcode == "phi" and incoming and item[0] == "["
                for operand in operands(item):
                    found += _positions(operand, typed=pair)
            if _TYPE.match(item):
                typed = incoming = True
    return found
