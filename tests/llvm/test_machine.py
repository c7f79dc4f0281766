from harness.llvm.machine import CodeChange, compare, measure

KERNEL = """
\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
k:  ; @k
\ts_load_dword s0, s[4:5], 0x0
.LBB0_1: v_add_f32_e32 v0, v1, v2 ; flat_load_dword in a comment
\tglobal_wb
\ts_cbranch_scc1 .LBB0_1
\ts_endpgm
count = 4
; NumVgprs: 12
; Occupancy: 8
\t.amdgpu_metadata
amdhsa.kernels:
  - .vgpr_count: 12
    .sgpr_count: 20
\t.end_amdgpu_metadata
"""


def test_only_instructions_are_counted() -> None:
    figures = measure(KERNEL)
    assert list(figures.mnemonics) == ["global_wb", "s_cbranch_scc1", "s_endpgm", "s_load_dword", "v_add_f32"]
    assert (figures.values["instructions"], figures.values["global_*"], figures.values["flat_*"]) == (5, 0, 0)


def test_an_unknown_figure_is_absent() -> None:
    values = measure(KERNEL.replace("Occupancy: 8", "Occupancy: occupancy(8, k.num_vgpr)")).values
    assert not {"occupancy", "code size", "VGPR spills", "LDS bytes"} & set(values)
    assert (values["VGPRs"], values["SGPRs"]) == (12, 20)


def test_a_figure_known_on_one_side_is_not_a_change() -> None:
    assert compare(KERNEL, KERNEL.replace("; Occupancy: 8", "").replace("v2", "v3")).figures == {}


def test_label_numbers_and_comments_do_not_count() -> None:
    assert compare(KERNEL, KERNEL.replace("LBB0_1", "LBB3_9").replace("; @k", "")).summary() == "identical"


def test_a_second_statement_on_a_line_of_ptx_counts() -> None:
    ptx = ".version 8.0\n{ .reg .b32 t; mov.b32 t, 1; }\n"
    assert not compare(ptx, ptx.replace("t, 1", "t, 2")).identical


def test_the_summary_names_what_appears_before_what_vanishes() -> None:
    figures = {"instructions": (10, 24), "waits": (1, 2), "VGPRs": (92, 96)}
    mnemonics = {"s_nop": (0, 1), "v_add_f32": (1, 0), "v_fma_f32": (0, 1), "v_mov_b32": (2, 3)}
    assert CodeChange(False, figures, mnemonics).summary() == (
        "+14 instructions, VGPRs 92 → 96, v_fma_f32 0 → 1, v_add_f32 1 → 0, s_nop 0 → 1"
    )


def test_the_summary_says_how_many_mnemonics_it_leaves_out() -> None:
    assert (
        CodeChange(False, {}, {f"v_{n}": (0, 1) for n in range(9)}).summary().endswith(", 3 more mnemonics")
    )


def test_severity_puts_the_worst_regression_highest() -> None:
    figures = [
        {"instructions": (900, 100), "occupancy": (4, 8)},
        {"instructions": (100, 900)},
        {"flat_*": (0, 1)},
        {"occupancy": (8, 4)},
        {"VGPR spills": (0, 1)},
    ]
    ranks = [CodeChange(True, {}, {}).severity, *(CodeChange(False, one, {}).severity for one in figures)]
    assert ranks == sorted(set(ranks))


PIPELINED = """
\t.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
.LBB0_1:
\ts_waitcnt vmcnt(1)
\ts_barrier
\tglobal_load_lds_dword v0, s[0:1]
\tglobal_load_lds_dword v1, s[0:1]
\ts_cbranch_scc1 .LBB0_1
\ts_endpgm
"""


def test_a_wait_that_leaves_more_copies_in_flight_is_weakened_also_round_a_loop() -> None:
    weaker = PIPELINED.replace("vmcnt(1)", "vmcnt(2)")
    assert compare(PIPELINED, weaker).lost == (
        "wait weakened: a barrier leaves 2 copies to LDS in flight, and left 1",
    )
    assert not compare(weaker, PIPELINED).dangers


def test_ptx_waits_and_scopes() -> None:
    ptx = ".version 8.0\n.target sm_90\n.entry k() {\ncp.async.wait_group 1;\nfence.acq_rel.sys;\nret;\n}\n"
    assert "weakened" in compare(ptx, ptx.replace("group 1", "group 2")).lost[0]
    assert compare(ptx, ptx.replace(".sys", ".cta")).lost == ("fences weakened: no longer at .sys scope",)
    assert not compare(ptx, ptx.replace("group 1", "group 0")).dangers
