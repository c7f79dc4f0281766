"""Sorts every differing entry of an alignment into edits."""

from collections.abc import Iterator
from functools import lru_cache, partial

from harness.causes.diff import signatures, traits
from harness.causes.diff.alignment import Alignment, Part
from harness.causes.diff.bulk import MOST_PAIRS, is_code, with_rewrite, with_tables
from harness.causes.diff.clusters import Cluster, Clusters
from harness.causes.diff.dangers.find import dangers
from harness.causes.diff.declarations import Declarations
from harness.causes.diff.effects import ACCESSES, Effect
from harness.causes.diff.line_changes import Changed, Changes
from harness.causes.diff.matching import NONE
from harness.causes.diff.model import Diff, Edit, Signature
from harness.causes.diff.moved_lines import moves
from harness.causes.diff.registers import reallocation, without_numbers
from harness.causes.diff.sequences import Unions
from harness.causes.diff.signatures import LineShape
from harness.causes.diff.whereabouts import Locator
from harness.kinds.outline import ATTRIBUTE, LineRole, Outline

_MOST_SEARCHES = 16
_MOST_CONNECTED = 512
_NEARBY = 2  # In entries. Insertions just before and just after one line count as one place.


def diff_outlines(old: Outline, new: Outline, is_assembly: bool = False) -> Diff:
    alignment = Alignment(old, new, without_numbers if is_assembly else list)
    declarations = Declarations(alignment)
    edits: list[Edit] = []
    changed: list[Changes] = []
    for part in alignment.parts:
        if part.moved:
            edits.append(Edit(Signature("definitions reordered"), [part.entries.start], part.entries.start))
        if not (part.old and part.new):
            if part.section.role is not LineRole.DECLARATION and part.entries:
                edits.append(_whole(alignment, part, declarations))
        elif changes := Changes(alignment, part):
            changed.append(changes)
            edits += with_rewrite(
                _connected(with_tables(_within(changes, declarations)), alignment), alignment, part
            )
    edits += [_whole(alignment, part, declarations) for part in declarations.unclaimed()]
    edits += reallocation(alignment) if is_assembly else ()
    edits = _completed(edits, alignment, is_assembly)
    # Dangers in assembly are found elsewhere, by the target that reads the machine code.
    spotted = partial(dangers, alignment, [] if is_assembly else changed, edits)
    return Diff(len(alignment.entries), alignment.rows, edits, Locator(alignment, changed), spotted)


def _whole(alignment: Alignment, part: Part, declarations: Declarations) -> Edit:
    """Returns the edit for a whole section that was added or removed."""
    removed = alignment.old.lines(part.old.lines if part.old else ())
    inserted = alignment.new.lines(part.new.lines if part.new else ())
    if part.section.role is LineRole.CODE:
        signature = signatures.of_function(removed or inserted, part.section.name, bool(inserted))
    else:
        signature = signatures.of_replacement(removed, inserted)
    edit = Edit(signature, part.entries, part.entries.start)
    return declarations.attached(edit, _shapes(removed), _shapes(inserted))


def _within(changes: Changes, declarations: Declarations) -> list[Edit]:
    if changes.part.is_parallel:  # No line came, went, moved or has other operands.
        return list(_rewordings(changes, None, {}, declarations))
    clusters = Clusters(changes)
    places = _places(changes)
    return [
        *(_rewiring(changes, line, slots) for line, slots in clusters.unexplained.items()),
        *_replacements(changes, clusters, places, declarations),
        *moves(changes),
        *_rewordings(changes, clusters, places, declarations),
    ]


def _connected(edits: list[Edit], alignment: Alignment) -> list[Edit]:
    """Gives two different edits the same place if one computes an operand of the other."""
    small = [edit for edit in edits if len(edit.entries) <= MOST_PAIRS or not edit.signature.site]
    if len(small) > _MOST_CONNECTED or len({edit.signature.pattern for edit in small}) < 2:
        return edits
    unions = Unions()
    for at, side in enumerate((alignment.old, alignment.new)):
        lines = ((alignment.entries[entry][at], edit) for edit in small for entry in edit.entries)
        owners = {line: edit for line, edit in lines if line != NONE and not edit.signature.is_move}
        for line, edit in owners.items():
            for other in filter(None, map(owners.get, side.uses[line])):
                if other.signature.pattern != edit.signature.pattern and is_code(alignment, other.entries[0]):
                    unions.join(edit.place, other.place)
    return [edit._replace(place=unions.find(edit.place)) for edit in edits]


def _places(changes: Changes) -> dict[int, int]:
    """Maps each added or removed entry to the first entry of its run."""
    places: dict[int, int] = {}
    last = -_NEARBY - 1
    for entry in sorted([*changes.removed.values(), *changes.inserted.values()]):
        places[entry] = places[last] if entry - last <= _NEARBY else entry
        last = entry
    return places


def _place(changes: Changes, operation: str, entry: int) -> int:
    """A function's attributes have no order, so they are all in one place."""
    return changes.part.entries.start if operation.startswith(ATTRIBUTE) else entry


