"""Address arithmetic that is now done in fewer bits, and so may overflow on large buffers."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.causes.diff.dangerous_edit import Concern, Sighting
from harness.causes.diff.line_changes import Changes
from harness.causes.diff.matching import Side
from harness.kinds.outline import ARGUMENT

_WIDTH = re.compile(r"\bi(\d+)\b")
_ROLES = {"mul": "product", "shl": "product", "add": "sum", "sub": "sum", ARGUMENT: "input", "load": "input"}
_FOLLOWED = ("mul", "shl", "add", "sub", "or", "xor", "and", "sext", "zext", "trunc", "phi", "freeze")
_SMALL_SPACES = re.compile(r"addrspace\([35]\)")  # Shared and private memory, where 32 bits are enough.


def narrowed_addresses(changes: Changes) -> Iterator[Sighting]:
    old, new, part = changes.old, changes.new, changes.part
    assert part.old and part.new
    if "getelementptr" not in new.operations[part.new.lines.start : part.new.lines.stop]:
        return
    were, are = _by_role_and_width(old, part.old.lines), _by_role_and_width(new, part.new.lines)
    for (role, width), lines in sorted(are.items()):
        had = were.get((role, width), ())
        fresh = [b for b in lines if new.partner[b] not in had]
        if len(lines) <= len(had):
            continue
        fewer = [w for (r, w), was in were.items() if r == role and len(are.get((r, w), ())) < len(was)]
        wider = int(_WIDTH.findall(new.shapes[fresh[0]])[0]) if role == "trunc" else max(fewer, default=0)
        if wider > width:
            sentence = f"address arithmetic narrowed from {wider} to {width} bits"
            yield Sighting(Concern.ADDRESS, sentence, new=tuple(fresh))
            return


def _by_role_and_width(side: Side, lines: range) -> dict[tuple[str, int], dict[int, None]]:
    """Finds the integer operations that compute the indexes of `getelementptr`."""
    pending = [
        use
        for line in lines
        if side.operations[line] == "getelementptr" and not _SMALL_SPACES.search(side.shapes[line])
        for use in side.uses[line]
    ]
    seen = set(pending)
    while pending:
        if side.operations[line := pending.pop()] in _FOLLOWED:
            pending += [use for use in side.uses[line] if use not in seen]
            seen.update(side.uses[line])
    found: dict[tuple[str, int], dict[int, None]] = defaultdict(dict)
    for line in sorted(seen):
        operation, shape = side.operations[line], side.shapes[line]
        widths = _WIDTH.findall(shape)
        is_pointer = operation == ARGUMENT and ("ptr" in shape or "*" in shape)
        if operation == "trunc" and len(widths) == 2 and not re.search(r"trunc n[su]w", shape):
            found[operation, int(widths[1])][line] = None
        elif operation in _ROLES and widths and not is_pointer:
            found[_ROLES[operation], int(widths[0])][line] = None
    return found
