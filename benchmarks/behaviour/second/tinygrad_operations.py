"""Operations of tinygrad that the first set lacks."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from behaviour.from_tinygrad import Operation
from behaviour.subjects import Numbers


def operations() -> dict[str, Operation]:
    numbers = Numbers()
    x, y, z, column = (numbers.normal(*shape) for shape in ((20, 48), (20, 48), (20, 48), (20,)))
    i, j = numbers.whole(-900, 900, 20, 48), numbers.whole(0, 12, 20, 48)
    octets, longs = (
        numbers.whole(0, 256, 20, 48, dtype="u1"),
        numbers.whole(-(2**40), 2**40, 20, 48, dtype="i8"),
    )
    left, right, labels = numbers.normal(3, 8, 16), numbers.normal(3, 16, 8), numbers.whole(0, 10, 32)
    image, filters, half = numbers.normal(1, 4, 8, 8), numbers.normal(4, 1, 3, 3), x.astype("f2")
    return {
        "silu": Operation([x], lambda a: a.silu(), lambda a: a / (1 + np.exp(-a))),
        "softplus": Operation([x], lambda a: a.softplus(), lambda a: np.log1p(np.exp(a))),
        "elu": Operation([x], lambda a: a.elu(), lambda a: np.where(a > 0, a, np.expm1(a))),
        "hardswish": Operation([half], lambda a: a.hardswish(), lambda a: a * np.clip(a + 3, 0, 6) / 6),
        "erf": Operation([x], lambda a: a.erf(), lambda a: np.vectorize(math.erf)(a).astype("f4")),
        "cos": Operation([x], lambda a: a.cos(), np.cos),
        "atan": Operation([x], lambda a: a.atan(), np.arctan),
        "rsqrt": Operation([x], lambda a: (a * a + 1).rsqrt(), lambda a: 1 / np.sqrt(a * a + 1)),
        "round": Operation([x], lambda a: (a * 8).round()),
        "sign": Operation([x, y], lambda a, b: a.sign() * b.abs(), lambda a, b: np.sign(a) * np.abs(b)),
        "lerp": Operation([x, y, z], lambda a, b, c: a.lerp(b, c), lambda a, b, c: a + (b - a) * c),
        "compare": Operation([x, y, i], lambda a, b, c: (a < b) ^ (c >= 100)),
        "shift": Operation([i], lambda a: (a >> 2) - (~a & 12)),
        "bytes": Operation([octets], lambda a: a // 3 + a * 5),
        "longs": Operation([longs], lambda a: a * 3 - a // 1000),
        "to_double": Operation([i, x], lambda a, b: a.double() * b.double(), lambda a, b: a.astype("f8") * b),
        "one_hot": Operation([labels], lambda a: a.one_hot(10).int(), lambda a: np.eye(10, dtype="i4")[a]),
        "roll": Operation([x], lambda a: a.roll(5, 1).contiguous(), lambda a: np.roll(a, 5, 1)),
        "repeat": Operation([x], lambda a: a.repeat(2, 2) * 2, lambda a: np.tile(a, (2, 2)) * 2),
        "permute": Operation(
            [left], lambda a: a.permute(2, 0, 1).contiguous(), lambda a: a.transpose(2, 0, 1)
        ),
        "difference": Operation([x], lambda a: a[:, 1:] - a[:, :-1]),
        "outer": Operation([column], lambda a: a[:, None] * a[None, :]),
        "min_rows": Operation([i], lambda a: a.min(1)),
        "product": Operation([x], lambda a: (a / 4 + 1).prod(0)),
        "any": Operation([x], lambda a: (a > 1.9).any(1)),
        "count": Operation([j], lambda a: (a == 3).sum(1), lambda a: (a == 3).sum(1, "i4")),
        "norm": Operation([x], lambda a: a.square().sum(1).sqrt(), lambda a: np.linalg.norm(a, axis=1)),
        "batched": Operation([left, right], lambda a, b: a @ b),
        "average_pool": Operation(
            [image], lambda a: a.avg_pool2d(), lambda a: a.reshape(4, 4, 2, 4, 2).mean((2, 4))
        ),
        "depthwise": Operation(
            [image, filters],
            lambda a, b: a.conv2d(b, groups=4, padding=1),
            lambda a, b: np.einsum(
                "chwij,cij->chw",
                sliding_window_view(np.pad(a[0], ((0,), (1,), (1,))), (3, 3), (1, 2)),
                b[:, 0],
            ),
        ),
    }
