"""Which instructions a change touched, so that `same` is said only if they all ran."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from rapidfuzz.distance import Levenshtein

from harness.lanes.errors import CannotRun
from harness.lanes.ir.modules import Routine, Statement

_NUMBERED = re.compile(r" #\d+|, ![\w.]+ !\d+")
_PHI_ENTRY = re.compile(r"\[([^\[\]]*), (%b\d+)\]")
_LOCAL = re.compile(r"%[vb]\d+\b")
_MOST_COMPARED = 1 << 32
_MOST_CONSTANTS = 6

Place = Statement | tuple[Statement, str]
"""An instruction, or the value that a `phi` takes from one block."""


@dataclass
class Touched:
    places: list[Place] = field(default_factory=list)
    constants: list[float] = field(default_factory=list)
    """What the changed comparisons compare with, if they are few."""


def _lines(routine: Routine) -> list[tuple[str, str, Statement | None]]:
    """For each label and instruction: its shape, the name that it defines, and the instruction."""
    found: list[tuple[str, str, Statement | None]] = []
    for label, block in routine.blocks.items():
        found.append(("label", label, None))
        for each in block:
            has_numbers = "!" in each.shape or " #" in each.shape
            found.append((_NUMBERED.sub("", each.shape) if has_numbers else each.shape, each.result, each))
    return found


def touched(old: Routine | None, new: Routine | None) -> Touched:
    """Aligns the two by shape. An instruction is unchanged if its partner uses its operands' partners."""
    sides = [_lines(each) if each else [] for each in (old, new)]
    pairs = list(_aligned(*([line[0] for line in side] for side in sides)))
    renamed = {sides[0][a][1]: sides[1][b][1] for a, b in pairs}
    renamed |= {name: name for name in _LOCAL.findall(old.header if old else "")}
    unchanged, found = set(), Touched()
    for a, b in pairs:
        (shape, _, before), (new_shape, _, after) = sides[0][a], sides[1][b]
        if not (before and after):
            continue
        if shape == new_shape and [renamed.get(name) for name in before.names] == after.names:
            unchanged |= {before, after}
        elif shape.startswith("phi") and new_shape.startswith("phi"):
            found.places += _changed_entries(before, after, renamed)
    for routine, side in zip((old, new), sides, strict=True):
        changed = [
            each for shape, _, each in side if each and each not in unchanged and shape != "unreachable"
        ]
        found.places += changed
        found.constants += [number for each in changed if routine for number in _compared_with(routine, each)]
    found.constants = list(dict.fromkeys(found.constants))
    if len(found.constants) > _MOST_CONSTANTS:
        found.constants = []
    return found


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    if len(old) * len(new) > _MOST_COMPARED:
        yield from ((at, at) for at in range(min(len(old), len(new))))
        return
    numbers: dict[str, int] = {}
    one, other = ([numbers.setdefault(shape, len(numbers)) for shape in side] for side in (old, new))
    for each in Levenshtein.opcodes(one, other):
        if each.tag in ("equal", "replace"):
            yield from zip(
                range(each.src_start, each.src_end), range(each.dest_start, each.dest_end), strict=True
            )


def _changed_entries(old: Statement, new: Statement, renamed: dict[str, str]) -> list[Place]:
    translated = _LOCAL.sub(lambda name: renamed.get(name[0], "%b999999999"), old.text)
    before = {label: value for value, label in _PHI_ENTRY.findall(translated)}
    entries = _PHI_ENTRY.findall(new.text)
    if before.keys() != {label for _, label in entries}:  # The blocks changed too, and must run themselves.
        return []
    return [(new, label) for value, label in entries if before[label] != value]


def _compared_with(routine: Routine, statement: Statement) -> Iterator[float]:
    if not statement.shape.startswith(("icmp", "fcmp", "switch")):
        return
    try:
        operands = routine.module.instruction(statement).operands
    except CannotRun:
        return
    for type_, value in operands:
        if isinstance(value, int) and type_.kind == "integer":
            number: float = (value ^ type_.width.sign) - type_.width.sign
        elif isinstance(value, int) and type_.kind == "float":
            number = float(type_.format.read(type_.width.of(value))[0])
        else:
            continue
        if np.isfinite(float(number)) and number not in (0, 1, -1):
            yield number
