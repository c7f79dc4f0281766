"""Two outlines side by side: a list of entries, each an old line, a new line or both."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from harness.causes.diff.match_steps import align
from harness.causes.diff.matching import NONE, Matching, Side
from harness.causes.diff.model import Row
from harness.causes.diff.sections import paired_sections
from harness.causes.diff.sequences import in_order
from harness.kinds.outline import SLOT, Outline, Section


class Part(NamedTuple):
    """A section that one side or both sides have, with its entries."""

    old: Section | None
    new: Section | None
    entries: range
    moved: bool = False
    is_parallel: bool = False  # Whether every line kept its place and its operands.

    @property
    def section(self) -> Section:
        section = self.new or self.old
        assert section
        return section


class Alignment:
    def __init__(self, old: Outline, new: Outline, compared: Callable[[list[str]], list[str]] = list) -> None:
        """`compared` removes from a shape whatever the comparison should ignore."""
        self.old, self.new = Side(old, compared(old.shapes)), Side(new, compared(new.shapes))
        # A line that moved has two entries, one where it left and one where it arrived.
        self.entries: list[tuple[int, int]] = []
        self.parts: list[Part] = []
        pairs = paired_sections(old, new)
        origins = {b: a for a, b in pairs}
        paired = set(origins.values())
        for a, b in _interleaved(in_order(pairs), range(len(old.sections)), range(len(new.sections))):
            if b != NONE:
                source = old.sections[origins[b]] if b in origins else None
                self._add(source, new.sections[b], moved=a == NONE and b in origins)
            elif a not in paired:
                self._add(old.sections[a], None)

    def _add(self, old: Section | None, new: Section | None, moved: bool = False) -> None:
        a, b = old.lines if old else range(0), new.lines if new else range(0)
        matching = Matching(self.old, self.new, a, b)
        is_parallel = bool(a and b) and align(matching)
        start = len(self.entries)
        self.entries += zip(a, b, strict=True) if is_parallel else _interleaved(matching.skeleton(), a, b)
        self.parts.append(Part(old, new, range(start, len(self.entries)), moved, is_parallel))

    def rows(self, entry: int) -> list[Row]:
        a, b = self.entries[entry]
        part = self._parts_by_entry[entry]
        name = part.section.name
        if NONE in (a, b):
            return [Row("+", self._new_text(b), name) if a == NONE else Row("-", self._old_text(a), name)]
        before, after = self._old_text(a), self._new_text(b)
        if before != after:
            return [Row("-", before, name, after), Row("+", after, name, before)]
        return [Row("~" if part.moved and entry == part.entries.start else " ", after, name)]

    @cached_property
    def _parts_by_entry(self) -> list[Part]:
        return [part for part in self.parts for _ in part.entries]

    @cached_property
    def _new_names(self) -> set[str]:
        return set(self.new.outline.names.values())

    def _new_name(self, line: int) -> str:
        return self.new.outline.names.get(line) or f"%line{line}"

    def _old_name(self, line: int) -> str:
        """Shows a matched value under its new name on both sides, so that only the edit differs."""
        if self.old.partner[line] != NONE and self.new.shapes[self.old.partner[line]].startswith(SLOT):
            return self._new_name(self.old.partner[line])
        name = self.old.outline.names.get(line) or f"%line{line}"
        return f"{name}.old" if name in self._new_names else name

    def _old_text(self, line: int) -> str:
        return _filled(self.old.outline.shapes[line], [self._old_name(n) for n in _slots(self.old, line)])

    def _new_text(self, line: int) -> str:
        return _filled(self.new.outline.shapes[line], [self._new_name(n) for n in _slots(self.new, line)])


def _slots(side: Side, line: int) -> tuple[int, ...]:
    return (line, *side.uses[line]) if side.shapes[line].startswith(SLOT) else side.uses[line]


def _filled(shape: str, names: list[str]) -> str:
    if not names:
        return shape
    if shape == SLOT + ":":
        return names[0].removeprefix("%") + ":"
    return shape.replace("%", "%%").replace(SLOT, "%s") % tuple(names)


def _interleaved(pairs: list[tuple[int, int]], old: range, new: range) -> Iterator[tuple[int, int]]:
    a, b = old.start, new.start
    for pair in (*pairs, (old.stop, new.stop)):
        if pair != (a, b):
            yield from ((line, NONE) for line in range(a, pair[0]))
            yield from ((NONE, line) for line in range(b, pair[1]))
        if pair[0] < old.stop:
            yield pair
        a, b = pair[0] + 1, pair[1] + 1
