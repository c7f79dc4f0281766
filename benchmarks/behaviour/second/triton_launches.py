"""A launch and two tunings for each kernel of triton_kernels.py."""

from math import ceil
from typing import Any

import numpy as np

from behaviour.from_triton import BF16, COUNT, Kernel, by_rows, elementwise
from behaviour.subjects import Numbers, softmax
from harness.lanes.launch import Launch

MODULE = "behaviour.second.triton_kernels"


def _tiled(function: str, extents: tuple[int, ...], arguments: list[Any], expect: dict[int, Any]) -> Kernel:
    tunings = {"BLOCK": 32, "num_warps": 4}, {"BLOCK": 16, "num_warps": 1}
    launch = Launch(arguments=arguments, expect=expect)
    return Kernel(function, launch, lambda block: tuple(ceil(each / block) for each in extents), tunings)


def _adam(numbers: Numbers) -> Kernel:
    weights, means, squares = (numbers.normal(COUNT) for _ in range(3))
    gradients = numbers.normal(COUNT, dtype=BF16)
    wide = gradients.astype("f8")
    mean, square = 0.9 * means + 0.1 * wide, 0.99 * np.abs(squares) + 0.01 * wide**2
    expect = {0: weights - 0.5 * mean / (np.sqrt(square) + 0.001), 2: mean, 3: square}
    return elementwise("adam", [weights, gradients, means, squares, 0.5, COUNT], expect)


def _four_bits(numbers: Numbers) -> Kernel:
    a, scales = numbers.normal(48, 64, dtype="f2"), numbers.normal(32)
    packed = numbers.whole(-128, 128, 32, 32, dtype="i1")
    weights = np.stack([packed & 15, packed >> 4 & 15], 1).reshape(64, 32) - 8
    expect = {3: np.maximum(a.astype("f8") @ weights * scales, 0)}
    return _tiled("four_bits", (48,), [a, packed, scales, np.zeros((48, 32), "f4"), 48, 64], expect)


def kernels() -> dict[str, Kernel]:
    numbers, blank = Numbers(), np.zeros_like
    rows, labels, each_row = numbers.normal(5, 400), np.array([7, 399, -1, 130, 0], "i4"), np.zeros(5, "f4")
    heads, angles, matrix = numbers.normal(48, 32), numbers.normal(48, 16), numbers.normal(48, 80, dtype="f2")
    x, bins = numbers.normal(COUNT), numbers.whole(0, 1000, COUNT)
    turned = (heads[:, :16] + 1j * heads[:, 16:]) * np.exp(1j * angles)
    rotary = [heads, np.cos(angles), np.sin(angles), blank(heads), 48]
    losses = -np.log(softmax(rows.astype("f8"))[range(5), labels]) * (labels >= 0)
    found = [
        _tiled("rotary", (48,), rotary, {3: np.hstack([turned.real, turned.imag])}),
        by_rows("cross_entropy", 5, [rows, labels, each_row, 400, 400], {2: losses}, 128),
        _adam(numbers),
        by_rows("running_sum", 5, [rows, blank(rows), 400, 400], {1: rows.astype("f8").cumsum(1)}, 128),
        by_rows(
            "best", 5, [rows, each_row, blank(labels), 400, 400], {1: rows.max(1), 2: rows.argmax(1)}, 512
        ),
        elementwise("scatter", [x, bins, np.zeros(32, "f4"), COUNT], {2: np.bincount(bins & 31, x)}),
        _tiled("transpose", (48, 80), [matrix, blank(matrix), 48, 80], {1: matrix.T}),
        _four_bits(numbers),
    ]
    return {each.function: each for each in found}
