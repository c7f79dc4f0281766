"""Records which old line matches which new line, while the matching is built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise, starmap

from harness.causes.diff.effects import Effect, effects_of
from harness.causes.diff.sequences import gaps, in_order
from harness.causes.diff.signatures import LineShape
from harness.kinds.outline import LABEL, Outline

NONE = -1
_CONTEXT_DEPTH = 3


class Side:
    def __init__(self, outline: Outline, shapes: list[str]) -> None:
        """`shapes` are what is compared. The outline's own shapes are only for display."""
        self.outline, self.shapes, self.uses = outline, shapes, outline.uses
        self.operations = list(map(outline.operation, outline.shapes))
        self.partner = [NONE] * len(outline.shapes)

    @cached_property
    def contexts(self) -> list[int]:
        """Hashes each line with the lines that it is computed from. A label uses its first instruction."""
        keys = list(map(hash, self.shapes))
        for line, operation in enumerate(self.operations[:-1]):
            if operation == LABEL:
                keys[line] += keys[line + 1]
        # With all uses in one row, and a slice of it for each line, a round takes no Python step per line.
        row = list(chain.from_iterable(self.uses))
        slices = list(starmap(slice, pairwise(accumulate(map(len, self.uses), initial=0))))
        for _ in range(_CONTEXT_DEPTH):
            operands = tuple(map(keys.__getitem__, row))
            keys = list(map(hash, zip(keys, map(operands.__getitem__, slices), strict=True)))
        return keys

    @cached_property
    def effects(self) -> dict[int, Effect]:
        return effects_of(self.operations, self.shapes)

    def effects_in(self, lines: range) -> dict[int, Effect]:
        return {line: self.effects[line] for line in lines if line in self.effects}

    def lines(self, lines: Sequence[int]) -> list[LineShape]:
        index = {line: at for at, line in enumerate(lines)}
        return [
            LineShape(self.operations[n], self.shapes[n], tuple([index.get(use) for use in self.uses[n]]))
            for n in lines
        ]

    def free(self, lines: Sequence[int]) -> list[int]:
        partner = self.partner
        return [line for line in lines if partner[line] == NONE]


@dataclass
class Matching:
    """The matches in one pair of sections, whose lines are `a` and `b`. The two sides store them."""

    old: Side
    new: Side
    a: range
    b: range
    _gaps: list[tuple[list[int], list[int]]] | None = None  # Cached, since most steps match nothing.
    # The gaps as last computed. New matches can only shorten them.
    _free: tuple[list[int], list[int]] | None = None

    def match(self, one: int, other: int) -> None:
        self.old.partner[one], self.new.partner[other] = other, one
        self._gaps = None

    def match_all(self, a: Sequence[int], b: Sequence[int]) -> None:
        for one, other in zip(a, b, strict=True):
            self.match(one, other)

    def part(self, one: int, other: int) -> None:
        self.old.partner[one] = self.new.partner[other] = NONE
        self._gaps = self._free = None

    def free(self) -> tuple[list[int], list[int]]:
        a, b = self._free or (self.a, self.b)
        self._free = self.old.free(a), self.new.free(b)
        return self._free

    def skeleton(self) -> list[tuple[int, int]]:
        """The matched lines that did not move."""
        partner = self.old.partner
        return in_order([(line, partner[line]) for line in self.a if partner[line] != NONE])

    def gaps(self) -> Iterator[tuple[list[int], list[int]]]:
        """Returns the unmatched lines between neighbours of the skeleton, where both sides have some."""
        if self._gaps is None:
            spans = gaps(self.skeleton(), self.a, self.b)
            free = ((self.old.free(ours), self.new.free(theirs)) for ours, theirs in spans if ours and theirs)
            self._gaps = [(a, b) for a, b in free if a and b]
        return iter(self._gaps)

    def agreement(self, one: int, other: int) -> int:
        """How many operands of the two lines are the same value."""
        partner = self.old.partner
        return sum(partner[x] == y for x, y in zip(self.old.uses[one], self.new.uses[other], strict=False))
