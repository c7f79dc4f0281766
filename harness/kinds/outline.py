"""The two forms in which a kind hands a text to the differ: lines that use each other, or a tree."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple

SLOT = "\0"
"""Stands in a shape for a local name. A shape that starts with it defines that name."""

ARGUMENT = "argument"
ATTRIBUTE = "attribute"
LABEL = "label"


class LineRole(Enum):
    CODE = auto()
    DECLARATION = auto()  # It is added and removed with the lines that use it.
    OTHER = auto()


class Section(NamedTuple):
    name: str  # Pairs it with the other side's section, and heads it in a diff.
    role: LineRole
    lines: range


@dataclass
class Outline:
    """Lines without their local names, which is what makes renumbering invisible."""

    # Gives a shape's opcode, or the like. It is empty if the kind has no opcodes.
    operation: Callable[[str], str]
    shapes: list[str] = field(default_factory=list)
    uses: list[tuple[int, ...]] = field(default_factory=list)  # For each slot that is read, its line.
    names: dict[int, str] = field(default_factory=dict)  # What the emitter called each line's result.
    sections: list[Section] = field(default_factory=list)


def of_lines(text: str) -> Outline:
    """Outlines text that has no structure. Text holds no NUL, so no line has a slot."""
    *lines, last = text.replace(SLOT, "\\0").split("\n")
    lines += [last, "\\ no line end"] if last else []
    whole = Section("", LineRole.CODE, range(len(lines)))
    return Outline(lambda shape: "", lines, [()] * len(lines), {}, [whole])


@dataclass(frozen=True)
class Tree:
    """Dicts and lists, whose leaves are strings that hold a scalar as it is spelt."""

    root: object


class SlottedLine(NamedTuple):
    shape: str
    keys: Sequence[Hashable] = ()  # For each slot, what stands there.
    starts: tuple[str, LineRole] | None = None  # The section that begins with this line.


def of_slots(
    lines: Sequence[SlottedLine], name_of: Callable[[Any], str], operation: Callable[[str], str]
) -> Outline:
    """Links each slot to the line that defines its key, which is the one line whose shape starts with it."""
    defining = {line.keys[0]: at for at, line in enumerate(lines) if line.shape.startswith(SLOT)}
    found = Outline(operation, names={at: name_of(key) for key, at in defining.items()})
    for shape, keys, _ in lines:
        found.shapes.append(shape)
        found.uses.append(tuple(defining[key] for key in keys[shape.startswith(SLOT) :]))
    starts = {0: ("", LineRole.OTHER)} | {at: line.starts for at, line in enumerate(lines) if line.starts}
    for start, end in pairwise([*starts, len(lines)]):
        found.sections.append(Section(*starts[start], range(start, end)))
    return found
