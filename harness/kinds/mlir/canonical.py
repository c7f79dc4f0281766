"""MLIR as canonical text, and laid out for diffing.

Each dialect has a grammar of its own, so the text is read by lines and tokens. It takes one operation to a
line, as MLIR prints them.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from harness.kinds.llvm.lexer import conceal, unmask
from harness.kinds.mlir import locations, names
from harness.kinds.mlir.names import Line, Name
from harness.kinds.outline import ARGUMENT, LABEL, SLOT, LineRole, Outline, SlottedLine, of_slots

_STRING_OR_COMMENT = re.compile(r'"((?:[^"\\\f\v]|\\["\\nt]|\\[0-9a-fA-F]{2})*)"|//.*|".*')
_SPACE = re.compile(r"[ \t]+")
_COMMA = re.compile(r" ?, ?")
_FUNCTION = re.compile(r'"?[\w.]*func"?[ (].*?(?:@|sym_name = )("[^"]*"|[\w$.]+)')
_OPERATION = re.compile(r'(?:\0[^=]*= )?["#!]?([\w$.]+|\S?)')
_PREFIXES = {"%": "%v", "^": "^bb", "#": "#attr", "!": "!type"}


def canonicalize(text: str) -> str:
    numbers: dict[str, dict[Name, int]] = {sigil: {} for sigil in _PREFIXES}

    def spelt(name: Name) -> str:
        known = numbers[name.written[0]]
        return f"{_PREFIXES[name.written[0]]}{known.setdefault(name, len(known))}"

    printed = []
    for line in _parse(text):
        words = [*map(spelt, line.names), "\n"]
        printed += ["  " * min(line.depth, 20), *(a + b for a, b in zip(line.pieces, words, strict=True))]
    return unmask("".join(printed))


@lru_cache(maxsize=2)  # Both sides of a comparison are hashed, and then outlined.
def _parse(text: str) -> list[Line]:
    lines = filter(None, map(_normal, re.split(r"[\r\n]", text)))
    return names.resolved(locations.dropped(list(lines)))


def _normal(line: str) -> str:
    """Returns a line evenly spaced, without its comment, and with its strings masked as in LLVM IR."""
    pieces, at = [], 0
    for part in _STRING_OR_COMMENT.finditer(line):
        pieces.append(line[at : part.start()])
        at = part.end()
        if part[1] is not None:
            pieces.append(conceal(part[1]))
        elif part[0][0] == '"' or locations.is_in_angles("".join(pieces)):
            # A string that is broken, or a dialect's own text, in which `//` starts no comment.
            pieces.append(part[0])
    return _COMMA.sub(", ", _SPACE.sub(" ", "".join([*pieces, line[at:]]))).strip(" ")


def outline(text: str) -> Outline:
    return of_slots(list(_slotted(_parse(text))), lambda name: name.written, _operation)


def _slotted(lines: list[Line]) -> Iterator[SlottedLine]:
    """Replaces names by slots. A name that starts no line, such as an argument, gets a line of its own."""
    leading = {line.names[0] for line in lines if line.names and not line.pieces[0]}
    defined: set[Name] = set()
    for number, (pieces, used, _) in enumerate(lines):
        shape = SLOT.join(map(unmask, pieces))
        if shape[0] == SLOT and used[0] in defined:
            shape = f" {shape}"  # Only a definition may start with a slot.
        elif shape[0] == SLOT:
            defined.add(used[0])
        function = _FUNCTION.match(shape)
        name = f"@{function[1]}" if function else "" if number == 0 else None
        yield SlottedLine(shape, used, None if name is None else (name, LineRole.CODE))
        for each in used:
            if each not in leading and each not in defined:
                defined.add(each)
                yield SlottedLine(f"{SLOT} = {ARGUMENT}", [each])


def _operation(shape: str) -> str:
    if shape.startswith(SLOT) and shape.endswith(":"):
        return LABEL
    return str(_OPERATION.findall(shape[:300].lstrip(" "))[0])
