"""Kernels on the subjects of Triton's tutorials. Every matrix is in row-major order."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def softmax(out, x, out_stride, x_stride, rows, columns, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        values = tl.load(x + row * x_stride + at, at < columns, -float("inf"))
        powers = tl.exp(values - tl.max(values, 0))
        tl.store(out + row * out_stride + at, powers / tl.sum(powers, 0), at < columns)


@triton.jit
def dropout(x, out, count, chance, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, at < count)
    tl.store(out + at, tl.where(tl.rand(seed, at) > chance, values / (1 - chance), 0.0), at < count)


@triton.jit
def arcsine(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, libdevice.asin(tl.load(x + at, at < count)), at < count)


@triton.jit
def swiglu(gate, up, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    wide = tl.load(gate + at, at < count).to(tl.float32)
    product = wide * tl.sigmoid(wide) * tl.load(up + at, at < count).to(tl.float32)
    tl.store(out + at, product.to(out.dtype.element_ty), at < count)


@triton.jit
def quantize(x, out, scale, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    scaled = tl.clamp(tl.load(x + at, at < count) * scale, -200.0, 200.0)
    tl.store(out + at, scaled.to(out.dtype.element_ty), at < count)


@triton.jit
def layer_norm(x, out, weight, bias, means, scales, stride, columns, epsilon, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    x += row * stride
    out += row * stride
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        sums += tl.load(x + at, at < columns, 0.0).to(tl.float32)
    mean = tl.sum(sums, 0) / columns
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        centred = tl.where(at < columns, tl.load(x + at, at < columns, 0.0).to(tl.float32) - mean, 0.0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / columns + epsilon)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        normal = (tl.load(x + at, inside, 0.0).to(tl.float32) - mean) * scale
        tl.store(out + at, normal * tl.load(weight + at, inside) + tl.load(bias + at, inside), inside)


@triton.jit
def locked_sum(x, total, lock, stride, columns, BLOCK: tl.constexpr):
    """Adds each row to the total under a lock, as the backward pass of a layer norm does."""
    at = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * stride + at, at < columns, 0.0)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + at, values + tl.load(total + at, at < columns), at < columns)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def _tile(a, b, c, m, n, k, a_stride, b_stride, c_stride, tile, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    """Tiles are numbered down groups of two rows of tiles."""
    in_group = 2 * tl.cdiv(n, BLOCK)
    top = tile // in_group * 2
    height = min(tl.cdiv(m, BLOCK) - top, 2)
    rows = (top + tile % in_group % height) * BLOCK + tl.arange(0, BLOCK)
    columns = tile % in_group // height * BLOCK + tl.arange(0, BLOCK)
    steps = tl.arange(0, DEPTH)
    left = a + (rows % m)[:, None] * a_stride + steps[None, :]
    right = b + steps[:, None] * b_stride + (columns % n)[None, :]
    total = tl.zeros([BLOCK, BLOCK], tl.float32)
    if c.dtype.element_ty == tl.int32 or c.dtype.element_ty == tl.float64:
        total = total.to(c.dtype.element_ty)
    for done in range(tl.cdiv(k, DEPTH)):
        inside = steps < k - done * DEPTH
        rows_of_a, columns_of_b = tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0)
        total = tl.dot(rows_of_a, columns_of_b, total, out_dtype=total.dtype)
        left += DEPTH
        right += DEPTH * b_stride
    place = c + rows[:, None] * c_stride + columns[None, :]
    tl.store(place, total.to(c.dtype.element_ty), (rows[:, None] < m) & (columns[None, :] < n))


@triton.jit
def matmul(a, b, c, m, n, k, a_stride, b_stride, c_stride, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    _tile(a, b, c, m, n, k, a_stride, b_stride, c_stride, tl.program_id(0), BLOCK, DEPTH)


@triton.jit
def persistent(a, b, c, m, n, k, a_stride, b_stride, c_stride, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    for tile in range(tl.program_id(0), tl.cdiv(m, BLOCK) * tl.cdiv(n, BLOCK), tl.num_programs(0)):
        _tile(a, b, c, m, n, k, a_stride, b_stride, c_stride, tile, BLOCK, DEPTH)


@triton.jit
def attention(q, k, v, out, logs, scale, length, BLOCK: tl.constexpr, KEYS: tl.constexpr):
    """Causal, with heads of 32 and an online softmax."""
    head, rows = tl.program_id(1) * length, tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    across = tl.arange(0, 32)[None, :]
    queries = tl.load(q + (head + rows)[:, None] * 32 + across, rows[:, None] < length, 0.0)
    highest = tl.full([BLOCK], -float("inf"), tl.float32)
    total, mixed = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK, 32], tl.float32)
    for start in range(0, min((tl.program_id(0) + 1) * BLOCK, length), KEYS):
        keys = start + tl.arange(0, KEYS)
        places, inside = (head + keys)[:, None] * 32 + across, keys[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + places, inside, 0.0))) * (scale * 1.44269504)
        scores = tl.where(rows[:, None] >= keys[None, :], scores, -1.0e6)
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - higher[:, None]), tl.exp2(highest - higher)
        total = total * fading + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(tl.float16), tl.load(v + places, inside, 0.0), mixed * fading[:, None])
        highest = higher
    tl.store(logs + head + rows, highest + tl.log2(total), rows < length)
    result = (mixed / total[:, None]).to(tl.float16)
    tl.store(out + (head + rows)[:, None] * 32 + across, result, rows[:, None] < length)
