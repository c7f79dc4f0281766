"""Finds the dangers of one diff, and the edit that each comes from."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from harness.causes.diff.alignment import Alignment
from harness.causes.diff.dangerous_edit import Concern, DangerousEdit, Sighting
from harness.causes.diff.dangers import synchronization
from harness.causes.diff.dangers.addresses import narrowed_addresses
from harness.causes.diff.dangers.guards import lost_guards
from harness.causes.diff.line_changes import Changes
from harness.causes.diff.model import Edit, Signature
from harness.causes.diff.sequences import grouped
from harness.causes.diff.tokens import types_of
from harness.kinds.outline import LineRole
from harness.wording import clipped

_LONGEST_LINE = 200
_CONVERGENT = re.compile(r"(?<= )convergent\b")
_CONTROL = ("br", "switch", "select", "and", "insertelement", "shufflevector")
_CASTS = ("trunc", "sext", "zext", "getelementptr")


def dangers(
    alignment: Alignment, changed: Sequence[Changes], edits: Sequence[Edit]
) -> dict[Signature, list[DangerousEdit]]:
    sighted = [(changes, found) for changes in changed if (found := list(_sightings(changes)))]
    owners = {entry: edit.signature for edit in reversed(edits) for entry in edit.entries} if sighted else {}
    result: dict[Signature, list[DangerousEdit]] = {}
    for changes, sightings in sighted:
        entries = changes.part.entries
        old_entries = {alignment.entries[entry][0]: entry for entry in entries}
        new_entries = {alignment.entries[entry][1]: entry for entry in entries}
        edited = [entry for entry in entries if entry in owners]
        for (concern, sentence), same in grouped(sightings, lambda each: each[:2]).items():
            first = same[0]
            about = [*map(new_entries.__getitem__, first.new), *map(old_entries.__getitem__, first.old)]
            # If none of its own lines changed, the nearest edit is the likeliest source.
            at = bisect_left(edited, about[0])
            nearest = min(edited[max(0, at - 1) : at + 1], key=lambda entry: abs(entry - about[0]))
            owner = owners[next((entry for entry in about if entry in owners), nearest)]
            places = f", at {len(same):,} places" if len(same) > 1 else ""
            line = clipped(alignment.rows(about[0])[-1 if first.new else 0].text, _LONGEST_LINE)
            danger = DangerousEdit(concern, sentence + places, changes.part.section.name, line)
            result.setdefault(owner, []).append(danger)
    return result


def _sightings(changes: Changes) -> Iterator[Sighting]:
    yield from _convergence(changes)
    if changes.part.section.role is not LineRole.CODE or not (changes.old.effects or changes.new.effects):
        return
    old, new = changes.old, changes.new
    kept = [*changes.reworded, *changes.rewired]
    were = [*changes.removed, *changes.left, *(line.old for line in kept)]
    are = [*changes.inserted, *(line.new for line in kept)]
    operations = {*map(old.operations.__getitem__, were), *map(new.operations.__getitem__, are)}
    has_effects = not (old.effects.keys().isdisjoint(were) and new.effects.keys().isdisjoint(are))
    if has_effects or not operations.isdisjoint(_CONTROL):
        sides = synchronization.Sides(changes)
        yield from synchronization.crossings(sides)
        yield from synchronization.counts(sides)
        yield from synchronization.weakenings(sides)
        yield from lost_guards(sides)
    is_retyped = any(types_of(old.shapes[a]) != types_of(new.shapes[b]) for _, a, b in changes.reworded)
    if is_retyped or changes.rewired or not operations.isdisjoint(_CASTS):
        yield from narrowed_addresses(changes)


def _convergence(changes: Changes) -> Iterator[Sighting]:
    """Reports a lost `convergent`. It may be on a function, or on a call that a rewrite replaced."""
    old, new = changes.old, changes.new
    kept = {a: new.shapes[b] for _, a, b in changes.reworded}
    inserted = {new.shapes[line] for line in changes.inserted}
    for a in (*changes.removed, *kept):
        if "convergent" not in old.shapes[a] or not _CONVERGENT.search(old.shapes[a]):
            continue
        is_call = old.operations[a] == "call"
        if a in kept:
            is_dropped = not _CONVERGENT.search(kept[a])
        else:
            is_dropped = not is_call or old.shapes[a].replace(" convergent", "") in inserted
        if is_dropped:
            sentence = f"convergent dropped from {'a call' if is_call else 'a function'}"
            yield Sighting(Concern.CONVERGENT, sentence, old=(a,))
