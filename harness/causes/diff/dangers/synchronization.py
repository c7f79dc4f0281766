"""Barriers, waits, fences and atomics that were lost, weakened, duplicated or crossed."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import pairwise

from harness.causes.diff.dangerous_edit import Concern, Sighting
from harness.causes.diff.effects import ACCESSES, Effect, effect_name
from harness.causes.diff.line_changes import Changes
from harness.causes.diff.matching import NONE, Side
from harness.causes.diff.sequences import grouped
from harness.causes.diff.tokens import abstracted, wording
from harness.wording import counted

_SCOPE = re.compile(r'syncscope\("([^"]*)"\)|\.(cta|cluster|gpu|gl|sys)\b')
_SCOPE_WIDTHS = {
    name: width
    for width, names in enumerate(
        ["singlethread", "wavefront subgroup", "workgroup block cta", "cluster", "agent device gpu gl"]
    )
    for name in names.split()
} | {"system": 5, "sys": 5, "": 5}
_ONE_ADDRESS_SPACE = "one-as"
_FENCED_SPACE = re.compile(r'"amdgpu-(?:synchronize-)?as", !"(\w+)"')
_WAVE_BARRIER = re.compile(r"wave\.barrier|warp")
# What each ordering promises: to be atomic, to be coherent, to acquire, to release, and one total order.
_PROMISES = {
    "unordered": "a",
    "monotonic": "ac",
    "relaxed": "ac",
    "acquire": "acq",
    "release": "acr",
    "acq_rel": "acqr",
    "seq_cst": "acqrt",
    "sc": "acqrt",
}
_ORDERING = re.compile(rf"(?<=[ .])({'|'.join(_PROMISES)})\b")


class Sides:
    """The lines with an effect, on both sides of one function."""

    def __init__(self, changes: Changes) -> None:
        self.changes, self.old, self.new = changes, changes.old, changes.new
        assert changes.part.old and changes.part.new
        self.were = self.old.effects_in(changes.part.old.lines)
        self.are = self.new.effects_in(changes.part.new.lines)
        self._kept = {a: b for a in self.were if self.are.get(b := self.old.partner[a]) is self.were[a]}

    def counterparts(self, trait: Callable[[Side, int], Hashable]) -> Iterator[tuple[int, int]]:
        """Pairs of an old and a new line with the same effect that differ in a trait.

        Lines that the alignment did not match are paired in order, after those with equal traits cancel out.
        """
        old, new, kept = self.old, self.new, self._kept
        changed = ((a, b) for a, b in kept.items() if old.shapes[a] != new.shapes[b])
        yield from ((a, b) for a, b in changed if trait(old, a) != trait(new, b))
        gone = grouped((a for a in self.were if a not in kept), self.were.__getitem__)
        come = grouped((b for b in self.are if new.partner[b] not in kept), self.are.__getitem__)
        for effect, lines in gone.items():
            ours = grouped(lines, lambda line: trait(old, line))
            theirs = grouped(come.get(effect, ()), lambda line: trait(new, line))
            lost = sorted(a for key, same in ours.items() for a in same[len(theirs.get(key, ())) :])
            gained = sorted(b for key, same in theirs.items() for b in same[len(ours.get(key, ())) :])
            yield from zip(lost, gained, strict=False)

    def having(self, effect: Effect) -> tuple[list[int], list[int]]:
        """Returns the old and the new lines that have an effect. Removed and added lines come first."""
        old = sorted((a for a, has in self.were.items() if has is effect), key=self.old.partner.__getitem__)
        new = sorted((b for b, has in self.are.items() if has is effect), key=self.new.partner.__getitem__)
        return old, new


def counts(sides: Sides) -> Iterator[Sighting]:
    (old_waits, new_waits), (old_fences, new_fences) = sides.having(Effect.WAIT), sides.having(Effect.FENCE)
    effects = [Effect.BARRIER, Effect.WAIT, Effect.FENCE]
    if len(old_waits) - len(new_waits) > 0 and len(old_fences) < len(new_fences):
        figures = f"waits {len(old_waits)} → {len(new_waits)}, fences {len(old_fences)} → {len(new_fences)}"
        yield Sighting(Concern.WAIT, f"waits replaced by fences ({figures})", old=tuple(old_waits))
        effects = [Effect.BARRIER]
    for effect in effects:
        old, new = sides.having(effect)
        subject, figures = counted(abs(len(old) - len(new)), effect), f"({len(old)} → {len(new)})"
        if len(new) < len(old):
            yield Sighting(Concern(effect), f"{subject} lost {figures}", old=tuple(old))
        elif len(new) > len(old):
            is_copy = sides.new.shapes[new[0]] in {sides.old.shapes[line] for line in old}
            verb = "added or duplicated" if is_copy else "added"
            yield Sighting(Concern(effect), f"{subject} {verb} {figures}", new=tuple(new))

    (old, new), barriers = sides.having(Effect.SIGNAL), sides.having(Effect.BARRIER)
    if len(old) - len(new) > max(0, len(barriers[0]) - len(barriers[1])) and not _all_whole(
        sides, barriers[1]
    ):
        sentence = f"{counted(len(old) - len(new), Effect.SIGNAL)} lost ({len(old)} → {len(new)})"
        yield Sighting(Concern.BARRIER, sentence, old=tuple(old))

    (old, new), (old_stores, new_stores) = sides.having(Effect.ATOMIC), sides.having(Effect.STORE)
    if len(new) < len(old) and len(new_stores) > len(old_stores):
        sentence = f"{counted(len(old) - len(new), 'atomic')} lost, and there are more plain stores"
        yield Sighting(Concern.ORDERING, sentence, old=tuple(old))


def _all_whole(sides: Sides, barriers: list[int]) -> bool:
    """Whether there are barriers, and none is split into a signal and a wait."""
    return bool(barriers) and not any("wait" in sides.new.shapes[line] for line in barriers)


def weakenings(sides: Sides) -> Iterator[Sighting]:
    old, new = sides.old, sides.new
    for a, b in sides.counterparts(_scope):
        if loss := _narrower(_scope(old, a), _scope(new, b)):
            yield Sighting(Concern.SCOPE, f"{sides.were[a]} scope {loss}", (a,), (b,))
    for a, b in sides.counterparts(_fenced_spaces):
        were, are = _fenced_spaces(old, a), _fenced_spaces(new, b)
        if are and not (were and set(were) <= set(are)):
            sentence = f"fence weakened: it now waits only for {' and '.join(are)} memory"
            yield Sighting(Concern.SCOPE, sentence, (a,), (b,))
    for a, b in sides.counterparts(_orderings):
        were, are = _orderings(old, a), _orderings(new, b)
        if not are or any(set(_PROMISES[x]) - set(_PROMISES[y]) for x, y in zip(were, are, strict=False)):
            how = f"weakened: {' '.join(were)} → {' '.join(are)}" if are else f"lost: was {' '.join(were)}"
            yield Sighting(Concern.ORDERING, f"{sides.were[a]} ordering {how}", (a,), (b,))
    for a, b in sides.counterparts(_is_volatile):
        if _is_volatile(old, a):
            yield Sighting(Concern.VOLATILE, f"volatile dropped from {sides.were[a]}", (a,), (b,))
    for a, b in sides.counterparts(_counters):
        were, are = _counters(old, a), _counters(new, b)
        if were and are and wording(old.shapes[a]) == wording(new.shapes[b]):
            sentence = f"{sides.were[a]} changed, and may be weaker: {', '.join(were)} → {', '.join(are)}"
            yield Sighting(Concern(sides.were[a]), sentence, (a,), (b,))


def _scope(side: Side, line: int) -> str:
    """Returns the synchronization scope of an atomic. It is empty for a plain access."""
    shape = side.shapes[line]
    if side.effects[line] is Effect.BARRIER:
        return "wavefront" if _WAVE_BARRIER.search(shape) else "workgroup"
    if side.effects[line] is not Effect.FENCE and not _orderings(side, line):
        return ""
    return (found[1] or found[2] or "system") if (found := _SCOPE.search(shape)) else "system"


def _narrower(old: str, new: str) -> str:
    if not (old and new):
        return ""
    was, now = (_SCOPE_WIDTHS.get(name.removesuffix(_ONE_ADDRESS_SPACE).rstrip("-")) for name in (old, new))
    if was is None or now is None:
        return f"changed: {old} → {new}"
    if now < was:
        return f"weakened: {old} → {new}"
    if new.endswith(_ONE_ADDRESS_SPACE) and not old.endswith(_ONE_ADDRESS_SPACE):
        return f"weakened: {old} → {new}, which need not wait for other address spaces"
    return ""


def _fenced_spaces(side: Side, line: int) -> tuple[str, ...]:
    return tuple(_FENCED_SPACE.findall(side.shapes[line])) if side.effects[line] is Effect.FENCE else ()


def _orderings(side: Side, line: int) -> tuple[str, ...]:
    return tuple(_ORDERING.findall(side.shapes[line]))


def _is_volatile(side: Side, line: int) -> bool:
    return " volatile " in side.shapes[line] or ".volatile" in side.shapes[line]


def _counters(side: Side, line: int) -> tuple[str, ...]:
    """Returns the counters that a wait waits for, or the id of a barrier."""
    return abstracted(side.shapes[line])[1] if side.effects[line] in (Effect.WAIT, Effect.BARRIER) else ()


def crossings(sides: Sides) -> Iterator[Sighting]:
    old, found = sides.old, sides.changes.landmarks.crossings
    for access, barrier in found.items():
        name = effect_name(old.effects[access], old.shapes[access])
        sentence = f"{name} moved {'down' if access < barrier else 'up'} across a barrier"
        yield Sighting(Concern.CROSSING, sentence, (access, barrier), (old.partner[access],))
    is_aligned = all(old.partner[line] != NONE for line in sides.were)
    if not (found or is_aligned):
        yield from _crossings_by_order(sides)


def _crossings_by_order(sides: Sides) -> Iterator[Sighting]:
    """Finds unmatched accesses that crossed a barrier, by comparing what lies between the barriers."""
    were, are = _phases(sides.old, sides.were), _phases(sides.new, sides.are)
    if len(were) != len(are) or len(were) == 1:
        return
    before, after = (Counter(name for phase in side for name, _ in phase) for side in (were, are))
    for ours, theirs in zip(were, are, strict=True):
        gained = Counter(name for name, _ in theirs) - Counter(name for name, _ in ours)
        if moved := [(name, line) for name, line in theirs if name in gained and before == after]:
            name, line = min(moved, key=lambda each: sides.new.partner[each[1]])
            yield Sighting(Concern.CROSSING, f"{name} moved across a barrier", new=(line,))
            return
        if (unseparated := _load_after_store(theirs)) and not any(map(_load_after_store, were)):
            sentence = "shared load now follows a shared store with no barrier between them"
            yield Sighting(Concern.CROSSING, sentence, new=unseparated)
            return


def _phases(side: Side, effects: dict[int, Effect]) -> list[list[tuple[str, int]]]:
    """The accesses between each barrier and the next, by name and line."""
    phases: list[list[tuple[str, int]]] = [[]]
    for line, effect in effects.items():
        if effect is Effect.BARRIER:
            phases.append([])
        elif effect in ACCESSES:
            phases[-1].append((effect_name(effect, side.shapes[line]), line))
    return phases


def _load_after_store(phase: list[tuple[str, int]]) -> tuple[int, ...]:
    shared = [each for each in phase if each[0].startswith("shared")]
    pairs = pairwise(shared)
    return next(((b, a) for (x, a), (y, b) in pairs if (x, y) == ("shared store", "shared load")), ())
