"""Words what a round of trials found: a hazard, or a difference with its witness."""

from collections.abc import Callable
from math import prod

import numpy as np

from harness.lanes import repeating, results
from harness.lanes.comparing.contest import Contest
from harness.lanes.comparing.mismatches import Mismatch
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun
from harness.lanes.machine.layout import MOST_ITEMS
from harness.lanes.verdicts import Behaviour, Difference, Witness

_MOST_DIFFERENCES = 512
_SPECIAL = "with special values, "


def finding(
    contest: Contest, new: EntryPoint, options: Callable[[int], tuple[str, ...]]
) -> tuple[Behaviour, Mismatch | None, int] | None:
    """The verdict, the mismatch behind it, and its trial. `options` gives those that repeat a trial."""
    trials = contest.tally.trials + len(contest.usable)
    if hazard := contest.hazard():
        at, hazards = hazard
        detail = (_SPECIAL if at in contest.special else "") + str(hazards[0])
        return (Behaviour("hazard", detail, trials, hazards=hazards, options=options(at)), None, at)
    mismatch = contest.difference()
    if not mismatch:
        return None
    name, at = new.routine.name, mismatch.old.trial
    if mismatch.is_unstable:
        raise CannotRun(
            f"{mismatch.new.region.name} of @{name} differs, but only where the old result itself depends on "
            "rounding or on the order of atomics. Check the new side against a launch with `expect`."
        )
    buffer = repeating.buffer_name(new, mismatch.key)
    position = int(buffer.partition(".")[0]) if buffer[0].isdigit() else None
    found = _witness(mismatch, name, position, at in contest.special)
    more = f", and {found.differing - 1:,} more of {found.written:,} differ" if found.differing > 1 else ""
    detail = f"element {found.element} of {found.name} was {found.old} and is {found.new}{more}, in @{name}"
    repeats = options(at)
    if "--trial" in repeats:
        repeats += ("--element", f"{buffer}:{found.type}:{found.element}")
    detail = (_SPECIAL if found.special else "") + detail
    return (Behaviour("differs", detail, trials, witness=found, options=repeats), mismatch, at)


def _witness(mismatch: Mismatch, kernel: str, argument: int | None, is_special: bool) -> Witness:
    old, new, size = mismatch.old, mismatch.new, mismatch.size
    offsets = old.offsets(size)[mismatch.written]
    writers = [side.column("writer")[::size][mismatch.written] for side in (old, new)]
    by_old, by_new = mismatch.is_written_by

    def difference(at: int) -> Difference:
        before = (
            results.shown(mismatch.before[at : at + 1], mismatch.element) if by_old[at] else "not written"
        )
        after = results.shown(mismatch.after[at : at + 1], mismatch.element) if by_new[at] else "not written"
        group, item = divmod(int(writers[int(by_new[at])][at]), MOST_ITEMS)
        return Difference(
            int(offsets[at]), before, "undefined" if mismatch.is_undefined[at] else after, group, item
        )

    differing = np.flatnonzero(mismatch.unexplained)
    differences = tuple(map(difference, differing[:_MOST_DIFFERENCES].tolist()))
    first, execution = differences[0], new.region.execution
    return Witness(
        kernel=kernel,
        argument=argument,
        name=new.region.name,
        type=mismatch.element,
        element=first.element,
        old=first.old,
        new=first.new,
        differing=len(differing),
        written=len(offsets),
        span=(int(offsets[0]), int(offsets[-1])),
        differences=differences,
        block=prod(execution.geometries[new.trial].block),
        wave=execution.wave,
        special=is_special,
    )
