"""The kernels' own IR, run on the CPU against references in Python."""

import math
import random
from itertools import product

import pytest

from harness.cli.demo import incidents, scratch

from .cpu import Memory, launch

WAVES = {"gfx90a": 64, "gfx942": 64, "gfx950": 64, "gfx1151": 32, "gfx1201": 32, "gfx1250": 32}
BOTH_WAVES = ["gfx942", "gfx1151"]
CODES = {"i8": "b", "f16": "e", "f32": "f"}


def numbers(count, seed=1):
    """Small and whole, so that every type holds them and their sums exactly."""
    return random.Random(seed).choices(range(-9, 10), k=count)


@pytest.fixture
def divisor(suite):
    def divisor(name, value):
        names = name, f"{name}.multiplier", f"{name}.shift"
        return dict(zip(names, suite.module("_lib.magic").magic_numbers(value), strict=True))

    return divisor


def test_magic_division_agrees_with_divmod(suite):
    magic, types = suite.module("_lib.magic"), suite.module("_lib.types")
    rng, top = random.Random(5), magic.LIMIT - 1
    divisors = [*range(1, 300), *((1 << s) + d for s in range(9, 30) for d in (-1, 0, 1)), top]
    divisors += [rng.randrange(1, 1 << rng.randint(2, 30)) for _ in range(300)]
    pairs = [
        (n, d)
        for d in divisors
        for n in (0, 1, d - 1, d, top, top // d * d, top // d * d - 1, *rng.sample(range(top), 25))
    ]

    k = suite.module("_lib.builder").Kernel(suite.case("divide", "gfx1151"), "divide", threads=32)
    rows, out = k.input("rows", types.I32), k.output("out", types.I32)
    with k.loop(k.thread_id(), len(pairs), 32) as loop:
        n, *numbers = (rows[k.offset(loop.index, 4, column)] for column in range(4))
        for column, result in enumerate(magic.Divisor(k, *numbers).divmod(n)):
            out[k.offset(loop.index, 2, column)] = result
    table = [x for n, d in pairs for x in (n, *magic.magic_numbers(d))]
    results = Memory("I", [0] * 2 * len(pairs))
    launch(k.finish(), 32, 1, {"rows": Memory("I", table), "out": results})

    assert results.values == [x for n, d in pairs for x in divmod(n, d)]
    assert all((n * magic.magic_numbers(d)[1] >> 32) + n < 1 << 31 for n, d in pairs), "the nsw is false"


def vote(suite, arch, op, values):
    """Lanes past the end of `values` are inactive."""
    results = Memory("i", [-1] * len(values))
    arguments = {"values": Memory("i", values), "results": results, "count": len(values)}
    launch(suite.emit("wave_vote", arch, op=op, block=WAVES[arch]), WAVES[arch], 1, arguments)
    (agreed,) = set(results.values)
    return agreed


@pytest.mark.parametrize("arch", BOTH_WAVES)
def test_the_truth_table_of_each_vote(suite, arch):
    wave = WAVES[arch]
    table = [
        # Predicates, then: all, all_active, any, count.
        ([1] * wave, [1, 1, 1, wave]),
        ([1] * (wave - 3), [0, 1, 1, wave - 3]),
        ([0] + [1] * (wave - 1), [0, 0, 1, wave - 1]),
        ([1] * (wave - 1) + [0], [0, 0, 1, wave - 1]),
        ([0] * (wave - 1) + [1], [0, 0, 1, 1]),
        ([0] * wave, [0, 0, 0, 0]),
    ]
    for values, expected in table:
        assert [vote(suite, arch, op, values) for op in ("all", "all_active", "any", "count")] == expected


def test_the_ballot_incident_makes_all_false_on_wave32_alone(suite_at, tmp_path):
    broken = suite_at(scratch.prepare(incidents.named("ballot"), tmp_path / "demo"))
    assert vote(broken, "gfx942", "all", [1] * 64) == 1
    assert vote(broken, "gfx1151", "all", [1] * 32) == 0


@pytest.mark.parametrize(
    ("arch", "flavor", "tile", "loads"),
    [
        ("gfx90a", "llvm20", (16, 32, 32), "buffer"),
        ("gfx942", "llvm22", (32, 32, 16), "global"),
        ("gfx950", "llvm22", (16, 16, 32), "global"),
        ("gfx950", "llvm22", (32, 32, 16), "buffer"),
        ("gfx1151", "llvm22", (32, 32, 16), "buffer"),
        ("gfx1201", "llvm22", (16, 32, 32), "global"),
        ("gfx1250", "llvm22", (16, 16, 32), "global"),
        ("gfx1250", "llvm23", (16, 32, 32), "global"),
    ],
)
def test_gemm(suite, divisor, arch, flavor, tile, loads):
    m, n, depth = 2 * tile[0], 2 * tile[1], 2 * tile[2]
    a, b, c = numbers(m * depth), numbers(n * depth, seed=2), Memory("f", [0] * m * n)
    arguments = {"a": Memory("e", a), "b": Memory("e", b), "c": c, "m": m, "n": n, "k": depth}
    module = suite.emit("gemm", arch, flavor, tile=tile, loads=loads)
    launch(module, WAVES[arch], 4, arguments | divisor("tiles_across", 2))
    assert c.values == [
        sum(a[i * depth + x] * b[j * depth + x] for x in range(depth)) for i in range(m) for j in range(n)
    ]


@pytest.mark.parametrize(("arch", "type_", "mask"), [("gfx942", "f32", "none"), ("gfx1151", "f16", "causal")])
def test_attention_softmax(suite, divisor, arch, type_, mask):
    wave, queries = WAVES[arch], 3
    # The second stretch never beats the first, so the vote skips; the third does, so it does not.
    rows = [
        [x + lift for lift in (0, -20, 2) for x in numbers(wave, seed=100 * row + lift)] for row in range(5)
    ]
    out = Memory(CODES[type_], [0] * 15 * wave)
    arguments = {"scores": Memory(CODES[type_], [x for row in rows for x in row]), "out": out}
    arguments |= {"keys": 3 * wave, "scale": math.log2(math.e) / 4, **divisor("queries", queries)}
    launch(suite.emit("attention_softmax", arch, type=type_, mask=mask), wave, len(rows), arguments)

    expected = []
    for number, row in enumerate(rows):
        weights = [math.exp(x / 4) * (mask == "none" or key <= number % queries) for key, x in enumerate(row)]
        expected += [weight / sum(weights) for weight in weights]
    assert out.values == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("size", "stride", "dilation", "type_", "padding"),
    [(3, 1, 1, "f32", "select"), (3, 1, 2, "i8", "buffer"), (7, 2, 1, "f16", "buffer")],
)
def test_im2col(suite, divisor, size, stride, dilation, type_, padding):
    batch, height, width, channels = 2, 3, 5, 3
    places = list(product(range(batch), range(height), range(width), range(channels)))
    images = {place: number + 1 for number, place in enumerate(places)}
    ys, xs, taps = range(0, height, stride), range(0, width, stride), range(-(size // 2), size // 2 + 1)
    expected = [
        images.get((image, y + dilation * dy, x + dilation * dx, channel), 0)
        for image, y, x, dy, dx, channel in product(range(batch), ys, xs, taps, taps, range(channels))
    ]

    out = Memory(CODES[type_], [-1] * (len(expected) + 1))
    arguments = {"images": Memory(CODES[type_], images.values()), "images.count": len(images)}
    arguments |= {"out": out, "out.count": len(expected), "height": height, "width": width}
    arguments |= divisor("channels", channels) | divisor("out.h", len(ys)) | divisor("out.w", len(xs))
    params = {"filter": size, "stride": stride, "dilation": dilation, "type": type_, "padding": padding}
    launch(suite.emit("im2col", "gfx942", **params), 64, math.ceil(len(expected) / 256), arguments)
    assert out.values == [*expected, -1]


@pytest.mark.parametrize(("arch", "size", "type_"), [("gfx950", 128, "f32"), ("gfx1151", 32, "f16")])
def test_transpose_and_its_amax_share_the_pool(suite, divisor, arch, size, type_):
    height, width = size, 2 * size
    source = numbers(height * width)
    source[5 * width + 3], source[-1] = -50, 70
    out, amax = Memory(CODES[type_], [0] * len(source)), Memory("f", [0, 0])
    arguments = {"source": Memory(CODES[type_], source), "out": out, "amax": amax}
    arguments |= {"height": height, "width": width, **divisor("tiles_across", 2)}
    both, alone = (suite.emit("transpose", arch, tile=size, type=type_, amax=x) for x in (True, False))
    assert both.globals["pool"].value_type == alone.globals["pool"].value_type

    launch(both, WAVES[arch], 2, arguments)
    assert out.values == [source[y * width + x] for x in range(width) for y in range(height)]
    assert amax.values == [50, 70]


@pytest.mark.parametrize(
    ("arch", "block", "op"), [("gfx942", 64, max), ("gfx942", 256, sum), ("gfx1151", 64, sum)]
)
def test_reduction(suite, arch, block, op):
    rows, out = [numbers(300), [x - 20 for x in numbers(300, seed=2)]], Memory("f", [0, 0])
    arguments = {"rows": Memory("e", rows[0] + rows[1]), "out": out, "width": 300}
    launch(suite.emit("reduction", arch, op=op.__name__, type="f16", block=block), WAVES[arch], 2, arguments)
    assert out.values == list(map(op, rows))


D16 = {
    # With no ECC, then with it.
    ("u8", "low"): (0xAAAA0080, 0x00000080),
    ("i8", "low"): (0xAAAAFF80, 0x0000FF80),
    ("b16", "low"): (0xAAAA8180, 0x00008180),
    ("u8", "high"): (0x00805555, 0x00800000),
    ("i8", "high"): (0xFF805555, 0xFF800000),
    ("b16", "high"): (0x81805555, 0x81800000),
}


@pytest.mark.parametrize(("load", "half"), D16)
def test_the_register_model_follows_ecc_and_the_kernel_does_not(suite, load, half):
    kept, zeroed = D16[load, half]
    for arch in WAVES:
        after = int(suite.emit("d16_register", arch, "-", load=load, half=half)["after"], 16)
        assert after == (kept if arch in ("gfx1151", "gfx1201") else zeroed)

    out = Memory("I", [0] * 256)
    arguments = {"words": Memory("I", [0xAAAA5555] * 256), "halves": Memory("H", [0x8180] * 256), "out": out}
    launch(suite.emit("d16_load", "gfx1250", load=load, half=half), 32, 1, arguments)
    assert out.values[0] == kept
