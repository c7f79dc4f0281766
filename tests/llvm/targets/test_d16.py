from collections.abc import Callable

import pytest

from harness.errors import GoldenError
from harness.invariants import Subject, d16_safe_under_ecc

Make = Callable[..., Subject]

INSERT = """target triple = "amdgcn-amd-amdhsa"
define <2 x i16> @insert(<2 x i16> %live, ptr addrspace(1) %p) ATTRIBUTES {
  %half = load i16, ptr addrspace(1) %p
  %both = insertelement <2 x i16> %live, i16 %half, i32 1
  ret <2 x i16> %both
}"""
PLAIN, WITHOUT_ECC = (INSERT.replace("ATTRIBUTES", a) for a in ("", '"target-features"="-sramecc"'))
LOW, HIGH = "global_load_short_d16 v4, v0, s[0:1]", "global_load_short_d16_hi v4, v0, s[0:1]"
SET, STORE = "v_mov_b32_e32 v4, s2", "global_store_dword v0, v4, s[0:1]"


def kernel(*lines: str) -> str:
    body = "\n\t".join(lines)
    return f'\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\nk:\n\t{body}\n\ts_endpgm\n\t.amdhsa_kernel k\n'


@pytest.mark.parametrize("flavor", ["llvm22", "llvm23"])
def test_ecc_cannot_be_turned_off_on_gfx1250(subject: Make, flavor: str) -> None:
    assert d16_safe_under_ecc(subject(PLAIN, "gfx1250", flavor)) == []
    (message,) = d16_safe_under_ecc(subject(PLAIN, "gfx1250:sramecc-", flavor))
    assert message.startswith("in insert, `global_load_d16_hi_b16 v0") and "low half of v0" in message


@pytest.mark.parametrize("flavor", ["llvm20", "llvm22", "llvm23"])
def test_only_code_built_without_ecc_is_unsafe_on_gfx942(subject: Make, flavor: str) -> None:
    assert d16_safe_under_ecc(subject(PLAIN, "gfx942", flavor)) == []
    unsafe = subject(PLAIN, "gfx942:sramecc-", flavor).assembly
    assert d16_safe_under_ecc(subject(unsafe, "gfx942", kind="amdgcn"))
    assert d16_safe_under_ecc(subject(unsafe, "-", kind="amdgcn")) == []


def test_a_function_that_turns_ecc_off_is_caught(subject: Make) -> None:
    assert d16_safe_under_ecc(subject(WITHOUT_ECC, "gfx942", "llvm22"))


def test_a_toolchain_is_needed_only_under_ecc(subject: Make) -> None:
    for arch in ("gfx1151", "gfx942:sramecc-"):
        assert d16_safe_under_ecc(subject(PLAIN, arch)) == []
    with pytest.raises(GoldenError):
        d16_safe_under_ecc(subject(PLAIN, "gfx942"))


UNSAFE = {
    "stored whole": [SET, LOW, STORE],
    "two loads": [LOW, HIGH, STORE],
    "from LDS": [SET, "ds_read_u8_d16_hi v4, v0", "ds_write_b16 v0, v4"],
    "in a range": [SET, LOW, "global_store_dwordx2 v0, v[3:4], s[0:1]"],
    "shifted down": [SET, LOW, "v_lshrrev_b32_e32 v1, 16, v4"],
    "packed": [SET, LOW, "v_pk_add_f16 v1, v4, v2"],
    "selected": [SET, LOW, "v_fma_f16 v1, v2, v4, v2 op_sel:[0,1,0,0]"],
    "accumulated": [SET, LOW, "v_fmac_f32_e32 v4, v1, v2"],
    "named half": [SET, "global_load_d16_b16 v4, v0, s[0:1]", "v_add_f16_e32 v1.l, v4.h, v2.l"],
    "on one path": [SET, LOW, "s_cbranch_scc1 .LBB0_1", SET, ".LBB0_1:", STORE],
    "around a loop": [
        "again:",
        STORE,
        LOW,
        "s_cbranch_scc1 .LBB0_2",
        SET,
        HIGH,
        "s_branch again",
        ".LBB0_2:",
    ],
    "dual issue": [SET, LOW, "v_dual_mov_b32 v4, 0 :: v_dual_mov_b32 v1, v4"],
}
SAFE = {
    "never set": [HIGH, STORE],
    "zero": ["v_mov_b32_e32 v4, 0", HIGH, STORE],
    "overwritten": [SET, LOW, SET, STORE],
    "stored narrow": [SET, LOW, "global_store_short v0, v4, s[0:1]"],
    "stored high": [SET, HIGH, "buffer_store_short_d16_hi v4, off, s[0:3], 0"],
    "masked": [SET, LOW, "v_and_b32_e32 v4, 0xffff, v4", STORE],
    "shifted up": [SET, LOW, "v_lshlrev_b32_e32 v4, 16, v4", STORE],
    "permuted": [SET, LOW, "v_perm_b32 v1, v4, v2, 0x5040100"],
    "converted": [SET, LOW, "v_cvt_f32_f16_e32 v4, v4", STORE],
    "selected": [SET, HIGH, "v_or_b32_sdwa v1, v2, v4 dst_sel:DWORD src0_sel:DWORD src1_sel:WORD_1"],
    "named half": [SET, "global_load_d16_b16 v4, v0, s[0:1]", "v_mov_b16_e32 v4.h, v4.l", STORE],
    "both halves loaded": [SET, "buffer_load_format_d16_xy v4, off, s[0:3], 0", STORE],
    "branched over": [SET, LOW, "s_branch .LBB0_1", STORE, ".LBB0_1:"],
    "another bank": [SET, LOW, "global_store_b32 v0, v4 /*v260*/, s[0:1]"],
}


@pytest.mark.parametrize("name", UNSAFE)
def test_a_kept_half_that_is_read_is_unsafe(subject: Make, name: str) -> None:
    assert d16_safe_under_ecc(subject(kernel(*UNSAFE[name]), "gfx942", kind="amdgcn"))
    assert d16_safe_under_ecc(subject(kernel(*UNSAFE[name]), "gfx1151", kind="amdgcn")) == []


@pytest.mark.parametrize("name", SAFE)
def test_a_kept_half_that_nothing_needs_is_safe(subject: Make, name: str) -> None:
    assert d16_safe_under_ecc(subject(kernel(*SAFE[name]), "gfx942", kind="amdgcn")) == []


def test_an_unknown_arch_fails_closed(subject: Make) -> None:
    text = kernel(SET, LOW, STORE).replace("gfx942", "gfx9999")
    (message,) = d16_safe_under_ecc(subject(text, "gfx9999", kind="amdgcn"))
    assert "cannot tell the ECC mode of gfx9999" in message
