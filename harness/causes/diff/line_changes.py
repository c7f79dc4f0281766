"""What happened to each line of one pair of sections."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from harness.causes.diff.alignment import Alignment, Part
from harness.causes.diff.landmarks import Landmarks
from harness.causes.diff.matching import NONE
from harness.causes.diff.tokens import slot_pairs


class Changed(NamedTuple):
    """A line that both sides have, with different tokens or operands."""

    entry: int
    old: int
    new: int


class Changes:
    def __init__(self, alignment: Alignment, part: Part) -> None:
        self.part, self._alignment = part, alignment
        self.old, self.new = old, new = alignment.old, alignment.new
        # These four give each line's entry. A line that moved has both left and arrived.
        self.removed: dict[int, int] = {}
        self.inserted: dict[int, int] = {}
        self.left: dict[int, int] = {}
        self.arrived: dict[int, int] = {}
        self.reworded: list[Changed] = []
        self.rewired: list[Changed] = []
        if part.is_parallel:
            pairs = enumerate(alignment.entries[part.entries.start : part.entries.stop], part.entries.start)
            self.reworded = [Changed(at, a, b) for at, (a, b) in pairs if old.shapes[a] != new.shapes[b]]
            return
        for entry in part.entries:
            a, b = alignment.entries[entry]
            if b == NONE:
                (self.removed if old.partner[a] == NONE else self.left)[a] = entry
                continue
            if a == NONE:
                a = new.partner[b]
                (self.inserted if a == NONE else self.arrived)[b] = entry
            if a != NONE and old.shapes[a] != new.shapes[b]:
                self.reworded.append(Changed(entry, a, b))
            if a != NONE and tuple([old.partner[use] for use in old.uses[a]]) != new.uses[b]:
                self.rewired.append(Changed(entry, a, b))

    def __bool__(self) -> bool:
        return bool(self.removed or self.inserted or self.arrived or self.reworded or self.rewired)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self._alignment, self.part)

    @cached_property
    def rewired_lines(self) -> set[int]:
        return {line.new for line in self.rewired}

    def old_line(self, entry: int) -> int:
        return self._alignment.entries[entry][0]

    def entries(self, line: Changed) -> list[int]:
        return [self.left[line.old], line.entry] if line.old in self.left else [line.entry]

    def differing_uses(self, line: Changed) -> Iterator[tuple[int, int, int]]:
        """Lists each operand that is now another value: its position, its old line and its new line."""
        was, now = self.old.uses[line.old], self.new.uses[line.new]
        slots = slot_pairs(self.old.shapes[line.old], self.new.shapes[line.new], len(was), len(now))
        return ((y, was[x], now[y]) for x, y in slots if self.old.partner[was[x]] != now[y])
