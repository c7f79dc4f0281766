"""Decides which old line became which new one.

It follows the data flow where it can, since that survives renumbering and reordering, and falls
back on position. Any matching gives a complete diff; a better one gives a shorter diff.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import product

from harness.causes.diff.equivalent_operations import ALTERNATIVES, are_alternatives, with_constant
from harness.causes.diff.matching import NONE, Matching, Side
from harness.causes.diff.sequences import common, grouped, in_order
from harness.causes.diff.tokens import INTEGER, similarity, wording
from harness.causes.diff.votes import by_votes
from harness.kinds.outline import ARGUMENT, ATTRIBUTE, SLOT

_SIMILAR = 0.5
_LIKENESS_WINDOW = 8

LineKey = Callable[[Side, int], Hashable]
Gap = tuple[list[int], list[int]]


def align(matching: Matching) -> bool:
    """Returns whether the two sides are parallel, so that only the words of some lines differ."""
    if _is_parallel(matching):
        a, b = matching.a, matching.b
        matching.old.partner[a.start : a.stop], matching.new.partner[b.start : b.stop] = b, a
        return True
    # The surest steps run first. Each new match lets the data flow match more lines.
    for step in (
        _arguments_by_position,
        _by_unique_context,
        _by_flow,
        _sources_by_shape,
        _by_flow,
        _by_meaning,
        _by_flow,
        _parallel_gaps,
        _by_shape_and_operands,
        _by_flow,
        _by_shape,
        by_votes,
        _by_flow,
        _arguments_by_shape,
        _by_operation,
        _by_operands,
        _text_by_wording,
        _text_by_likeness,
        _synchronization_that_moved,
    ):
        if not all(matching.free()):
            break
        step(matching)
    by_votes(matching)
    return False


def _is_parallel(matching: Matching) -> bool:
    """Whether both sides have the same data flow in the same order, which is the usual case."""
    old, new, shift = matching.old, matching.new, matching.b.start - matching.a.start
    a, b = (slice(span.start, span.stop) for span in (matching.a, matching.b))
    if old.operations[a] != new.operations[b] and not _only_opcodes_differ(matching):
        return False
    if old.shapes[a] != new.shapes[b] and not _changed_in_place(matching, matching.a, matching.b):
        return False
    shifted = [tuple([use + shift for use in uses]) for uses in old.uses[a]] if shift else old.uses[a]
    return shifted == new.uses[b]


def _only_opcodes_differ(matching: Matching) -> bool:
    """Whether each line with another operation has operands and kept its constants, and none moved."""
    old, new = matching.old, matching.new
    if len(matching.a) != len(matching.b):
        return False
    pairs = [
        (x, y) for x, y in zip(matching.a, matching.b, strict=True) if old.operations[x] != new.operations[y]
    ]
    return {old.shapes[x] for x, _ in pairs}.isdisjoint(new.shapes[y] for _, y in pairs) and all(
        old.uses[x] and INTEGER.findall(old.shapes[x]) == INTEGER.findall(new.shapes[y]) for x, y in pairs
    )


def _changed_in_place(matching: Matching, a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether the lines changed in place. A changed line that turns up elsewhere suggests a shift."""
    old, new = matching.old, matching.new
    changed = [(x, y) for x, y in zip(a, b, strict=True) if old.shapes[x] != new.shapes[y]]
    if changed and not old.operations[changed[0][0]]:  # Plain text has no operations to compare.
        return False
    return {old.shapes[x] for x, _ in changed if not old.uses[x]}.isdisjoint(
        new.shapes[y] for _, y in changed
    )


def _arguments_by_position(matching: Matching) -> None:
    a = [line for line in matching.a if matching.old.operations[line] == ARGUMENT]
    b = [line for line in matching.b if matching.new.operations[line] == ARGUMENT]
    if len(a) == len(b):
        matching.match_all(a, b)


def _by_unique_context(matching: Matching) -> None:
    a, b = matching.free()
    ours, theirs = _unique(matching.old.contexts, a), _unique(matching.new.contexts, b)
    for context in ours.keys() & theirs.keys():
        matching.match(ours[context], theirs[context])


