"""Replaces very many small edits by one summary, where listing each would not help a reviewer."""

from harness.causes.diff import signatures
from harness.causes.diff.alignment import Alignment, Part
from harness.causes.diff.matching import NONE
from harness.causes.diff.model import Edit
from harness.causes.diff.sequences import grouped
from harness.kinds.outline import ARGUMENT, ATTRIBUTE, LineRole

MOST_PAIRS = 64
# A function is rewritten when this share of it changed, in this many ways, and few of those repeat.
_REWRITTEN_SHARE, _REWRITTEN_WAYS, _REWRITTEN_REPEATS = 0.7, 6, 6
_RENAMED_SHARE, _RENAMED_WAYS = 0.25, 3
_MOST_WAYS = 24  # In a large function, even edits that are accidents of alignment repeat.
_NOT_CODE = (ATTRIBUTE, ARGUMENT, "define", "declare", "global", "target ", "!", ".")


def with_tables(edits: list[Edit]) -> list[Edit]:
    """Joins very many changed constants at one site into one edit, as when a table was recomputed."""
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


def is_code(alignment: Alignment, entry: int) -> bool:
    a, b = alignment.entries[entry]
    return not (alignment.old.operations[a] if b == NONE else alignment.new.operations[b]).startswith(
        _NOT_CODE
    )


def with_rewrite(edits: list[Edit], alignment: Alignment, part: Part) -> list[Edit]:
    """Replaces the edits of a function that mostly changed by one edit, "rewritten".

    Where two versions have little in common, most edits are accidents of alignment. Changed words keep their
    own signature, since other cases may show that they are real edits. A function whose name is also
    unrelated is a new kernel: less of it has to change, and its header joins the edit.
    """
    assert part.old and part.new
    was, now = part.old.name.lstrip("@"), part.new.name.lstrip("@")
    is_renamed = part.new.role is LineRole.CODE and was not in now and now not in was
    if not is_renamed and len({edit.signature.pattern for edit in edits}) < _REWRITTEN_WAYS:
        return edits
    code = [edit for edit in edits if is_code(alignment, edit.entries[0])]
    ways = len({edit.signature.pattern for edit in code})
    touched = len({entry for edit in code for entry in edit.entries})
    share = touched / max(1, sum(is_code(alignment, entry) for entry in part.entries))
    if is_renamed:
        is_rewritten = share >= (_RENAMED_SHARE if ways >= _RENAMED_WAYS else _REWRITTEN_SHARE)
    else:
        is_varied = ways >= _REWRITTEN_WAYS and (len(code) <= _REWRITTEN_REPEATS * ways or ways > _MOST_WAYS)
        is_rewritten = is_varied and share >= _REWRITTEN_SHARE
    if not is_rewritten:
        return edits
    inside = edits if is_renamed else code
    whole = signatures.of_rewrite(part.old.name, part.new.name, [edit.signature for edit in inside])
    entries = sorted({entry for edit in inside for entry in edit.entries})
    found = [] if is_renamed else [edit for edit in edits if not is_code(alignment, edit.entries[0])]
    found.append(Edit(whole, entries, entries[0]))
    for edit in inside:
        if edit.signature.respelling:
            found.append(edit)
        elif edit.signature.kin and not edit.signature.value:
            found.append(edit._replace(signature=edit.signature._replace(rewrite=whole.rewrite)))
    return found
