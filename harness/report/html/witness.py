"""A picture of where two kernels' results differ: which elements, and which lanes wrote them."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from harness.lanes.verdicts import Witness

_COLUMNS, _MOST_CELLS, _MOST_LANES = 64, 512, 1024


class Square(NamedTuple):
    column: int
    row: int
    differs: bool
    title: str


@dataclass(frozen=True)
class Mosaic:
    caption: str
    squares: list[Square]

    @property
    def size(self) -> tuple[int, int]:
        return max(each.column for each in self.squares) + 1, self.squares[-1].row + 1


def witness_mosaics(witness: Witness) -> list[Mosaic]:
    """A witness lists only the first differences, so the pictures end where that list does."""
    return [_elements(witness), _lanes(witness)] if witness.differences else []


def _elements(witness: Witness) -> Mosaic:
    listed = {each.element: each for each in witness.differences}
    is_whole = len(listed) >= witness.differing
    first = min(witness.span[0], *listed)
    last = max(witness.span[1], *listed) if is_whole else max(listed)
    step = (last - first) // _MOST_CELLS + 1
    counts = Counter((element - first) // step for element in listed)
    squares = []
    for at, start in enumerate(range(first, last + 1, step)):
        if step > 1:
            title = f"[{start:,}] to [{min(start + step - 1, last):,}]: {counts[at]:,} differ"
        elif found := listed.get(start):
            title = f"[{start:,}] was {found.old}, is {found.new}"
        else:
            title = f"[{start:,}] does not differ"
        squares.append(Square(at % _COLUMNS, at // _COLUMNS, at in counts, title))
    caption = f"Elements {first:,} to {last:,} of {witness.name}, {step:,} to a square"
    return Mosaic(
        caption + ("" if is_whole else f": the first {len(listed):,} of {witness.differing:,}"), squares
    )


def _lanes(witness: Witness) -> Mosaic:
    counts = Counter(each.lane for each in witness.differences)
    wave, block = min(max(witness.wave, 1), _COLUMNS), min(max(witness.block, 1), _MOST_LANES)
    squares = [
        Square(
            lane % wave,
            lane // wave,
            lane in counts,
            f"lane {lane % wave} of wave {lane // wave}: {counts[lane]:,} differ",
        )
        for lane in range(block)
    ]
    return Mosaic("The lanes that wrote those, a wave to a row", squares)
