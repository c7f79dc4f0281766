"""Lines that kept their operands and changed their place."""

from collections.abc import Iterator

from harness.causes.diff import signatures
from harness.causes.diff.effects import Effect, effect_name
from harness.causes.diff.line_changes import Changes
from harness.causes.diff.model import Edit, Signature
from harness.wording import listed

_MOST_CROSSED_SHOWN = 4
_MOST_CROSSED_NAMED = 256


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
    # The alignment may take either of the two for the one that moved, and the signature is the same.
    suspects = [*origins, *(changes.old_line(entry) for entry in shown if has_barrier)]
    if accesses := [line for line in suspects if line in landmarks.crossings]:
        signature = _of_crossing(changes, accesses)
        involved = {*accesses, *(landmarks.crossings[line] for line in accesses)}
        shown = [entry for entry in shown if changes.old_line(entry) in involved]
    else:
        signature = signatures.of_move(changes.new.lines(run), is_up)
    names = landmarks.names(passed)
    signature = signature._replace(
        traits=(f"past {listed(names, len(names)) or 'no load, store or barrier'}",),
        positions=landmarks.positions(arrived[0], has_barrier),
    )
    shown = shown or list(range(ends[0] + 1, ends[1]))
    return Edit(signature, sorted(left + arrived), arrived[0], context=shown[:_MOST_CROSSED_SHOWN])


def _of_crossing(changes: Changes, accesses: list[int]) -> Signature:
    old = changes.old
    names = sorted({effect_name(old.effects[line], old.shapes[line]) for line in accesses})
    was_before = accesses[0] < changes.landmarks.crossings[accesses[0]]
    return Signature(f"{', '.join(names)} moved {'down' if was_before else 'up'} across a barrier")
