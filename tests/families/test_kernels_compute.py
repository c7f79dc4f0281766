"""The kernels' own IR, run on emulated lanes against references in Python."""

import random

import numpy as np
import pytest

from harness import Launch
from harness.cli.demo import incidents, scratch
from harness.lanes import running

WAVES = {"gfx90a": 64, "gfx942": 64, "gfx950": 64, "gfx1151": 32, "gfx1201": 32, "gfx1250": 32}
BOTH_WAVES = ["gfx942", "gfx1151"]


def after(module, arch, launch):
    """The arguments after a run without a hazard."""
    ran = running.run(str(module), arch, launch)
    assert not ran.hazards
    return ran.arguments


def test_kernels_give_what_their_launches_expect(emitted):
    """The gate runs a launch only when its case changes. This also notices a change in the emulator."""
    ran = set()
    for family, case, text in emitted:
        # Only GEMM differs on every arch and flavor. The largest transpose fits gfx950 alone among wave64.
        archs = ["gfx950", "gfx1151"] if family.name == "transpose" else BOTH_WAVES
        if family.name == "gemm" or (case.flavor == "llvm22" and case.arch in archs):
            launch = family.launch(case)
            assert launch.expect and running.violations(text, case.arch, launch) == [], case.id
            ran.add(family.name)
    assert ran == {family.name for family, _, _ in emitted if family.kinds == {"": "llvm"}}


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
    at = k.global_id()
    with k.if_then(k.below(at, len(pairs))):
        n, *numbers = (rows[k.offset(at, 4, column)] for column in range(4))
        for column, result in enumerate(magic.Divisor(k, *numbers).divmod(n)):
            out[k.offset(at, 2, column)] = result
    table = np.array([(n, *magic.magic_numbers(d)) for n, d in pairs], "u4")
    launch = Launch(len(pairs) // 32 + 1, arguments=[table, np.zeros((len(pairs), 2), "u4")])

    assert after(k.finish(), "gfx1151", launch)[1].tolist() == [list(divmod(n, d)) for n, d in pairs]
    assert all((n * magic.magic_numbers(d)[1] >> 32) + n < 1 << 31 for n, d in pairs), "the nsw is false"


def vote(suite, arch, op, values):
    """Lanes past the end of `values` are inactive."""
    launch = Launch(arguments=[np.array(values, "i4"), np.full(len(values), -1, "i4"), len(values)])
    (agreed,) = set(after(suite.emit("wave_vote", arch, op=op, block=WAVES[arch]), arch, launch)[1])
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


@pytest.mark.parametrize(("arch", "type_", "mask"), [("gfx942", "f32", "none"), ("gfx1151", "f16", "causal")])
def test_each_weight_of_a_softmax_is_accurate_however_small(suite, arch, type_, mask):
    family, case = (
        suite.families["attention_softmax"],
        suite.case("attention_softmax", arch, type=type_, mask=mask),
    )
    launch = family.launch(case)
    assert after(family.emit(case), arch, launch)[1].astype("f8") == pytest.approx(launch.expect[1], rel=1e-3)


@pytest.mark.parametrize(("arch", "size", "type_"), [("gfx950", 128, "f32"), ("gfx1151", 32, "f16")])
def test_transpose_and_its_amax_share_the_pool(suite, arch, size, type_):
    both, alone = (suite.emit("transpose", arch, tile=size, type=type_, amax=x) for x in (True, False))
    assert both.globals["pool"].value_type == alone.globals["pool"].value_type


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
        register = int(suite.emit("d16_register", arch, "-", load=load, half=half)["after"], 16)
        assert register == (kept if arch in ("gfx1151", "gfx1201") else zeroed)

    launch = Launch(
        arguments=[np.full(256, 0xAAAA5555, "u4"), np.full(256, 0x8180, "u2"), np.zeros(256, "u4")]
    )
    assert after(suite.emit("d16_load", "gfx1250", load=load, half=half), "gfx1250", launch)[2][0] == kept
