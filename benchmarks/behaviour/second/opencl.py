"""A launch for each kernel of kernels.cl."""

from pathlib import Path
from typing import Any

import numpy as np

from behaviour.subjects import Numbers
from harness.lanes.launch import Launch

SOURCE = Path(__file__).with_name("kernels.cl")


def _life(cells: Any) -> Any:
    alive = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)) - cells
    return (alive == 3) | (alive == 2) & (cells == 1)


def _scrambled(keys: Any, seed: int) -> Any:
    h = keys * np.uint32(0xCC9E2D51)
    h = (h << 15 | h >> 17) ^ seed
    h ^= h >> 16
    zeros = [32 - int(each | 1).bit_length() for each in h]
    return ((h.astype("u8") * 0x85EBCA6B >> 32) + np.bitwise_count(h)).astype("i8") + zeros


def _particles(numbers: Numbers) -> Launch:
    """The step and the values are exact in binary, so the structs can be compared as words."""
    fields = [("place", "f4", 2), ("speed", "f4", 2), ("bounces", "i2"), ("is_fixed", "u2")]
    before = np.zeros(100, fields)
    before["place"], before["speed"] = (numbers.whole(-20, 20, 100, 2) / 16 + 1 / 64 for _ in range(2))
    before["is_fixed"] = numbers.whole(0, 4, 100) == 0
    after, moves = before.copy(), before["is_fixed"][:, None] == 0
    after["place"] += 0.5 * before["speed"] * moves
    bounced = moves & (np.abs(after["place"]) > 1)
    after["speed"] *= np.where(bounced, -0.5, 1)
    after["bounces"] = bounced.sum(1)
    return Launch(2, 64, [before.view("u4"), 0.5, 100], {0: after.view("u4")})


def _edits(word: Any, wanted: Any) -> int:
    row = list(range(len(wanted) + 1))
    for letter in word:
        above, row = row, [row[0] + 1]
        for at, other in enumerate(wanted):
            row.append(min(above[at] + int(letter != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def launches() -> dict[str, Launch]:
    numbers, blank = Numbers(), np.zeros_like
    x, whole, cells = (
        numbers.normal(256),
        numbers.whole(-900, 900, 256),
        numbers.whole(0, 2, 12, 20, dtype="u1"),
    )
    points, centres, taps = numbers.normal(128, 2), numbers.normal(6, 2), numbers.normal(7)
    a, b = (numbers.whole(1, 400, 128, dtype="u4") for _ in range(2))
    signal, table = numbers.normal(262, dtype="f2"), numbers.normal(16, dtype="f8")
    words, wanted = numbers.whole(97, 101, 64, 5, dtype="i1"), numbers.whole(97, 101, 6, dtype="i1")

    labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(1)
    signs = (-1.0) ** np.bitwise_count(np.arange(128)[:, None] & np.arange(128))
    filtered = np.correlate(signal.astype("f8"), taps)
    extremes = [whole[:200].min(), whole[:200].max()]
    distances = [_edits(word, wanted) for word in words]
    part, at = np.modf(np.clip(x * 4 + 8, 0, 14.5))
    low, high = table[at.astype(int)], table[at.astype(int) + 1]
    between = low + (high - low) * part**2 * (3 - 2 * part)
    return {
        "life": Launch((2, 2), (16, 8), [cells, blank(cells), 20, 12], {1: _life(cells)}),
        "nearest": Launch(2, 64, [points, centres, np.zeros(128, "i4"), 6], {2: labels}),
        "walsh": Launch(2, 64, [x], {0: x.reshape(2, 128) @ signs}),
        "divisor": Launch(2, 64, [a, b, np.zeros(128, "u8")], {2: np.lcm(a, b)}),
        "scramble": Launch(2, 64, [a, blank(a), 12345], {1: _scrambled(a, 12345)}),
        "particles": _particles(numbers),
        "filter": Launch(2, 128, [signal, taps, np.zeros(256, "f2")], {2: filtered}),
        "extremes": Launch(2, 128, [whole, np.zeros(2, "i4"), 200], {1: extremes}),
        "edits": Launch(1, 64, [words, wanted, np.zeros(64, "i2")], {2: distances}),
        "lookup": Launch(2, 128, [table, x, np.zeros(256), 16], {2: between}, tolerance=1e-5),
    }
