import json

import pytest

from harness.errors import BadArtifact
from harness.kinds import BUILT_IN

from .drifts import causes, changed, summaries, swap

ASSEMBLY = """\
\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
\t.text
\t.type\taxpy,@function
axpy:  ; @axpy
\ts_load_dword s2, s[0:1], 0x0
\ts_cbranch_execz .LBB0_2
.LBB0_1:
\t;;#ASMSTART
\tv_mov_b32 v1, v0
\t;;#ASMEND
\ts_cbranch_scc1 .LBB0_1
.LBB0_2:
\ts_endpgm
\t.section\t.rodata,"a",@progbits
\t.amdhsa_kernel axpy
\t\t.amdhsa_next_free_vgpr 5
\t.end_amdhsa_kernel
\t.set axpy.num_vgpr, 5
\t.set axpy.uses_vcc, 1
\t.amdgpu_metadata
amdhsa.kernels:
  - .name: a;b
    .vgpr_count: 5
\t.end_amdgpu_metadata
"""
amdgcn, canonical_json = BUILT_IN["amdgcn"].canonical, BUILT_IN["json"].canonical


@pytest.mark.parametrize(
    "text",
    [
        ASSEMBLY.replace("; @axpy", "; other // words"),
        ASSEMBLY.replace("BB0_1", "BB7_9").replace("BB0_2", "BB7_3"),
        ASSEMBLY.replace("\ts_endpgm", '\t.file 1 "a.py"\n\t.loc 1 2 3\n.Ltmp4:\n\ts_endpgm'),
        ASSEMBLY.replace("v1, v0", "v1 ,v0  /* why */"),
        ASSEMBLY + '\t.section\t.debug_info,"",@progbits\n\t.long 7\n',
        "\ufeff" + ASSEMBLY.replace("\n", "\r\n"),
    ],
)
def test_cosmetic_assembly(text):
    assert text != ASSEMBLY
    assert amdgcn(text) == amdgcn(ASSEMBLY) == amdgcn(amdgcn(text))


@pytest.mark.parametrize(
    ("pattern", "replacement", "summary"),
    [
        ("v1, v0", "v2, v0", "other registers are used"),
        ("free_vgpr 5", "free_vgpr 6", ".amdhsa_next_free_vgpr: 5 → 6"),
        ("\t;;#ASMEND\n", "", ";;#ASMEND removed"),
        ("execz .LBB0_2", "execz .LBB0_1", "label removed, with uses redirected"),
        ("a;b", "a;c", ".name: b → c"),
        ("num_vgpr, 5", "num_vgpr, 9", ".set num_vgpr: 5 → 9"),
        ("(?=\ts_endpgm)", "\ts_nop 0\n", "s_nop inserted (0)"),
    ],
)
def test_assembly_that_counts(pattern, replacement, summary):
    new = swap(ASSEMBLY, pattern, replacement)
    assert amdgcn(new) != amdgcn(ASSEMBLY)
    assert any(found.startswith(summary) for found in summaries(ASSEMBLY, new, "amdgcn"))


def test_a_prefix_on_every_symbol_is_one_cause():
    olds = {name: ASSEMBLY.replace("axpy", name) for name in ("axpy", "gemm")}
    (cause,) = causes({name: (old, old.replace(".set ", ".set .L")) for name, old in olds.items()}, "amdgcn")
    assert (cause.summary, cause.places) == (".set: prefix .L added to names", 4)


def test_key_order_and_layout_are_cosmetic():
    once = canonical_json('{"b": [1, 2], "a": "é"}')
    assert once == canonical_json('\ufeff{\r\n"a":"\\u00e9",\r\n"b":[1,2]}') == canonical_json(once)


@pytest.mark.parametrize(
    "pair",
    [("[1, 2]", "[2, 1]"), ("1", '"1"'), ("1", "true"), ("[]", "{}"), ("0.1", "0.10000000000000000001")],
)
def test_json_that_counts(pair):
    assert canonical_json(pair[0]) != canonical_json(pair[1])
    assert changed(*pair, "json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x": {"a": 1, "a": 1}}', "'a' is repeated"),
        ("{", "not valid JSON"),
        ("[" * 5000 + "]" * 5000, "nests"),
    ],
    ids=["repeated", "cut short", "deep"],
)
def test_bad_json_is_an_error(text, message):
    with pytest.raises(BadArtifact, match=message):
        canonical_json(text)


def json_rows(old, new):
    return changed(json.dumps(old), json.dumps(new), "json")


def test_json_differs_by_path():
    assert json_rows({"tile": {"m": 64, "n": 1}}, {"tile": {"m": 32, "k": 2}}) == [
        "+ $.tile.k: 2",
        "- $.tile.m: 64",
        "+ $.tile.m: 32",
        "- $.tile.n: 1",
    ]


def test_a_ranking_shows_what_moved_entered_and_left():
    assert json_rows(list("abcd"), list("cabe")) == [
        '- $[3] left: "d"',
        '+ $[3] entered: "e"',
        '~ $[2] moved to [0]: "c"',
    ]


def test_a_ranked_record_keeps_its_identity_when_its_score_changes():
    old = [{"name": name, "score": score} for name, score in zip("abc", (3, 2, 1), strict=True)]
    moved, *score = json_rows(old, [{"name": "c", "score": 9}, *old[:2]])
    assert moved.startswith("~ $[2] moved to [0]")
    assert score == ["- $[0].score: 1", "+ $[0].score: 9"]


def test_one_ranking_that_changed_otherwise_is_a_cause_of_its_own():
    pairs = dict.fromkeys(range(12), ('["a", "b", "c"]', '["b", "a", "c"]'))
    pairs[12] = '["a", "b", "c"]', '["b", "a"]'
    assert [len(cause.cases) for cause in causes(pairs, "json")] == [12, 1]


def test_data_after_a_debug_section_counts_whatever_switched_to_it():
    text = ".section .debug_info\n.long 5\n.rodata\n.long {}\n"
    canonical = BUILT_IN["amdgcn"].canonical
    assert canonical(text.format(1)) != canonical(text.format(2))
