"""The numbers that fill the buffers. What shows depends on the data, so each trial has another kind."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from harness.errors import nearest
from harness.lanes.errors import CannotRun
from harness.lanes.ir.formats import FLOATS, Array, Width, element_width
from harness.lanes.machine.regions import PAGE

PERIOD = 16 * 2039
"""The bytes after which a buffer repeats. The prime keeps strides from meeting the same data again."""


class Filling(NamedTuple):
    """Each function takes two arrays of independent numbers that are uniform between 0 and 1."""

    floats: Callable[[Array, Array], Array]
    integers: Callable[[Array, Array, Width], Array]


def _between(u: Array, low: int, high: int, of: Width) -> Array:
    low, high = max(low, -of.sign), min(high, of.sign - 1 or 1)
    return np.floor(low + u * (high - low + 1)).astype(np.int64)


def _pick(u: Array, *choices: float) -> Array:
    picked: Array = np.array(choices, object)[(u * len(choices)).astype(np.int64)]
    return picked


def _any_bits(u: Array, v: Array, of: Width) -> Array:
    return (u * 2.0**32).astype(np.int64) << 32 | (v * 2.0**32).astype(np.int64)


def _halfwords(u: Array, v: Array, of: Width) -> Array:
    """Moderate as f16, bf16 and f32 alike, in case floats were taken for integers."""
    return _any_bits(u * 997 % 1, v * 991 % 1, of) & ~0x7C007C007C007C00 | 0x3C003C003C003C00


def _extremes(u: Array, v: Array, of: Width) -> Array:
    extremes = _pick(u, 0, 1, -1, 2, of.sign, of.sign + 1, of.sign - 1, of.sign - 2)
    return np.where(v < 0.5, extremes, _between(u * 8 % 1, -9, 9, of))


def _special(*values: float) -> Callable[[Array, Array], Array]:
    return lambda u, v: np.where(v < 0.45, _pick(u, *values), 6 * (u * 64 % 1) - 3)


FILLINGS = {
    "mixed": Filling(
        lambda u, v: (0.25 + 1.75 * u) * np.where(v < 0.3, -1, 1), lambda u, v, of: _between(u, 0, 63, of)
    ),
    "centred": Filling(lambda u, v: 3 * (u - v), lambda u, v, of: _between(u, -100, 100, of)),
    "positive": Filling(lambda u, v: 0.05 + 3 * u * v, lambda u, v, of: _between(u, 1, 1000, of)),
    "negative": Filling(lambda u, v: -0.5 - 3.5 * u, lambda u, v, of: _between(u, -100, -1, of)),
    "tiny": Filling(lambda u, v: (u - 0.4) / 128, _halfwords),
    "large": Filling(lambda u, v: (u - 0.45) * 240 * v, _any_bits),
    "ties": Filling(lambda u, v: _pick(u, 0, 0, 1, 1, 2, -1, 0.5, 2.5), lambda u, v, of: u < 0.7),
    "zeros": Filling(lambda u, v: u, lambda u, v, of: u < 0),
    "special": Filling(_special(0.0, -0.0, np.inf, -np.inf, 1, -1, 2, -2), _extremes),
    "nan": Filling(
        _special(np.nan, np.nan, 0.0, -0.0, np.inf, -np.inf), lambda u, v, of: _between(u, -9, 9, of)
    ),
}
SPECIAL = ("special", "nan")
NEAR = "near:"
"""`near:255,0.5` is data at and beside these numbers, which come from comparisons that changed."""


def _near(text: str) -> Filling:
    numbers = [int(each) if each.lstrip("-").isdigit() else float(each) for each in text.split(",")]
    whole = [int(each) for each in numbers if abs(each) < 2**64] or [0]
    return Filling(
        lambda u, v: _pick(u, *numbers) * _pick(v, 1, 1, 0.99, 1.01),
        lambda u, v, of: _pick(u, *whole) + _pick(v, 0, 0, 1, -1),
    )


def filling(name: str) -> Filling:
    if name in FILLINGS:
        return FILLINGS[name]
    try:
        if name.startswith(NEAR):
            return _near(name.removeprefix(NEAR))
    except ValueError:
        pass
    raise CannotRun(f"there is no trial {name!r}. {nearest(name, FILLINGS)}")


def uniform(count: int, seed: int) -> Array:
    """SplitMix64, since NumPy does not promise that its own generators stay the same."""
    state = (np.arange(count, dtype=np.uint64) + (seed << 32) + 1) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> shift) * factor
    return ((state ^ state >> 31) >> 11) / 2.0**53


@lru_cache(maxsize=256)
def numbers(name: str, element: str, count: int, seed: int = 0) -> Array:
    """As bit patterns."""
    u, v, of = uniform(count, 2 * seed), uniform(count, 2 * seed + 1), element_width(element)
    if element not in FLOATS:
        return of.wrap(filling(name).integers(u, v, of))
    with np.errstate(all="ignore"):
        return FLOATS[element].write(filling(name).floats(u, v).astype(np.float64))


@lru_cache(maxsize=32)
def pattern(names: tuple[str, ...], element: str) -> Array:
    """A row of bytes for each trial: one period, and the start of the next."""
    count = PERIOD * 8 // element_width(element).bits
    rows = np.stack([numbers(name, element, count).view(np.uint8) for name in names])
    return np.concatenate([rows, rows[:, :PAGE]], axis=1)
