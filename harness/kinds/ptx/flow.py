"""PTX laid out for diffing. A register belongs to the first instruction that writes it.

That instruction is shown as an assignment, `%r5 = add.s32 %r3, 2`. Any later write is shown as it was
written. A register that first appears in a vector gets a line of its own, `%r5 = .reg .b32`.
"""

import re
from collections.abc import Iterator

from harness.kinds.llvm.lexer import unmask
from harness.kinds.outline import LABEL, SLOT, LineRole, Outline, SlottedLine, of_slots
from harness.kinds.ptx.canonical import BANK, NUMBERED, Item, parse
from harness.kinds.ptx.statements import NAME

_FUNCTION = re.compile(rf"\.(?:entry|func) ?(?:\([^()]*\) ?)?({NAME})")
_VARIABLE = re.compile(rf"(?<![\w.])({NAME})")
_FIRST_WRITE = re.compile(rf"((?:@!?\S+ )?([a-z][\w.:]*)) {NUMBERED.pattern}(?:,( .*))?;", re.ASCII)
_OPERATION = re.compile(r"(?:\0 = )?(?:@\S+ )?([^ ;(]*)")
_WIDTH = re.compile(r"\.(?:[bsuf]|bf)(16|32|64)(x2)?\b")


def outline(text: str) -> Outline:
    lines: list[SlottedLine] = []
    for number, item in enumerate(parse(text)):
        own = list(_lines(item, number))
        function = _FUNCTION.search(" ".join(item.lines[:4]))
        symbol = function or _VARIABLE.search(item.lines[0])
        name = symbol[1] if symbol and not item.lines[0].startswith(".target") else item.lines[0].split()[0]
        role = LineRole.CODE if "{" in item.lines else LineRole.OTHER
        lines += [own[0]._replace(starts=(name, role)), *own[1:]]
    return of_slots(lines, lambda key: key[1], _operation)


def _operation(shape: str) -> str:
    return LABEL if shape.endswith(":") else str(_OPERATION.findall(shape[:200])[0])


def _lines(item: Item, scope: int) -> Iterator[SlottedLine]:
    labels = {line[:-1] for line in item.lines if line[-1] == ":"}
    defined: set[str] = set()
    for line in item.lines:
        if line.startswith(".reg") and (bank := BANK.fullmatch(line)) and bank[2] in item.types:
            line = f".reg {bank[1]}{bank[2]}<>;"
        own = line[:-1] if line[-1] == ":" else ""
        write = _FIRST_WRITE.fullmatch(line)
        if write and write[3][0] == "%" and write[3] in item.names and write[3] not in defined:
            own, declared = write[3], _type(item, write[3])
            unusual = "" if declared == _usual_type(write[2]) else f" as {declared}"
            line = f"{own} = {write[1]}{write[4] or ''}{unusual}"
        is_new = own in item.names and own not in defined
        defined.add(own)
        pieces = NUMBERED.split(line)
        names = [name for name in pieces[1::2] if name in item.names]
        for name in names:
            if name not in defined and name not in labels:
                defined.add(name)
                yield SlottedLine(f"{SLOT} = .reg {_type(item, name)}", [(scope, name)])
        pieces[::2] = map(unmask, pieces[::2])
        pieces[1::2] = [SLOT if name in item.names else name for name in pieces[1::2]]
        shape = "".join(pieces)
        # Only a definition may start with a slot.
        yield SlottedLine(shape if is_new or shape[0] != SLOT else f" {shape}", [(scope, n) for n in names])


def _type(item: Item, name: str) -> str:
    return item.types.get(name.rstrip("0123456789"), "undefined")


def _usual_type(opcode: str) -> str:
    """The type that LLVM gives the register which `opcode` writes."""
    if opcode.startswith("setp") or not (width := _WIDTH.search(opcode)):
        return ".pred"
    return f".b{int(width[1]) * (2 if width[2] or '.wide' in opcode else 1)}"
