"""Decides which old section, such as a function, became which new one."""

from collections import defaultdict
from collections.abc import Iterator

from harness.causes.diff.sequences import common, grouped
from harness.causes.diff.tokens import wording
from harness.kinds.outline import LineRole, Outline, Section


def paired_sections(old: Outline, new: Outline) -> list[tuple[int, int]]:
    if [each[:2] for each in old.sections] == [each[:2] for each in new.sections]:  # The usual case.
        return [(at, at) for at in range(len(old.sections))]
    pairs = dict(_namesakes(old, new))
    gone, come = _unpaired(old, set(pairs)), _unpaired(new, set(pairs.values()))
    pairs |= dict(_renamed(gone, come))
    return sorted([*pairs.items(), *_replaced(old, new, pairs)])


def _namesakes(old: Outline, new: Outline) -> Iterator[tuple[int, int]]:
    waiting: dict[tuple[str, LineRole], list[int]] = defaultdict(list)
    for at, section in reversed(list(enumerate(new.sections))):
        waiting[section.name, section.role].append(at)
    for at, section in enumerate(old.sections):
        if namesakes := waiting[section.name, section.role]:
            yield at, namesakes.pop()


def _unpaired(outline: Outline, paired: set[int]) -> dict[int, tuple[str, ...]]:
    return {
        at: _gist(outline, section)
        for at, section in enumerate(outline.sections)
        if at not in paired and section.role is not LineRole.DECLARATION
    }


def _gist(outline: Outline, section: Section) -> tuple[str, ...]:
    shapes = outline.shapes[section.lines.start : section.lines.stop]
    if section.role is LineRole.CODE:
        return tuple(map(outline.operation, shapes))
    return tuple(wording(shape) for shape in shapes)


def _renamed(gone: dict[int, tuple[str, ...]], come: dict[int, tuple[str, ...]]) -> Iterator[tuple[int, int]]:
    """Matches renamed sections: first those with the same contents, then in order those that share half."""
    twins: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, gist in reversed(come.items()):
        twins[gist].append(at)
    pairs = {at: twins[gist].pop() for at, gist in gone.items() if twins[gist]}
    yield from pairs.items()

    a, b = [at for at in gone if at not in pairs], sorted(at for left in twins.values() for at in left)
    for x, y in common([gone[at][:1] for at in a], [come[at][:1] for at in b]):
        ours, theirs = gone[a[x]], come[b[y]]
        if 2 * len(list(common(ours, theirs))) >= max(len(ours), len(theirs)):
            yield a[x], b[y]


def _replaced(old: Outline, new: Outline, pairs: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Matches functions whose name and body both changed. Their number and their headers must agree."""

    def left_over(outline: Outline, paired: set[int]) -> dict[str, list[int]]:
        found = (at for at, each in enumerate(outline.sections) if each.role is LineRole.CODE and each.lines)
        return grouped(
            (at for at in found if at not in paired),
            lambda at: outline.shapes[outline.sections[at].lines.start].partition(
                outline.sections[at].name or " "
            )[0],
        )

    come = left_over(new, set(pairs.values()))
    for header, gone in left_over(old, set(pairs)).items():
        if len(gone) == len(come.get(header, ())):
            yield from zip(gone, come[header], strict=True)
