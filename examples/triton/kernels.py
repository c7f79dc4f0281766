import triton
import triton.language as tl
import tuning


@triton.jit
def leaky_relu(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + at, mask=at < count)
    tl.store(target + at, tl.where(x > 0, x, x * 0.125), mask=at < count)


@triton.jit
def rms_norm(source, target, count, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * count + column
    x = tl.load(source + at, mask=column < count, other=0.0)
    scale = tl.rsqrt(tl.sum(x * x) / count + tuning.EPSILON)
    tl.store(target + at, x * scale, mask=column < count)


@triton.jit
def tile_product(a, b, c, BLOCK: tl.constexpr):
    side = tl.arange(0, BLOCK)
    at = side[:, None] * BLOCK + side[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))
