"""Sorts every differing entry of an alignment into edits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from harness.causes import signatures
from harness.causes.align import NONE, Side
from harness.causes.alignment import Alignment, Part
from harness.causes.diff import Diff, Edit, Signature
from harness.causes.sequences import Unions
from harness.causes.signatures import Line
from harness.causes.tokens import abstracted, slot_pairs
from harness.kinds.outline import ARGUMENT, ATTRIBUTE, LABEL, Outline, Role

_SYMBOL = re.compile(r'@(?:[-\w$.]+|"[^"]*")')
_FEWEST_COPIED_LINES = 3
# A function is rewritten when this share of it changed, in this many ways, and few of those repeat.
_REWRITTEN_SHARE, _REWRITTEN_WAYS, _REWRITTEN_REPEATS = 0.7, 6, 6


def diff_outlines(old: Outline, new: Outline) -> Diff:
    alignment = Alignment(old, new)
    declarations = _Declarations(alignment)
    edits: list[Edit] = []
    for part in alignment.parts:
        if part.old and part.new:
            edits += _PartEdits(alignment, part, declarations).edits()
        elif part.section.role is not Role.DECLARATION and part.entries:
            edits.append(_whole(alignment, part, declarations))
    edits += [_whole(alignment, part, declarations) for part in declarations.unclaimed()]
    return Diff(len(alignment.entries), alignment.rows, edits)


def _lines(side: Side, lines: Iterable[int]) -> list[Line]:
    return [(side.operations[line], side.shapes[line]) for line in lines]


class _Declarations:
    """Declarations that came or went. Each belongs to the first edit that names it."""

    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment
        self._waiting: dict[tuple[str, bool], list[Part]] = defaultdict(list)
        for part in alignment.parts:
            if part.section.role is Role.DECLARATION and not (part.old and part.new):
                self._waiting[part.section.name, bool(part.new)].append(part)

    def claim(self, old_shapes: Iterable[str], new_shapes: Iterable[str]) -> tuple[list[int], list[str]]:
        """The entries and shapes of those that the shapes name."""
        entries: list[int] = []
        shapes: list[str] = []
        for side, named in ((self._alignment.old, old_shapes), (self._alignment.new, new_shapes)):
            for name in _SYMBOL.findall("\n".join(named)) if self._waiting else ():
                for part in self._waiting.pop((name, side is self._alignment.new), ()):
                    entries += part.entries
                    shapes += [side.shapes[line] for line in part.section.lines]
        return entries, shapes

    def unclaimed(self) -> list[Part]:
        parts = [part for waiting in self._waiting.values() for part in waiting]
        self._waiting.clear()
        return parts


def _whole(alignment: Alignment, part: Part, declarations: _Declarations) -> Edit:
    """A section that came or went."""
    added = bool(part.new)
    lines = _lines(alignment.new if added else alignment.old, part.section.lines)
    shapes = [shape for _, shape in lines]
    entries, declared = declarations.claim(() if added else shapes, shapes if added else ())
    if part.section.role is Role.CODE:
        signature = signatures.of_function(lines, part.section.name, added)
    else:
        signature = signatures.of_replacement(() if added else lines, lines if added else (), declared)
    return Edit(signature, [*part.entries, *entries], part.entries.start)


class _PartEdits:
    """The edits within one pair of sections."""

    def __init__(self, alignment: Alignment, part: Part, declarations: _Declarations) -> None:
        self._part, self._declarations = part, declarations
        self._old, self._new, self._entries = alignment.old, alignment.new, alignment.entries
        # Lines by the entry that shows them.
        self._removed: dict[int, int] = {}
        self._inserted: dict[int, int] = {}
        self._left: dict[int, int] = {}
        self._arrived: dict[int, int] = {}
        self._changed: list[tuple[int, int, int]] = []  # An entry with its two lines.
        old, new = self._old, self._new
        for entry in part.entries:
            a, b = self._entries[entry]
            if b == NONE:
                (self._removed if old.partner[a] == NONE else self._left)[a] = entry
                continue
            if a == NONE:
                a = new.partner[b]
                (self._inserted if a == NONE else self._arrived)[b] = entry
            if a != NONE and (
                old.shapes[a] != new.shapes[b]
                or tuple([old.partner[use] for use in old.uses[a]]) != new.uses[b]
            ):
                self._changed.append((entry, a, b))
        self._unions = Unions()  # Of the entries that come and go together.
        self._rewired: dict[int, list[int]] = defaultdict(
            list
        )  # To one such entry, the users that follow it.
        self._repeated: dict[int, list[Line]] = {}

    def edits(self) -> list[Edit]:
        start = self._part.entries.start
        found = [Edit(Signature("definitions reordered"), [start], start)] if self._part.moved else []
        if not (self._changed or self._removed or self._inserted or self._arrived):
            return found
        self._connect(self._old, self._removed)
        self._connect(self._new, self._inserted)
        found += self._rewirings()
        found += [*self._replacements(), *self._moves(), *self._changes()]
        return self._with_rewrite(found)

    def _connect(self, side: Side, lines: dict[int, int]) -> None:
        """Lines are one edit if one uses another, or if they share a block that came or went."""
        has_flow = bool(side.outline.names) and self._part.section.name.startswith("@")
        label = None
        for line, entry in lines.items():
            operation = side.operations[line]
            label = entry if operation == LABEL else label if line - 1 in lines else None
            neighbours = [lines[use] for use in side.uses[line] if use in lines]
            if label is not None:
                neighbours.append(label)
            elif not has_flow and line - 1 in lines and not operation.startswith((ATTRIBUTE, ".", "!")):
                neighbours.append(lines[line - 1])
            for neighbour in neighbours:
                self._unions.join(entry, neighbour)
        if has_flow and len(lines) >= _FEWEST_COPIED_LINES:
            self._connect_copies(side, lines)

    def _connect_copies(self, side: Side, lines: dict[int, int]) -> None:
        section = self._part.new if side is self._new else self._part.old
        assert section
        blocks: list[list[int]] = [[]]
        for line in section.lines:
            if side.operations[line] == LABEL:
                blocks.append([])
            elif side.operations[line] not in ("phi", "br", "icmp", "metadata") or line in lines:
                blocks[-1].append(line)
        for block in blocks[1:]:
            copies = [line for line in block if line in lines]
            if len(copies) >= _FEWEST_COPIED_LINES and 5 * len(copies) >= 2 * len(block):
                originals = _lines(side, (line for line in block if line not in lines))
                known = {abstracted(shape)[0] for _, shape in originals}
                copies = [line for line in copies if abstracted(side.shapes[line])[0] in known]
                if len(copies) >= _FEWEST_COPIED_LINES and 2 * len(copies) >= len(originals):
                    self._repeated[lines[copies[0]]] = originals
                    for line in copies:
                        self._unions.join(lines[copies[0]], lines[line])

    def _rewirings(self) -> Iterator[Edit]:
        """A changed use belongs to the insertion or removal that it steps around, if there is one."""
        old, new, find = self._old, self._new, self._unions.find
        # What each insertion and removal reads, as new lines.
        inputs: dict[int, set[int]] = defaultdict(set)
        for line, entry in self._inserted.items():
            inputs[find(entry)].update(new.uses[line])
        for line, entry in self._removed.items():
            inputs[find(entry)].update(old.partner[use] for use in old.uses[line])
        replaced, doubtful, own = [], [], defaultdict(list)
        for entry, a, b in self._changed:
            for slot, was, now in self._differing_uses(a, b):
                gone, come = self._removed.get(was), self._inserted.get(now)
                anchor = come if come is not None else gone
                if anchor is None:
                    own[entry, a, b].append(slot)
                elif gone is not None and come is not None:
                    replaced.append((gone, come))
                    self._rewired[anchor].append(entry)
                elif (now if come is None else old.partner[was]) in inputs[find(anchor)]:
                    self._rewired[anchor].append(entry)
                else:
                    doubtful.append((anchor, slot, (entry, a, b)))
        for pair in replaced:
            self._unions.join(*pair)
        # Beside uses that the edit explains, one that it does not is a stray.
        explained = {find(anchor) for anchor in self._rewired} - {find(entry) for entry in self._repeated}
        for anchor, slot, change in doubtful:
            if find(anchor) in explained:
                own[change].append(slot)
            else:
                self._rewired[anchor].append(change[0])
        for (entry, a, b), slots in own.items():
            swapped = sorted(old.partner[use] for use in old.uses[a]) == sorted(new.uses[b])
            signature = signatures.of_rewiring(new.operations[b], new.shapes[b], slots, swapped)
            yield Edit(signature, self._shown(entry, a), entry)

    def _differing_uses(self, a: int, b: int) -> Iterator[tuple[int, int, int]]:
        was, now = self._old.uses[a], self._new.uses[b]
        pairs: Iterable[tuple[int, int]] = zip(range(len(was)), range(len(now)), strict=False)
        if len(was) != len(now):
            pairs = slot_pairs(self._old.shapes[a], self._new.shapes[b])
        return ((y, was[x], now[y]) for x, y in pairs if self._old.partner[was[x]] != now[y])

    def _shown(self, entry: int, old_line: int) -> list[int]:
        return [self._left[old_line], entry] if old_line in self._left else [entry]

    def _replacements(self) -> Iterator[Edit]:
        groups: dict[int, tuple[list[int], list[int], list[int]]] = defaultdict(lambda: ([], [], []))
        for at, lines in enumerate((self._removed, self._inserted)):
            for line, entry in lines.items():
                groups[self._unions.find(entry)][at].append(line)
        for anchor, users in self._rewired.items():
            groups[self._unions.find(anchor)][2].extend(users)
        repeated = {self._unions.find(entry): originals for entry, originals in self._repeated.items()}
        for root, (gone, come, users) in groups.items():
            removed, inserted = _lines(self._old, gone), _lines(self._new, come)
            entries, declared = self._declarations.claim((s for _, s in removed), (s for _, s in inserted))
            signature = signatures.of_replacement(removed, inserted, declared)
            if root in repeated and not (removed and inserted):
                signature = signatures.of_repetition(removed or inserted, repeated[root], bool(inserted))
            own = [*map(self._removed.__getitem__, gone), *map(self._inserted.__getitem__, come)]
            place = self._place(root, (removed or inserted)[0][0])
            yield Edit(signature, [*own, *dict.fromkeys(users), *entries], place)

    def _moves(self) -> Iterator[Edit]:
        runs: list[list[int]] = []
        partner = self._new.partner
        for line in self._arrived:
            if not (runs and runs[-1][-1] == line - 1 and partner[line - 1] == partner[line] - 1):
                runs.append([])
            runs[-1].append(line)
        for run in runs:
            left, arrived = [self._left[partner[line]] for line in run], [self._arrived[line] for line in run]
            signature = signatures.of_move(_lines(self._new, run), up=arrived[0] < left[0])
            yield Edit(signature, sorted(left + arrived), arrived[0])

    def _changes(self) -> Iterator[Edit]:
        old, new = self._old, self._new
        for entry, a, b in self._changed:
            before, after = old.shapes[a], new.shapes[b]
            if before != after:
                shown = self._shown(entry, a)
                if "@" in before or "@" in after:
                    shown += self._declarations.claim([before], [after])[0]
                inputs = " ".join([old.operations[use] for use in old.uses[a]]) or self._part.section.name
                # An operand that became a constant, or the reverse, goes with the line that computed it.
                feeders = [self._inserted.get(use) for use in new.uses[b]] if self._inserted else []
                feeders += [self._removed.get(use) for use in old.uses[a]] if self._removed else []
                root = next((self._unions.find(feeder) for feeder in feeders if feeder is not None), entry)
                place = self._place(
                    root if len(old.uses[a]) != len(new.uses[b]) else entry, old.operations[a]
                )
                for signature in signatures.of_change(old.operations[a], before, after, inputs):
                    yield Edit(signature, shown, place)

    def _place(self, entry: int, operation: str) -> int:
        return self._part.entries.start if operation.startswith(ATTRIBUTE) else entry

    def _with_rewrite(self, edits: list[Edit]) -> list[Edit]:
        """Edits found in code that has little in common are accidents of alignment, and not worth naming."""
        code = [edit for edit in edits if self._is_code(edit.entries[0])]
        ways = len({edit.signature.pattern for edit in code})
        if ways < _REWRITTEN_WAYS or len(code) > _REWRITTEN_REPEATS * ways:
            return edits
        touched = sorted({entry for edit in code for entry in edit.entries})
        if len(touched) < _REWRITTEN_SHARE * sum(map(self._is_code, self._part.entries)):
            return edits
        rewrite = Edit(signatures.of_rewrite(edit.signature for edit in code), touched, touched[0])
        return [*(edit for edit in edits if not self._is_code(edit.entries[0])), rewrite]

    def _is_code(self, entry: int) -> bool:
        a, b = self._entries[entry]
        operation = self._old.operations[a] if b == NONE else self._new.operations[b]
        return not operation.startswith((ATTRIBUTE, ARGUMENT, "define", "declare", "."))
