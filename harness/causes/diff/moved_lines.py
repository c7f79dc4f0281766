"""Lines that kept their operands and changed their place."""

import re
from collections.abc import Iterator

from harness.causes.diff.effects import Effect, effect_name
from harness.causes.diff.line_changes import Changes
from harness.causes.diff.matching import Side
from harness.causes.diff.model import REORDERED, Edit, Position, Signature
from harness.causes.diff.signatures import digest
from harness.kinds.outline import SLOT
from harness.wording import listed

_MOST_CROSSED_SHOWN = 4
_MOST_CROSSED_NAMED = 256
_PURE = re.compile(
    r"f?(add|sub|mul|neg)|[usf](div|rem)|shl|[la]shr|and|or|xor|[if]cmp|select|freeze|getelementptr|phi"
    r"|(extract|insert)(element|value)|shufflevector|(fp)?trunc|(s|z|fp)ext"
    r"|(fp|[us]i|ptr|int)to\w+|\w+cast|metadata|alloca|(arith|math)\.\w+"
    r"|(add|sub|mul|mad|fma|div|rem|min|max|abs|neg|and|or|xor|not"
    r"|sh[lr]|bf[ei]|prmt|selp|setp|cvta?)\.(?!cc)[\w.]+"
)
_ACROSS_LANES = re.compile(r"ballot|read(first)?lane|permlane|permute|swizzle|dpp|shfl|vote|redux|time|clock")


def moves(changes: Changes) -> Iterator[Edit]:
    runs: list[list[int]] = []
    origin = changes.new.partner
    for line in changes.arrived:
        if not (runs and runs[-1][-1] == line - 1 and origin[line - 1] == origin[line] - 1):
            runs.append([])
        runs[-1].append(line)
    return (_move(changes, run) for run in runs)


def _move(changes: Changes, run: list[int]) -> Edit:
    landmarks, origins = changes.landmarks, [changes.new.partner[line] for line in run]
    left, arrived = [changes.left[line] for line in origins], [changes.arrived[line] for line in run]
    is_up = arrived[0] < left[0]
    ends = (arrived[-1], left[0]) if is_up else (left[-1], arrived[0])
    passed = landmarks.between(*ends)[:_MOST_CROSSED_NAMED]
    shown = [landmarks.entries[at] for at in passed]

    has_barrier = any(changes.old.effects.get(line) is Effect.BARRIER for line in origins)
    # Of two swapped lines, the alignment may say that either moved. Both give one signature.
    suspects = [*origins, *(changes.old_line(entry) for entry in shown if has_barrier)]
    if accesses := [line for line in suspects if line in landmarks.crossings]:
        signature = _of_crossing(changes, accesses)
        involved = {*accesses, *(landmarks.crossings[line] for line in accesses)}
        shown = [entry for entry in shown if changes.old_line(entry) in involved]
    else:
        signature = _of_reordering(changes, origins, [changes.old_line(entry) for entry in shown], is_up)
    names = landmarks.names(passed)
    is_past_barrier = has_barrier or Effect.BARRIER in names
    rewired = changes.rewired_lines
    signature = signature._replace(
        traits=(f"past {listed(names, len(names)) or 'no load, store or barrier'}",),
        positions=(Position(landmarks.order, is_past_barrier),),
        is_move=True,
        keeps_flow=not any(line in rewired for line in run),
    )
    shown = shown or list(range(ends[0] + 1, ends[1])[:_MOST_CROSSED_SHOWN])
    return Edit(signature, sorted(left + arrived), arrived[0], context=shown[:_MOST_CROSSED_SHOWN])


def _of_reordering(changes: Changes, moved: list[int], passed: list[int], is_up: bool) -> Signature:
    """Makes one edit of all harmless reordering, and one of each move that may change memory."""
    old, lines = changes.old, changes.old.lines(moved)
    how = f"{listed(list(dict.fromkeys(line.name or 'line' for line in lines)))} {'up' if is_up else 'down'}"
    ours = {old.effects[line] for line in moved if line in old.effects}
    theirs = {old.effects[line] for line in passed}
    opaque = sorted({line.name or "line" for n, line in zip(moved, lines, strict=True) if _is_opaque(old, n)})
    if ours and theirs and ours | theirs != {Effect.LOAD}:
        title = f"{' and '.join(sorted(ours | theirs))} changed order"
    elif ours and changes.landmarks.left_its_block(next(line for line in moved if line in old.effects)):
        title = f"{', '.join(sorted(ours))} moved to another block"
    elif opaque:
        title = f"{listed(opaque)} moved"
    else:
        title = REORDERED
    return Signature(title, digest(opaque), context=how, variant=how)


def _is_opaque(side: Side, line: int) -> bool:
    """Whether a line's effects are unknown, so that moving it may be more than scheduling."""
    if line in side.effects:
        return False
    if side.operations[line] == "call":
        # An intrinsic with a result is taken as pure, unless it exchanges data with other lanes.
        shape = side.shapes[line]
        return not (shape.startswith(SLOT) and "@llvm." in shape) or bool(_ACROSS_LANES.search(shape))
    return not _PURE.fullmatch(side.operations[line])


def _of_crossing(changes: Changes, accesses: list[int]) -> Signature:
    old = changes.old
    names = sorted({effect_name(old.effects[line], old.shapes[line]) for line in accesses})
    was_before = accesses[0] < changes.landmarks.crossings[accesses[0]]
    return Signature(f"{', '.join(names)} moved {'down' if was_before else 'up'} across a barrier")