def _unique(keys: list[int], lines: list[int]) -> dict[int, int]:
    """Returns the lines whose key no other line has, by key."""
    found = [keys[line] for line in lines]
    counts = Counter(found)
    return {key: line for key, line in zip(found, lines, strict=True) if counts[key] == 1}


def _by_flow(matching: Matching) -> None:
    """Matches lines that apply the same operation to matched operands, wherever they are."""
    old, new = matching.old, matching.new
    a, b = matching.free()
    theirs = grouped(b, new.uses.__getitem__)
    # In the order of first lines, so operands come before their users.
    for uses, lines in grouped(a, old.uses.__getitem__).items():
        others = theirs.get(tuple([old.partner[use] for use in uses])) if uses else None
        if others and len(lines) == 1 == len(others):
            if old.operations[lines[0]] == new.operations[others[0]]:
                matching.match(lines[0], others[0])
        elif others:
            for old_keys, new_keys in ((old.shapes, new.shapes), (old.operations, new.operations)):
                twins = grouped(new.free(others), new_keys.__getitem__)
                for key, same in grouped(old.free(lines), old_keys.__getitem__).items():
                    if len(same) == len(twins.get(key, ())):
                        matching.match_all(same, twins[key])


def _by_meaning(matching: Matching) -> None:
    """As `_by_flow`, but `mul` by 8 also matches `shl` by 3."""
    old, new = matching.old, matching.new
    a, b = matching.free()
    operations = [{side.operations[line] for line in lines} for side, lines in ((old, a), (new, b))]
    if not any(are_alternatives(x, y) for x, y in product(*map(ALTERNATIVES.intersection, operations))):
        return

    def meanings(side: Side, line: int) -> list[Hashable]:
        """Yields keys with the constant and then without it, so a wrong constant does not stop matching."""
        found = with_constant(side.operations[line], side.shapes[line])
        return [found.meaning, found.meaning[:2]] if found else [side.shapes[line]]

    theirs: dict[Hashable, list[int]] = defaultdict(list)
    for line in b:
        for meaning in meanings(new, line):
            theirs[meaning, new.uses[line]].append(line)
    ours = Counter((meaning, old.uses[line]) for line in a for meaning in meanings(old, line))
    for line in a:
        uses = tuple([old.partner[use] for use in old.uses[line]])
        for meaning in meanings(old, line) if uses else ():
            others = theirs.get((meaning, uses), ())
            if len(others) == 1 == ours[meaning, old.uses[line]] and new.partner[others[0]] == NONE:
                matching.match(line, others[0])
                break


def _sources_by_shape(matching: Matching) -> None:
    """Matches by shape the lines that data flow cannot: those with no operand, or a later one (a phi)."""

    def key(side: Side, line: int) -> Hashable:
        return side.shapes[line] if max(side.uses[line], default=line) >= line else None

    _in_gaps(matching, _gaps_without_arguments(matching), key)


def _parallel_gaps(matching: Matching) -> None:
    for a, b in _gaps_without_arguments(matching):
        same = [matching.old.operations[line] for line in a] == [matching.new.operations[line] for line in b]
        if same and _changed_in_place(matching, a, b):
            matching.match_all(a, b)


def _by_shape_and_operands(matching: Matching) -> None:
    def key(side: Side, line: int) -> Hashable:
        return side.shapes[line], _operands(matching, side, line)

    _in_gaps(matching, _gaps_without_arguments(matching), key)


def _by_shape(matching: Matching) -> None:
    _in_gaps(matching, _gaps_without_arguments(matching), lambda side, line: side.shapes[line])


def _arguments_by_shape(matching: Matching) -> None:
    _in_gaps(matching, matching.gaps(), lambda side, line: side.shapes[line])


