"""Stores that now run without a condition that they had."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.causes.diff.dangerous_edit import Concern, Sighting
from harness.causes.diff.dangers.synchronization import Sides
from harness.causes.diff.effects import Effect, effect_name
from harness.causes.diff.matching import NONE, Side
from harness.causes.diff.sequences import grouped
from harness.kinds.outline import LABEL, SLOT

_WRITES = (Effect.STORE, Effect.ATOMIC)
_BRANCHES = ("br", "switch")
_MASK_TYPE = re.compile(r"\bi1>? (?:\w+ )*$")
_OUT_OF_BOUNDS = re.compile(r"select i1 \0, .*i32 (?:-\d+|\d{10})\b")
_PASSES_ON = ("and", "freeze", "insertelement", "shufflevector", "extractelement")
_LOGICAL_AND = re.compile(r"select .*, i1 false$")
# Past this many blocks, the table of which block follows which would be too large.
_MOST_BLOCKS = 20_000
_DEEPEST = 64  # Branches around one store. A long chain of early exits would otherwise take quadratic time.


def lost_guards(sides: Sides) -> Iterator[Sighting]:
    old, new, part = sides.old, sides.new, sides.changes.part
    were, are = ([n for n, effect in side.items() if effect in _WRITES] for side in (sides.were, sides.are))
    if not (were and are and part.old and part.new):
        return
    before, after = _Guards(old, part.old.lines), _Guards(new, part.new.lines)
    if max(before.size, after.size) > _MOST_BLOCKS:
        return

    def name(side: Side, line: int) -> str:
        return effect_name(side.effects[line], side.shapes[line])

    kept = {a: b for a in were if sides.are.get(b := old.partner[a]) in _WRITES}
    gone = grouped((a for a in were if a not in kept), lambda line: name(old, line))
    for a, b in kept.items():
        had = before.of(a, with_loops=False)
        if had and not (has := after.of(b, with_loops=True)):
            yield Sighting(Concern.GUARD, f"{name(new, b)} lost its guard", (*had, a), (b,))
        elif had and has < {old.partner[line] for line in had}:
            lost = [line for line in had if old.partner[line] not in has]
            yield Sighting(Concern.GUARD, f"{name(new, b)} lost one of its guards", (*lost, a), (b,))
    # Where stores were replaced, an unguarded one counts only if every old candidate had a guard.
    guarded = {kind for kind, lines in gone.items() if all(before.of(a, with_loops=False) for a in lines)}
    for b in are:
        if new.partner[b] == NONE and name(new, b) in guarded and not after.of(b, with_loops=True):
            yield Sighting(Concern.GUARD, f"{name(new, b)} lost its guard", new=(b,))


class _Guards:
    """The conditions on which a line of one function runs."""

    def __init__(self, side: Side, lines: range) -> None:
        self._side = side
        self._block: dict[int, int] = {}  # By line, for labels and for lines with an effect.
        branches: dict[int, int] = {}
        self.size = 0
        for line in lines:
            operation = side.operations[line]
            self.size += operation == LABEL
            if operation == LABEL or line in side.effects:
                self._block[line] = self.size
            elif operation in _BRANCHES:
                branches[self.size] = line
        self._branches = branches
        self._deciders = self._control_dependences() if self.size <= _MOST_BLOCKS else {}
        self._known: dict[tuple[int, bool], set[int]] = {}

    def _control_dependences(self) -> dict[int, list[tuple[int, bool]]]:
        """For each block, the blocks whose branch decides if it runs, and whether that branch is a loop's."""
        successors = {
            block: [self._block[use] for use in self._side.uses[line] if self._side.operations[use] == LABEL]
            for block, line in self._branches.items()
        }
        # Each block's post-dominators, as bits: the blocks that every path from it passes.
        every = (2 << self.size) - 1
        certain = [every if successors.get(block) else 1 << block for block in range(self.size + 1)]
        is_settled = False
        while not is_settled:
            is_settled = True
            for block in reversed(successors):
                shared = every
                for successor in successors[block]:
                    shared &= certain[successor]
                if successors[block] and (shared := shared | 1 << block) != certain[block]:
                    certain[block], is_settled = shared, False
        found = defaultdict(list)
        for block, targets in successors.items():
            for target in targets:
                decided, is_loop = certain[target] & ~certain[block], bool(certain[target] >> block & 1)
                while decided:
                    found[last := decided.bit_length() - 1].append((block, is_loop))
                    decided ^= 1 << last
        return found

    def of(self, store: int, with_loops: bool) -> set[int]:
        """Returns the lines that decide if a line runs: branch conditions, masks and buffer offsets."""
        key = self._block[store], with_loops
        if key not in self._known:
            self._known[key] = self._terms(self._branch_conditions(*key))
        return self._known[key] | self._terms(self._masks(store))

    def _branch_conditions(self, block: int, with_loops: bool) -> list[int]:
        side, pending, seen, conditions = self._side, [block], {block}, []
        while pending and len(seen) < _DEEPEST:
            for decider, is_loop in self._deciders.get(pending.pop(), ()):
                if with_loops or not is_loop:
                    uses = side.uses[self._branches[decider]]
                    conditions += [use for use in uses[:1] if side.operations[use] != LABEL]
                if decider not in seen:
                    seen.add(decider)
                    pending.append(decider)
        return conditions

    def _masks(self, store: int) -> list[int]:
        side = self._side
        if side.operations[store] != "call":
            return []
        leads = side.shapes[store].removeprefix(SLOT).split(SLOT)
        masks = [use for use, lead in zip(side.uses[store], leads, strict=False) if _MASK_TYPE.search(lead)]
        # A buffer drops an access that is out of bounds, so such an offset serves as a mask.
        offsets = side.uses[store][1:] if "buffer" in side.shapes[store] else ()
        selects = [use for use in offsets if _OUT_OF_BOUNDS.search(side.shapes[use])]
        return masks + [side.uses[select][0] for select in selects]

    def _terms(self, conditions: list[int]) -> set[int]:
        """Splits `a and b` into its terms."""
        side, pending, seen, terms = self._side, list(conditions), set(conditions), set()
        while pending:
            line = pending.pop()
            if side.operations[line] in _PASSES_ON or _LOGICAL_AND.search(side.shapes[line]):
                pending += [use for use in side.uses[line] if use not in seen]
                seen.update(side.uses[line])
            else:
                terms.add(line)
        return terms
