"""What an edit may differ in from case to case, and yet gives a stray away when all others agree."""

import itertools
from collections.abc import Iterable, Sequence

from harness.causes.diff.matching import Side
from harness.causes.diff.signatures import digest, has_effect
from harness.causes.diff.tokens import abstracted, types_of
from harness.kinds.outline import ARGUMENT, ATTRIBUTE

_FARTHEST = 64  # Lines.


def of_lines(sides: Iterable[tuple[Side, Sequence[int]]]) -> tuple[str, ...]:
    """Of lines that came or went: their types, their constants in order, what they read, and where."""
    types, constants, reads, between = (list[object]() for _ in range(4))
    for side, lines in sides:
        if lines and not side.operations[lines[0]].startswith(ATTRIBUTE):
            own, shapes = set(lines), [side.shapes[line] for line in lines[: 4 * _FARTHEST]]
            types += map(types_of, shapes)
            constants += [abstracted(shape)[1] for shape in shapes]
            reads += [source(side, use) for line in lines for use in side.uses[line] if use not in own]
            between += _effects(side, range(lines[0] - 1, -1, -1))[:1]
            between += _effects(side, range(lines[-1] + 1, len(side.shapes)))[:1]
    return tuple(digest(each)[:12] for each in (types, constants, reads, between))


def of_move(side: Side, crossed: Sequence[int]) -> tuple[str, ...]:
    return (" ".join(_effects(side, crossed)),)


def of_operands(side: Side, uses: Iterable[int]) -> tuple[str, ...]:
    return (" ".join(source(side, use) for use in uses),)


def source(side: Side, line: int) -> str:
    """The operation that gives a value; and of an argument, which one it is."""
    if side.operations[line] != ARGUMENT:
        return side.operations[line]
    earlier = itertools.takewhile(
        lambda at: side.operations[at] == ARGUMENT, range(line, max(0, line - _FARTHEST), -1)
    )
    return f"{ARGUMENT} {len(list(earlier))}"


def _effects(side: Side, lines: Sequence[int]) -> list[str]:
    return [name for line in lines[:_FARTHEST] if has_effect(name := side.operations[line])]
