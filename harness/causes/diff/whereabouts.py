"""Where a case has an edit, so that grouping can list the cases that have it elsewhere."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from harness.causes.diff import traits
from harness.causes.diff.alignment import Alignment
from harness.causes.diff.line_changes import Changes
from harness.causes.diff.matching import NONE
from harness.causes.diff.model import Edit, Whereabouts
from harness.causes.diff.signatures import digest
from harness.causes.diff.tokens import types_of


class Locator:
    def __init__(self, alignment: Alignment, changed: list[Changes]) -> None:
        self._alignment, self._changed = alignment, changed
        self._starts = [changes.part.entries.start for changes in changed]

    def __call__(self, edits: Sequence[Edit]) -> Whereabouts:
        entries, new = self._alignment.entries, self._alignment.new
        # Only lines that changed in place: an added or removed line has its traits in the signature.
        kept = [edit.entries[0] for edit in edits if NONE not in entries[edit.entries[0]]]
        in_place = [
            entry for entry in kept if new.uses[entries[entry][1]] or entries[entry][1] in new.effects
        ]
        lines = [entries[entry][1] for entry in in_place]
        notes = {traits.phrase("on", types) for types in {types_of(new.shapes[line]) for line in lines}}
        sources = {tuple([traits.source(new, use) for use in new.uses[line]]) for line in lines}
        notes.update(traits.phrase("reading", each) for each in sources)
        for entry in in_place if self._alignment.old.effects else ():
            if part := bisect_right(self._starts, entry):
                notes.add(self._changed[part - 1].landmarks.around(entry, entry))
        # A table of constants has thousands of entries, and its signature already identifies it.
        spots = [entry for edit in edits for entry in edit.entries[: 1 if edit.signature.site else None]]
        layout = sum([hash(self._spot(entry)) for entry in spots])
        return Whereabouts(frozenset(notes - {""}), self._code, layout)

    def _spot(self, entry: int) -> tuple[int, ...]:
        """Gives an entry's place and operands as old line numbers, which other edits do not shift."""
        line, new = self._alignment.entries[entry][1], self._alignment.new
        return self._old_lines[entry], *(() if line == NONE else map(new.partner.__getitem__, new.uses[line]))

    @cached_property
    def _old_lines(self) -> list[int]:
        """Maps each entry to its old line, or else to the last old line before it."""
        last = NONE
        return [last := last if line == NONE else line for line, _ in self._alignment.entries]

    @cached_property
    def _code(self) -> str:
        return digest([" ".join(self._alignment.old.operations)])[:12]
