"""Decides which old line became which new one.

It follows the data flow where it can, since that survives renumbering and reordering, and falls
back on position. Any matching gives a complete diff; a better one gives a shorter diff.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from harness.causes.sequences import common, gaps, in_order
from harness.causes.tokens import abstracted, similar
from harness.kinds.outline import ARGUMENT, ATTRIBUTE, LABEL, SLOT, Outline, Role, Section

_K = TypeVar("_K", bound=Hashable)

NONE = -1
_CONTEXT_DEPTH = 3
_MOST_VOTING_ROUNDS = 32


class Side:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.shapes, self.uses = outline, outline.shapes, outline.uses
        self.operations = list(map(outline.operation, outline.shapes))
        self.partner = [NONE] * len(outline.shapes)

    @cached_property
    def contexts(self) -> list[int]:
        """A hash of each line with what it is computed from. A label takes after its first instruction."""
        keys = list(map(hash, self.shapes))
        for line, operation in enumerate(self.operations[:-1]):
            if operation == LABEL:
                keys[line] += keys[line + 1]
        for _ in range(_CONTEXT_DEPTH):
            at = keys.__getitem__
            keys = [hash((key, *map(at, uses))) for key, uses in zip(keys, self.uses, strict=True)]
        return keys

    def free(self, lines: Sequence[int]) -> list[int]:
        partner = self.partner
        return [line for line in lines if partner[line] == NONE]


Key = Callable[[Side, int], Hashable]


def paired_sections(old: Outline, new: Outline) -> list[tuple[int, int]]:
    """By name, and then what was only renamed."""
    waiting: dict[tuple[str, Role], list[int]] = defaultdict(list)
    for at, section in reversed(list(enumerate(new.sections))):
        waiting[section.name, section.role].append(at)
    pairs = {}
    for at, section in enumerate(old.sections):
        if namesakes := waiting[section.name, section.role]:
            pairs[at] = namesakes.pop()

    taken = set(pairs.values())
    gone = [at for at, s in enumerate(old.sections) if at not in pairs and s.role is not Role.DECLARATION]
    come = [at for at, s in enumerate(new.sections) if at not in taken and s.role is not Role.DECLARATION]
    ours, theirs = (
        [_gist(old, old.sections[at]) for at in gone],
        [_gist(new, new.sections[at]) for at in come],
    )
    for a, b in common([tuple(gist[:1]) for gist in ours], [tuple(gist[:1]) for gist in theirs]):
        if 2 * len(list(common(ours[a], theirs[b]))) >= max(len(ours[a]), len(theirs[b])):
            pairs[gone[a]] = come[b]
    return sorted(pairs.items())


def _gist(outline: Outline, section: Section) -> list[str]:
    shapes = outline.shapes[section.lines.start : section.lines.stop]
    return (
        list(map(outline.operation, shapes))
        if section.role is Role.CODE
        else [abstracted(s)[0] for s in shapes]
    )


class Aligner:
    """Matches the lines of one pair of sections, in passes that run from sure to loose."""

    def __init__(self, old: Side, new: Side, a: range, b: range) -> None:
        self.old, self.new, self.a, self.b = old, new, a, b

    def align(self) -> None:
        if self._is_parallel():
            for pair in zip(self.a, self.b, strict=True):
                self._match(*pair)
            return
        for step in (
            self._anchors,
            self._follow,
            lambda: self._in_gaps(self._source_key),
            self._follow,
            self._parallel_gaps,
            lambda: self._in_gaps(lambda side, line: (side.shapes[line], self._operands(side, line))),
            self._follow,
            lambda: self._in_gaps(lambda side, line: side.shapes[line]),
            self._vote,
            self._follow,
            lambda: self._in_gaps(lambda side, line: side.shapes[line], arguments=True),
            lambda: self._in_gaps(lambda side, line: side.operations[line] or None, self._alike, True),
            lambda: self._in_gaps(lambda side, line: self._operands(side, line) or None),
            lambda: self._in_gaps(lambda side, line: side.shapes[line].lstrip()[:4], self._similar_text),
            lambda: self._in_gaps(lambda side, line: "", self._similar_text),
        ):
            if not (self.old.free(self.a) and self.new.free(self.b)):
                break
            step()
        self._vote()

    def skeleton(self) -> list[tuple[int, int]]:
        """The matched lines that did not move."""
        partner = self.old.partner
        return in_order([(line, partner[line]) for line in self.a if partner[line] != NONE])

    def _match(self, one: int, other: int) -> None:
        self.old.partner[one], self.new.partner[other] = other, one

    def _is_parallel(self) -> bool:
        """The usual case: the same operations on the same values, in the same order."""
        old, new, shift = self.old, self.new, self.b.start - self.a.start
        a, b = slice(self.a.start, self.a.stop), slice(self.b.start, self.b.stop)
        if old.operations[a] != new.operations[b]:
            return False
        if old.shapes[a] != new.shapes[b] and not self._changed_in_place(self.a, self.b):
            return False
        if not shift:
            return old.uses[a] == new.uses[b]
        return [tuple([use + shift for use in uses]) for uses in old.uses[a]] == new.uses[b]

    def _changed_in_place(self, a: Sequence[int], b: Sequence[int]) -> bool:
        """False if a changed line without operands turns up elsewhere, which suggests a shift."""
        old, new = self.old, self.new
        changed = [(x, y) for x, y in zip(a, b, strict=True) if old.shapes[x] != new.shapes[y]]
        if changed and not old.operations[changed[0][0]]:
            return False
        return {old.shapes[x] for x, _ in changed if not old.uses[x]}.isdisjoint(
            new.shapes[y] for _, y in changed
        )

    def _anchors(self) -> None:
        old, new = self.old, self.new
        ours, theirs = (
            [n for n in span if s.operations[n] == ARGUMENT] for s, span in ((old, self.a), (new, self.b))
        )
        if len(ours) == len(theirs):
            for pair in zip(ours, theirs, strict=True):
                self._match(*pair)
        unique = _groups(new.free(self.b), new.contexts.__getitem__)
        for key, lines in _groups(old.free(self.a), old.contexts.__getitem__).items():
            if len(lines) == 1 == len(unique.get(key, ())):
                self._match(lines[0], unique[key][0])

    def _follow(self) -> None:
        """Matches lines that do the same to matched operands, wherever they stand."""
        old, new, partner = self.old, self.new, self.old.partner
        a, b = ([n for n in s.free(span) if s.uses[n]] for s, span in ((old, self.a), (new, self.b)))
        ours, theirs = _groups(a, old.uses.__getitem__), _groups(b, new.uses.__getitem__)
        for uses, lines in ours.items():  # In the order of first lines, so operands come before users.
            others = theirs.get(tuple([partner[use] for use in uses]), [])
            if len(lines) == 1 == len(others):
                if old.operations[lines[0]] == new.operations[others[0]]:
                    self._match(lines[0], others[0])
            elif others:
                self._match_groups(lines, others, old.shapes, new.shapes)
                self._match_groups(old.free(lines), new.free(others), old.operations, new.operations)

    def _match_groups(self, a: list[int], b: list[int], old_keys: list[str], new_keys: list[str]) -> None:
        twins = _groups(b, new_keys.__getitem__)
        for key, lines in _groups(a, old_keys.__getitem__).items():
            if len(lines) == len(twins.get(key, ())):
                for pair in zip(lines, twins[key], strict=True):
                    self._match(*pair)

    def _gaps(self, arguments: bool) -> Iterator[tuple[list[int], list[int]]]:
        """Arguments look alike, so when their number changed they wait until their users have voted."""
        for spans in gaps(self.skeleton(), self.a, self.b):
            a, b = (
                [line for line in side.free(span) if arguments or side.operations[line] != ARGUMENT]
                for side, span in zip((self.old, self.new), spans, strict=True)
            )
            if a and b:
                yield a, b

    def _in_gaps(
        self, key: Key, accept: Callable[[int, int], bool] | None = None, arguments: bool = False
    ) -> None:
        """Matches by position between matched lines. A line whose key is None sits out."""
        for a, b in self._gaps(arguments):
            ours = {line: found for line in a if (found := key(self.old, line)) is not None}
            theirs = {line: found for line in b if (found := key(self.new, line)) is not None}
            a, b = list(ours), list(theirs)
            for x, y in common(list(ours.values()), list(theirs.values())):
                if not accept or accept(a[x], b[y]):
                    self._match(a[x], b[y])

    def _parallel_gaps(self) -> None:
        for a, b in self._gaps(arguments=False):
            same = [self.old.operations[line] for line in a] == [self.new.operations[line] for line in b]
            if same and self._changed_in_place(a, b):
                for pair in zip(a, b, strict=True):
                    self._match(*pair)

    @staticmethod
    def _source_key(side: Side, line: int) -> Hashable:
        """Lines that `_follow` cannot reach, having no operand or one that comes later, as a phi does."""
        return side.shapes[line] if not side.uses[line] or max(side.uses[line]) >= line else None

    def _operands(self, side: Side, line: int) -> tuple[Hashable, ...]:
        """Each operand as the new line that it is, or failing that, as its operation."""
        return tuple(
            side.operations[use]
            if side.partner[use] == NONE
            else use
            if side is self.new
            else side.partner[use]
            for use in side.uses[line]
        )

    def _agreement(self, one: int, other: int) -> int:
        partner = self.old.partner
        return sum(partner[x] == y for x, y in zip(self.old.uses[one], self.new.uses[other], strict=False))

    def _alike(self, one: int, other: int) -> bool:
        has_operands = self.old.uses[one] and self.new.uses[other]
        return not has_operands or self._agreement(one, other) > 0

    def _similar_text(self, one: int, other: int) -> bool:
        """For lines that have no data flow to go by: plain text, and assembly."""
        old, new = self.old, self.new
        is_plain = not (old.uses[one] or new.uses[other] or SLOT in old.shapes[one] + new.shapes[other])
        is_attribute = old.operations[one].startswith(ATTRIBUTE) or new.operations[other].startswith(
            ATTRIBUTE
        )
        return is_plain and not is_attribute and similar(old.shapes[one], new.shapes[other])

    def _vote(self) -> None:
        """Lets users choose between twins, as when an inserted line equals its neighbour."""
        old, new = self.old, self.new
        votes = Counter[tuple[int, int]]()
        for line in self.a:
            if (
                old.uses[line]
                and (other := old.partner[line]) != NONE
                and len(old.uses[line]) == len(new.uses[other])
            ):
                votes.update(zip(old.uses[line], new.uses[other], strict=True))
        open_votes = [
            p
            for p, _ in votes.most_common()
            if old.partner[p[0]] != p[1] and p[0] in self.a and p[1] in self.b
        ]
        for _ in range(_MOST_VOTING_ROUNDS):
            open_votes.reverse()  # A shift frees one line after another, in either direction.
            if not [pair for pair in reversed(open_votes) if self._rebind(*pair, votes)]:
                break

    def _rebind(self, one: int, other: int, votes: Counter[tuple[int, int]]) -> bool:
        old, new = self.old, self.new
        held = [
            (x, y) for x, y in ((one, old.partner[one]), (new.partner[other], other)) if NONE not in (x, y)
        ]
        twins = old.shapes[one] == new.shapes[other]
        if len(held) == 2 or not (twins or (not held and old.operations[one] == new.operations[other])):
            return False
        if not twins and old.uses[one] and not self._agreement(one, other):
            return False
        for x, y in held:
            if votes[x, y] >= votes[one, other] or self._agreement(x, y) > self._agreement(one, other):
                return False
            old.partner[x] = new.partner[y] = NONE
        self._match(one, other)
        return True


def _groups(lines: Sequence[int], key: Callable[[int], _K]) -> dict[_K, list[int]]:
    groups: dict[_K, list[int]] = {}
    for line in lines:
        groups.setdefault(key(line), []).append(line)
    return groups
