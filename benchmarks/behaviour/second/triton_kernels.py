"""Kernels of the sort that language models use. Every matrix is in row-major order."""

import triton
import triton.language as tl


@triton.jit
def rotary(x, cosines, sines, out, rows, BLOCK: tl.constexpr):
    row, pair = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 16)[None, :]
    inside = row < rows
    cosine, sine = tl.load(cosines + row * 16 + pair, inside), tl.load(sines + row * 16 + pair, inside)
    first, second = tl.load(x + row * 32 + pair, inside), tl.load(x + row * 32 + 16 + pair, inside)
    tl.store(out + row * 32 + pair, first * cosine - second * sine, inside)
    tl.store(out + row * 32 + 16 + pair, second * cosine + first * sine, inside)


@triton.jit
def cross_entropy(logits, labels, losses, stride, columns, BLOCK: tl.constexpr):
    logits += tl.program_id(0) * stride
    highest, total = -float("inf"), 0.0
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(logits + at, at < columns, -float("inf"))
        higher = tl.maximum(highest, tl.max(values))
        total = total * tl.exp(highest - higher) + tl.sum(tl.exp(values - higher))
        highest = higher
    label = tl.load(labels + tl.program_id(0))
    loss = highest + tl.log(total) - tl.load(logits + label, label >= 0, 0.0)
    tl.store(losses + tl.program_id(0), tl.where(label >= 0, loss, 0.0))


@triton.jit
def adam(weights, gradients, means, squares, rate, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    gradient = tl.load(gradients + at, inside).to(tl.float32)
    mean = 0.9 * tl.load(means + at, inside) + 0.1 * gradient
    square = 0.99 * tl.abs(tl.load(squares + at, inside)) + 0.01 * gradient * gradient
    tl.store(means + at, mean, inside)
    tl.store(squares + at, square, inside)
    tl.store(weights + at, tl.load(weights + at, inside) - rate * mean / (tl.sqrt(square) + 0.001), inside)


@triton.jit
def running_sum(x, out, stride, columns, BLOCK: tl.constexpr):
    carried = 0.0
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + tl.program_id(0) * stride + at, at < columns, 0.0)
        tl.store(out + tl.program_id(0) * stride + at, carried + tl.cumsum(values, 0), at < columns)
        carried += tl.sum(values)


@triton.jit
def best(x, values, places, stride, columns, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * stride + at, at < columns, -float("inf"))
    value, place = tl.max(row, 0, return_indices=True)
    tl.store(values + tl.program_id(0), value)
    tl.store(places + tl.program_id(0), place)


@triton.jit
def scatter(x, bins, totals, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.atomic_add(totals + (tl.load(bins + at, inside) & 31), tl.load(x + at, inside), inside, sem="relaxed")


@triton.jit
def transpose(x, out, rows, columns, BLOCK: tl.constexpr):
    down = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    across = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = (down[:, None] < rows) & (across[None, :] < columns)
    tile = tl.load(x + down[:, None] * columns + across[None, :], inside)
    tl.store(out + across[:, None] * rows + down[None, :], tl.trans(tile), tl.trans(inside))


@triton.jit
def four_bits(a, packed, scales, out, rows, depth, BLOCK: tl.constexpr):
    """A product with 32 columns of weights, two in each byte, and then a ReLU."""
    down, across = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 32)[None, :]
    total = tl.zeros([BLOCK, 32], tl.float32)
    for start in range(0, depth, 16):
        steps = start + tl.arange(0, 16)
        pairs = tl.load(packed + steps[:, None] // 2 * 32 + across)
        weights = ((pairs >> (steps[:, None] % 2 * 4)) & 15) - 8
        left = tl.load(a + down * depth + steps[None, :], down < rows, 0.0)
        total = tl.dot(left, weights.to(tl.float16), total)
    tl.store(out + down * 32 + across, tl.maximum(total * tl.load(scales + across), 0.0), down < rows)
