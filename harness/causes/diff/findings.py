"""Reduces one case's diff to what grouping needs, so that little data passes between processes."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from harness.causes.diff.dangerous_edit import DangerousEdit
from harness.causes.diff.model import Diff, Edit, Row, Signature, Whereabouts
from harness.errors import BadArtifact
from harness.kinds.kind import Kind, plain
from harness.kinds.outline import Outline, Tree, of_lines
lazy from harness.causes.diff.edits import diff_outlines
lazy from harness.causes.diff.tree_diff import diff_trees

EXAMPLE_ENTRIES = 12
_EXAMPLES_PER_PATTERN = 200
_NUMBERED = re.compile(r"[%!#][vb]?\d+\b|^b?\d+:|\.L[A-Za-z_]+[\d_]+", re.M)

Pattern = tuple[str, str]


class Example(NamedTuple):
    rows: tuple[Row, ...]
    omitted: int = 0


class Finding(NamedTuple):
    """All of a case's edits that have one signature."""

    signature: Signature
    places: int
    share: float  # Of the case's lines.
    companions: frozenset[Pattern]  # Other edits that are at every one of its places.
    example: Example | None
    whereabouts: Whereabouts
    dangers: tuple[DangerousEdit, ...]


def diff_texts(old: str, new: str, kind: Kind) -> Diff:
    """Diffs by structure. If that shows nothing, diffs the canonical lines, and then the raw lines."""
    with suppress(BadArtifact):  # The old text may have been blessed as another kind.
        if kind.outline:
            match kind.outline(plain(old)), kind.outline(plain(new)):
                case Outline() as ours, Outline() as theirs:
                    if (diff := diff_outlines(ours, theirs, kind.is_assembly)).edits:
                        return diff
                case Tree() as before, Tree() as after if (diff := diff_trees(before, after)).edits:
                    return diff
        if (diff := diff_lines(kind.canonical(old), kind.canonical(new))).edits:
            return diff
    return diff_lines(old, new)


def diff_own_forms(old: str, new: str, kind: Kind | None) -> Diff:
    """Diffs the output of a user's canonicalizer: by structure, unless that would hide a changed word."""
    with suppress(BadArtifact):
        if kind and kind.outline and _cosmetic_words(old, kind) == _cosmetic_words(new, kind):
            return diff_texts(old, new, kind)
    return diff_lines(old, new)


def _cosmetic_words(text: str, kind: Kind) -> Counter[str]:
    def words(source: str) -> Counter[str]:
        return Counter(re.findall(r"\w+", _NUMBERED.sub("", source)))

    return words(text) - words(kind.canonical(text))


def diff_lines(old: str, new: str) -> Diff:
    return diff_outlines(of_lines(old), of_lines(new))


def example(diff: Diff, edit: Edit) -> Example:
    shown = edit.entries[: EXAMPLE_ENTRIES - len(edit.context)]
    entries = sorted({*shown, *edit.context}) if edit.context else shown
    rows = tuple(row for entry in entries for row in diff.rows(entry))
    return Example(rows, len(edit.entries) - len(shown))


def findings(diff: Diff) -> list[Finding]:
    by_signature: dict[Signature, list[Edit]] = defaultdict(list)
    at_place: dict[int, set[Pattern]] = defaultdict(set)
    for edit in diff.edits:
        by_signature[edit.signature].append(edit)
        at_place[edit.place].add(edit.signature.pattern)
    shared = {place: frozenset(patterns) for place, patterns in at_place.items() if len(patterns) > 1}

    found, examples, alone = [], defaultdict[Pattern, int](int), frozenset[Pattern]()
    dangers = diff.dangers()
    for signature, edits in by_signature.items():
        companions = shared.get(edits[0].place, alone)
        for edit in edits[1:] if companions else ():
            companions &= shared.get(edit.place, alone)
        examples[signature.pattern] += 1
        shown = example(diff, edits[0]) if examples[signature.pattern] <= _EXAMPLES_PER_PATTERN else None
        share = sum([len(edit.entries) for edit in edits]) / diff.size
        where, risks = diff.whereabouts(edits), tuple(dangers.get(signature, ()))
        found.append(Finding(signature, len(edits), share, companions, shown, where, risks))
    return found
