"""Causes as a compiler engineer would name them."""

import pytest

from .drifts import EDITS, causes, drifted, editing, kernel, move, summaries, swap
from .test_amdgcn_and_json import ASSEMBLY


def chain(*steps, name="f"):
    body = "".join(f"  %v{n + 1} = {step.replace('_', f'%v{n}')}\n" for n, step in enumerate(steps))
    return f"define i32 @{name}(i32 %v0) {{\n{body}  ret i32 %v{len(steps)}\n}}\n"


def reaches(pairs, kind="llvm"):
    return {cause.summary: len(cause.cases) for cause in causes(pairs, kind)}


def test_a_rewrite_is_one_cause_whatever_its_constants_and_an_exception_is_set_apart():
    pairs = {
        k: (chain(f"mul i32 _, {2**k}", "mul i32 4, _"), chain(f"shl i32 _, {k}", "shl i32 _, 2"))
        for k in range(1, 9)
    }
    pairs[5] = pairs[5][0], chain("shl i32 _, 6", "shl i32 _, 2")
    assert reaches(pairs) == {
        "mul by 2^k → shl by k": 8,
        "mul → shl, with constants that do not correspond (32 → 6)": 1,
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("urem i32 _, 2", "and i32 _, 1", ["urem by 2^k → and with 2^k - 1"]),
        ("lshr i32 _, 4", "udiv i32 _, 16", ["lshr by k → udiv by 2^k"]),
        ("mul nsw i32 _, 8", "shl i32 _, 3", ["mul by 2^k → shl by k; mul: nsw dropped"]),
        ("mul i32 _, 8", "shl i32 _, 8", ["mul → shl"]),
        ("urem i32 _, 6", "and i32 _, 5", ["urem → and; urem: 6 → 5"]),
        ("sdiv i32 _, 8", "udiv i32 _, 8", ["sdiv → udiv"]),
    ],
)
def test_constants_are_called_related_only_if_they_are(old, new, expected):
    assert summaries(chain(old), chain(new)) == expected


def test_a_constant_that_breaks_the_rule_of_the_others_is_set_apart():
    pairs = drifted(EDITS["lds"], 6)
    pairs["k2"] = kernel(2), swap(kernel(2), "192 x", "208 x")
    assert reaches(pairs) == {
        "global: n → n + 8 (128 → 136, and 4 other pairs)": 5,
        "global: 192 → 208, unlike the rest": 1,
    }


def test_a_reordering_says_so_and_shows_what_was_crossed():
    (cause,) = causes(drifted(lambda text: move(text, "%to", "%narrow"), 3))
    assert cause.summary == "instructions reordered, with the same data flow"
    assert [row.sign for row in cause.samples[0].example.rows].count(" ") == 1


def test_a_kernel_that_was_renamed_and_rewritten_is_diffed_with_its_old_self():
    old = chain("mul i32 _, 3", "xor i32 _, 5", "add i32 _, %v0", "udiv i32 _, 7", name="E_8")
    new = chain("freeze i32 _", "sub i32 %v0, _", name="E_16")
    (cause,) = causes({"k": (old, new)})
    assert cause.summary == "@E_8 renamed to @E_16 and rewritten, with no pattern"


UPGRADE = editing(
    '"amdgcn-amd',
    '"amdgpu9.42-amd',
    "%in,",
    "nofree %in,",
    "nounwind",
    'nounwind "amdgpu-no-wwm"',
    "getelementptr half",
    "getelementptr [2 x i8]",
    r"\[ 0.0,",
    "[ f0x00000000,",
)


def test_an_upgrade_is_one_cause_that_takes_no_other_edit():
    pairs = drifted(lambda text: EDITS["attribute"](UPGRADE(text)), 6)
    pairs["k1"] = pairs["k1"][0], swap(pairs["k1"][1], "amdhsa", "amdpal")
    pairs["k2"] = pairs["k2"][0], swap(pairs["k2"][1], "nofree", "noalias nofree")
    assert reaches(pairs) == {
        "respellings, as in an LLVM upgrade: attributes, getelementptr types, literals, triple": 6,
        '"amdgpu-flat-work-group-size": "1,128" → "1,64"': 6,
        "target triple: amdgcn → amdgpu9.42, amdhsa → amdpal": 1,
        "argument: noalias added": 1,
    }


def test_an_intrinsic_that_gained_a_suffix_is_a_respelling():
    old = (
        'target datalayout = "e-p:64:64-i64:64-n32:64"\n'
        "define void @f(ptr %p) {\n  %r = call ptr @llvm.make.rsrc.p1(ptr %p, i32 8)\n  ret void\n}\n"
        "declare ptr @llvm.make.rsrc.p1(ptr, i32)\n"
    )
    new = old.replace(".p1", ".p8.p1").replace("i32", "i64").replace('"e-', '"e-m:e-')
    assert summaries(old, new) == ["respellings, as in an LLVM upgrade: datalayout, intrinsic suffixes"]


def test_register_numbers_are_no_causes():
    def listing(shift, *extra):
        lines = [f"\tv_add_f32 v{n + shift}, v{2 * n + shift}, s{n}\n" for n in range(20)]
        return swap(ASSEMBLY, "(?=\ts_endpgm)", "".join([*extra, *lines]))

    found = reaches({n: (listing(0), listing(n, "\ts_nop 0\n")) for n in (1, 2, 3)}, "amdgcn")
    assert found == {"other registers are used": 3, "s_nop inserted (0)": 3}