def _by_operation(matching: Matching) -> None:
    old, new = matching.old, matching.new

    def share_an_operand(one: int, other: int) -> bool:
        if not (old.uses[one] and new.uses[other]) or matching.agreement(one, other):
            return True
        # The operands also agree if only an added or removed line stands between them.
        pairs = zip(old.uses[one], new.uses[other], strict=False)
        return any(
            (new.partner[y] == NONE and old.partner[x] in new.uses[y])
            or (old.partner[x] == NONE and new.partner[y] in old.uses[x])
            for x, y in pairs
        )

    _in_gaps(matching, matching.gaps(), lambda side, line: side.operations[line] or None, share_an_operand)


def _by_operands(matching: Matching) -> None:
    """Matches different operations on the same operands, but never across calls, casts and arithmetic."""

    def key(side: Side, line: int) -> Hashable:
        operation, shape = side.operations[line], side.shapes[line]
        form = operation == "call" or (" to " in shape, shape.partition(", align")[0].count(","))
        return (form, _operands(matching, side, line)) if side.uses[line] else None

    _in_gaps(matching, matching.gaps(), key)


def _text_by_wording(matching: Matching) -> None:
    """Matches lines of text that differ only in their constants."""

    def key(side: Side, line: int) -> Hashable:
        return wording(side.shapes[line]) if _is_text(side, line) else None

    _in_gaps(matching, matching.gaps(), key)


def _text_by_likeness(matching: Matching) -> None:
    """Matches each line of text with the most similar line nearby, the best pairs first."""
    old, new = matching.old, matching.new
    for ours, theirs in matching.gaps():
        a, b = [n for n in ours if _is_text(old, n)], [n for n in theirs if _is_text(new, n)]
        candidates = []
        for at, one in enumerate(a):
            place = at * len(b) // len(a)
            for other in b[max(0, place - _LIKENESS_WINDOW) : place + _LIKENESS_WINDOW]:
                if (likeness := similarity(old.shapes[one], new.shapes[other])) >= _SIMILAR:
                    candidates.append((-likeness, one, other))
        pairs, taken = {}, set()
        for _, one, other in sorted(candidates):
            if one not in pairs and other not in taken:
                pairs[one] = other
                taken.add(other)
        for pair in in_order(sorted(pairs.items())):
            matching.match(*pair)


def _synchronization_that_moved(matching: Matching) -> None:
    """Matches barriers that moved. They look alike and have no operands, so earlier steps miss them."""
    old, new = matching.old, matching.new
    a, b = matching.free()
    theirs = grouped(
        (line for line in b if line in new.effects and not new.uses[line]), new.shapes.__getitem__
    )
    for shape, lines in grouped((line for line in a if line in old.effects), old.shapes.__getitem__).items():
        if len(lines) == len(theirs.get(shape, ())):
            matching.match_all(lines, theirs[shape])


def _is_text(side: Side, line: int) -> bool:
    """Whether there is no data flow to go by, as in plain text and assembly."""
    return SLOT not in side.shapes[line] and not side.operations[line].startswith(ATTRIBUTE)


def _operands(matching: Matching, side: Side, line: int) -> tuple[Hashable, ...]:
    """Describes each operand by the new line that it matches, or else by its operation."""

    def operand(use: int) -> Hashable:
        if side.partner[use] == NONE:
            return side.operations[use]
        return use if side is matching.new else side.partner[use]

    return tuple(map(operand, side.uses[line]))


def _gaps_without_arguments(matching: Matching) -> Iterator[Gap]:
    """Leaves out arguments if their number changed. They look alike, so their users must match first."""
    for a, b in matching.gaps():
        yield (
            [line for line in a if matching.old.operations[line] != ARGUMENT],
            [line for line in b if matching.new.operations[line] != ARGUMENT],
        )


def _in_gaps(
    matching: Matching, gaps: Iterator[Gap], key: LineKey, accept: Callable[[int, int], bool] | None = None
) -> None:
    """Matches lines with equal keys by position. A line whose key is None is skipped."""
    for a, b in gaps:
        ours = {line: found for line in a if (found := key(matching.old, line)) is not None}
        theirs = {line: found for line in b if (found := key(matching.new, line)) is not None}
        a, b = list(ours), list(theirs)
        for x, y in common(list(ours.values()), list(theirs.values())):
            if not accept or accept(a[x], b[y]):
                matching.match(a[x], b[y])
