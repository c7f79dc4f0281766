"""Where an edit stands among the loads, stores and barriers of its function."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, groupby

from harness.causes.diff.alignment import Alignment, Part
from harness.causes.diff.effects import ACCESSES, Effect, effect_name
from harness.causes.diff.matching import Side
from harness.causes.diff.model import Position
from harness.causes.diff.signatures import digest
from harness.kinds.outline import LABEL

_LANDMARKS = ACCESSES | {Effect.BARRIER}
_MOST_BARRIERS_TRIED = 8
_SURE_SHARE, _FEW = 0.9, 2


class Landmarks:
    """The accesses and barriers of a section's old side, by their entries in the alignment."""

    def __init__(self, alignment: Alignment, part: Part) -> None:
        self._alignment, self._part = alignment, part
        old, entries = alignment.old, alignment.entries
        marked = [entry for entry in part.entries if entries[entry][0] in old.effects] if old.effects else []
        self.entries: list[int] = []
        self._names: list[str] = []
        for entry in marked:
            line = entries[entry][0]
            if (effect := old.effects[line]) in _LANDMARKS:
                self.entries.append(entry)
                self._names.append(effect_name(effect, old.shapes[line]))

    def around(self, first: int, last: int) -> str:
        """Says where an entry is, as in `between store and barrier`."""
        before, after = bisect_left(self.entries, first), bisect_right(self.entries, last)
        if before and after < len(self.entries):
            return f"between {self._names[before - 1]} and {self._names[after]}"
        if before:
            return f"after the last {self._names[before - 1]}"
        return f"before the first {self._names[after]}" if after < len(self.entries) else ""

    def between(self, one: int, other: int) -> range:
        """The indexes of the landmarks between two entries."""
        return range(bisect_right(self.entries, min(one, other)), bisect_left(self.entries, max(one, other)))

    def names(self, indexes: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self._names[at] for at in indexes))

    def positions(self, entry: int, synchronizes: bool) -> tuple[Position, ...]:
        """Places a barrier or fence by the accesses before it, and any other line by the barriers.

        The second position counts a run of similar accesses once, so it is the same for any tile size.
        """
        at = bisect_left(self.entries, entry)
        exact, coarse = self._orders
        if not synchronizes:
            return (Position(coarse, self._barriers_before[at]),) if self._barriers_before[-1] else ()
        is_within_run = 0 < at < len(self._names) and self._names[at - 1] == self._names[at]
        return Position(exact, at), Position(coarse + " by runs", 2 * self._runs_before[at] - is_within_run)

    @property
    def order(self) -> str:
        """Returns a key that is equal for functions with the same sequence of accesses and barriers."""
        return self._orders[0]

    @cached_property
    def _orders(self) -> tuple[str, str]:
        return digest(self._names)[:12], digest(name for name, _ in groupby(self._names))[:10]

    @cached_property
    def _barriers_before(self) -> list[int]:
        return [0, *accumulate(int(name == Effect.BARRIER) for name in self._names)]

    @cached_property
    def _runs_before(self) -> list[int]:
        starts = (int(name != last) for name, last in zip(self._names, ["", *self._names], strict=False))
        return [0, *accumulate(starts)]

    @cached_property
    def crossings(self) -> dict[int, int]:
        """For each access that is now on the other side of a barrier, that barrier. Both are old lines."""
        old, new = self._alignment.old, self._alignment.new
        lines = [self._alignment.entries[entry][0] for entry in self.entries]
        kept = [line for line in lines if new.effects.get(old.partner[line]) is old.effects[line]]
        assert self._part.new
        count = sum(new.effects.get(line) in _LANDMARKS for line in self._part.new.lines)
        if len(kept) < _SURE_SHARE * max(len(lines), count) - _FEW:
            return {}  # With this many barriers added or removed, matching the rest would be a guess.
        were = [line for line in kept if old.effects[line] is Effect.BARRIER]
        are = sorted(old.partner[line] for line in were)
        found = {}
        for line in kept if were else ():
            low, high = sorted((bisect_left(were, line), bisect_left(are, old.partner[line])))
            if old.effects[line] is not Effect.BARRIER and low != high:
                nearby = [
                    *were[low:high][:_MOST_BARRIERS_TRIED],
                    *(new.partner[b] for b in are[low:high][:1]),
                ]
                if crossed := [barrier for barrier in nearby if self._changed_sides(line, barrier)]:
                    found[line] = crossed[0]
        return found

    def _changed_sides(self, access: int, barrier: int) -> bool:
        """Two blocks that only changed places in the text still run in the same order."""
        old = self._alignment.old
        if (access < barrier) == (old.partner[access] < old.partner[barrier]):
            return False
        labels = self._labels[0]
        shared_a_block = bisect_right(labels, access) == bisect_right(labels, barrier)
        return shared_a_block or self.left_its_block(access) or self.left_its_block(barrier)

    def left_its_block(self, line: int) -> bool:
        """Whether a matched old line is now in another block."""
        (ours, theirs), partner = self._labels, self._alignment.old.partner
        was, now = bisect_right(ours, line) - 1, bisect_right(theirs, partner[line]) - 1
        return partner[ours[was]] != theirs[now] and bool(was or now)

    @cached_property
    def _labels(self) -> tuple[list[int], list[int]]:
        def labels(side: Side, lines: range) -> list[int]:
            return [line for line in lines if line == lines.start or side.operations[line] == LABEL]

        assert self._part.old and self._part.new
        old, new = self._alignment.old, self._alignment.new
        return labels(old, self._part.old.lines), labels(new, self._part.new.lines)
