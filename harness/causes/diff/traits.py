"""The types, operands and place of an edit, in words. They show how a stray differs from similar cases."""

import itertools
from collections.abc import Iterable, Sequence

from harness.causes.diff.matching import Side
from harness.causes.diff.signatures import LONGEST_SEQUENCE, LineShape, digest
from harness.causes.diff.tokens import abstracted, types_of
from harness.kinds.outline import ARGUMENT, ATTRIBUTE

_MOST_ARGUMENTS = 64
_MOST_WORDS = 6


def of_lines(sides: Iterable[tuple[Side, Sequence[int]]]) -> tuple[str, str, str]:
    """Returns the types, constants and operands of added or removed lines."""
    types, constants, reads = (list[str]() for _ in range(3))
    size = 0
    for side, lines in sides:
        if lines and not side.operations[lines[0]].startswith(ATTRIBUTE):
            own, shapes = set(lines), [side.shapes[line] for line in lines]
            types += [word for shape in shapes for word in types_of(shape)]
            constants += [word for shape in shapes for word in abstracted(shape)[1]]
            reads += [source(side, use) for line in lines for use in side.uses[line] if use not in own]
            size += len(lines)
    # The signature of a short edit already has its constants in order.
    ordered = phrase("with constants", constants) if size > LONGEST_SEQUENCE else ""
    return phrase("on", types), ordered, phrase("reading", reads)


def of_operands(side: Side, uses: Iterable[int]) -> str:
    return phrase("reading", [source(side, use) for use in uses])


def source(side: Side, line: int) -> str:
    """Names the operation that gives a value: an argument by its number, and a call by its intrinsic."""
    operation = side.operations[line]
    if operation != ARGUMENT:
        return LineShape(operation, side.shapes[line]).name if operation == "call" else operation
    earlier = itertools.takewhile(
        lambda at: side.operations[at] == ARGUMENT, range(line, max(0, line - _MOST_ARGUMENTS), -1)
    )
    return f"{ARGUMENT} {len(list(earlier))}"


def phrase(lead: str, words: Sequence[str]) -> str:
    """Joins words into a phrase. A long list is cut and ends in its digest, so phrases stay distinct."""
    if len(words) <= _MOST_WORDS:
        return f"{lead} {', '.join(words)}" if words else ""
    return f"{lead} {', '.join(list(dict.fromkeys(words))[:_MOST_WORDS])}… ({digest(words)[:8]})"
