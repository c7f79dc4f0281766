"""Edits so many that naming each would tell a reviewer less than naming their sum."""

from harness.causes.diff import signatures
from harness.causes.diff.alignment import Alignment, Part
from harness.causes.diff.matching import NONE
from harness.causes.diff.model import Edit
from harness.causes.diff.sequences import grouped
from harness.kinds.outline import ARGUMENT, ATTRIBUTE

MOST_PAIRS = 64
# A function is rewritten when this share of it changed, in this many ways, and few of those repeat.
_REWRITTEN_SHARE, _REWRITTEN_WAYS, _REWRITTEN_REPEATS = 0.7, 6, 6
_MOST_WAYS = 24  # A large function repeats even its accidents.
_NOT_CODE = (ATTRIBUTE, ARGUMENT, "define", "declare", ".")


def with_tables(edits: list[Edit]) -> list[Edit]:
    """Very many pairs of constants at one site are one edit, as when a table was computed anew."""
    if len(edits) <= MOST_PAIRS:
        return edits
    found: list[Edit] = []
    for same in grouped(edits, lambda edit: (edit.signature.title, edit.signature.site)).values():
        first, pairs = same[0], [edit.signature.value for edit in same]
        if first.signature.site and len(set(pairs)) > MOST_PAIRS:
            declared = tuple(name for edit in same for name in edit.signature.declared)
            signature = signatures.of_table(first.signature, pairs)._replace(declared=declared)
            same = [
                Edit(signature, list(dict.fromkeys(n for edit in same for n in edit.entries)), first.place)
            ]
        found += same
    return found


def with_rewrite(edits: list[Edit], alignment: Alignment, part: Part) -> list[Edit]:
    """In code that has little in common, most edits are accidents of alignment.

    Changed words keep their own signature, since other cases may show that they are no accident.
    """

    def is_code(entry: int) -> bool:
        a, b = alignment.entries[entry]
        operation = alignment.old.operations[a] if b == NONE else alignment.new.operations[b]
        return not operation.startswith(_NOT_CODE)

    if len({edit.signature.pattern for edit in edits}) < _REWRITTEN_WAYS:
        return edits
    by_sort = grouped(edits, lambda edit: is_code(edit.entries[0]))
    code, found = by_sort.get(True, []), by_sort.get(False, [])
    ways = len({edit.signature.pattern for edit in code})
    touched = sorted({entry for edit in code for entry in edit.entries})
    is_varied = ways >= _REWRITTEN_WAYS and (len(code) <= _REWRITTEN_REPEATS * ways or ways > _MOST_WAYS)
    if not is_varied or len(touched) < _REWRITTEN_SHARE * sum(map(is_code, part.entries)):
        return edits
    whole = signatures.of_rewrite(part.section.name, [edit.signature for edit in code])
    words = [edit for edit in code if edit.signature.kin and not edit.signature.value]
    found.append(Edit(whole, touched, touched[0]))
    return found + [edit._replace(signature=edit.signature._replace(rewrite=whole.rewrite)) for edit in words]
