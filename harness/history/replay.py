"""Making one text's edit in another text."""

from collections.abc import Sequence

from harness.causes.diff.sequences import common, gaps


def replayed(old: Sequence[str], new: Sequence[str], onto: Sequence[str]) -> list[str] | None:
    """`onto`, with the edit from `old` to `new`. None if it has changed the same lines itself."""
    place = dict(common(old, onto)) | {-1: -1, len(old): len(onto)}
    result: list[str] = []
    done = 0
    for removed, inserted in gaps(common(old, new), range(len(old)), range(len(new))):
        if removed.start in place:
            start = place[removed.start]
        elif not removed and removed.start - 1 in place:
            start = place[removed.start - 1] + 1
        else:
            return None
        if start < done or any(place.get(line) != start + at for at, line in enumerate(removed)):
            return None
        result += [*onto[done:start], *new[inserted.start : inserted.stop]]
        done = start + len(removed)
    return [*result, *onto[done:]]