def _rewiring(changes: Changes, line: Changed, slots: list[int]) -> Edit:
    old, new = changes.old, changes.new
    was, now = [old.partner[use] for use in old.uses[line.old]], list(new.uses[line.new])
    subject = LineShape(new.operations[line.new], new.shapes[line.new])
    # A cluster may explain one operand of a line, while the other only swapped its position.
    crossed = len(was) == len(now) == 2 and len(slots) == 1 and was[1 - slots[0]] != now[1 - slots[0]]
    if sorted(was) == sorted(now) or (crossed and (was[0] == now[1] or was[1] == now[0])):
        signature = signatures.of_swap(subject, slots)
    else:
        sources = [
            (slot, old.operations[before], new.operations[after])
            for slot, before, after in changes.differing_uses(line)
            if slot in slots
        ]
        signature = signatures.of_rewiring(subject, sources)
        signature = signature._replace(traits=(traits.of_operands(new, (now[slot] for slot in slots)),))
    return Edit(signature, changes.entries(line), line.entry)


def _replacements(
    changes: Changes, clusters: Clusters, places: dict[int, int], declarations: Declarations
) -> Iterator[Edit]:
    for root, cluster in clusters.by_root().items():
        removed, inserted = changes.old.lines(cluster.removed), changes.new.lines(cluster.inserted)
        if cluster.originals and not (removed and inserted):
            copies = removed or inserted
            signature = signatures.of_repetition(copies, cluster.originals, bool(inserted), cluster.miswired)
        else:
            signature = signatures.of_replacement(removed, inserted, cluster.redirects)
            signature = _with_traits(signature, changes, cluster)
        entries = [
            *(changes.removed[line] for line in cluster.removed),
            *(changes.inserted[line] for line in cluster.inserted),
            *dict.fromkeys(entry for user in cluster.users for entry in changes.entries(user)),
        ]
        edit = Edit(signature, entries, _place(changes, (removed or inserted)[0].operation, places[root]))
        yield declarations.attached(edit, _shapes(removed), _shapes(inserted))


def _with_traits(signature: Signature, changes: Changes, cluster: Cluster) -> Signature:
    sides = (changes.old, cluster.removed), (changes.new, cluster.inserted)
    entries = [*map(changes.removed.__getitem__, cluster.removed)]
    entries += map(changes.inserted.__getitem__, cluster.inserted)
    effects = [side.effects.get(line) for side, lines in sides for line in lines]
    # An edit is located by its accesses and barriers, not by the arithmetic that feeds them.
    entries = [entry for entry, effect in zip(entries, effects, strict=True) if effect] or entries
    place = changes.landmarks.around(min(entries), max(entries))
    signature = signature._replace(traits=(*traits.of_lines(sides), place))
    if not any(effects):
        return signature
    synchronizes = any(effect and effect not in ACCESSES for effect in effects)
    return signature._replace(
        side=place if synchronizes or Effect.BARRIER in place else "",
        positions=changes.landmarks.positions(max(entries), synchronizes),
    )


def _rewordings(
    changes: Changes, clusters: Clusters | None, places: dict[int, int], declarations: Declarations
) -> Iterator[Edit]:
    old, new, name = changes.old, changes.new, changes.part.section.name
    for line in changes.reworded:
        entry, a, b = line
        operation, before, after = old.operations[a], old.shapes[a], new.shapes[b]
        operands: tuple[str, ...] = ()
        if clusters and len(old.uses[a]) != len(new.uses[b]):
            had = {old.partner[use] for use in old.uses[a]}
            operands = (traits.of_operands(new, (use for use in new.uses[b] if use not in had)),)
            # An operand that became a constant, or the reverse, goes with the line that computed it.
            feeders = [*map(changes.inserted.get, new.uses[b]), *map(changes.removed.get, old.uses[a])]
            entry = next((places[clusters.root(each)] for each in feeders if each is not None), entry)
        entries, place = changes.entries(line), _place(changes, operation, entry)
        inputs = " ".join([old.operations[use] for use in old.uses[a]]) or name
        for signature in signatures.of_change(operation, new.operations[b], before, after, inputs):
            edit = Edit(signature._replace(traits=operands) if operands else signature, entries, place)
            yield declarations.attached(edit, [before], [after]) if "@" in before or "@" in after else edit


def _completed(edits: list[Edit], alignment: Alignment, is_assembly: bool) -> list[Edit]:
    """Fills in the fields of the signatures that depend on the whole text."""
    firsts = {edit.signature: edit.entries[0] for edit in reversed(edits)}
    lost = sorted({signature.lost for signature in firsts if signature.lost})
    text = "\n".join(alignment.new.shapes) if lost else ""
    extinct = {words for words in lost[:_MOST_SEARCHES] if words not in text}
    changed = {}
    for signature, entry in firsts.items():
        # Only IR has headers that change on their own. The directives of assembly follow from its code.
        is_header = not (is_assembly or is_code(alignment, entry))
        if is_header or signature.lost in extinct:
            changed[signature] = _with_scope(signature, signature.lost in extinct, not is_header)
    return [Edit(changed.get(edit[0], edit[0]), *edit[1:]) for edit in edits] if changed else edits


@lru_cache(maxsize=4096)  # Cases then share one object, which is also pickled only once.
def _with_scope(signature: Signature, everywhere: bool, is_code: bool) -> Signature:
    return signature._replace(everywhere=everywhere, is_code=is_code)


def _shapes(lines: list[LineShape]) -> list[str]:
    return [line.shape for line in lines]
