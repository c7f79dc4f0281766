"""Cosmetic means valid: what the canonical form drops is checked first. llvmlite is the oracle."""

import random
import re
from pathlib import Path

import pytest
from llvmlite import binding

from harness.errors import BadArtifact
from harness.kinds import BUILT_IN
from harness.llvm.toolchains.compiler import Accepted, Compiler

canonical = BUILT_IN["llvm"].canonical
MODULE = Path(__file__).with_name("debug_info.ll").read_text()
NVPTX = MODULE.replace("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda")
VALUE = "#dbg_value(i1 %more, !15, !DIExpression(), !13)"


@pytest.fixture(scope="module")
def llvm(toolchain_of):
    with Compiler(toolchain_of("llvm22"), None) as compiler:
        yield lambda text: compiler.verify(text, "gfx942") == Accepted()


def keeps_the_digest(text):
    try:
        return canonical(text) == canonical(MODULE)
    except BadArtifact:
        return False


def test_valid_debug_information_leaves_nothing_behind(llvm):
    text = canonical(MODULE)
    assert llvm(MODULE) and llvm(text)
    assert "dbg" not in text and "!DI" not in text and "doubts" not in text and "memcpy" not in text


def test_records_may_open_a_block_that_has_no_label(llvm):
    """Clang writes the records of a function's arguments there."""
    record = "#dbg_value(i1 true, !15, !DIExpression(), !13)\n"
    text = MODULE.replace("entry:\n", record * 2).replace("%entry", "%0")
    assert text != MODULE and llvm(text) and canonical(text) == canonical(MODULE)


def test_an_edit_that_llvm_rejects_never_keeps_the_digest(llvm, mutants):
    edited = mutants(random.Random(0), MODULE, 1500)
    cosmetic = list(filter(keeps_the_digest, edited))
    assert len(cosmetic) > 40
    assert [text for text in cosmetic if not llvm(text)] == []


INVALID = {
    "a dangling attachment": ("ret void, !dbg !12", "ret void, !dbg !99", "!99 is not defined"),
    "a dangling field": ("scope: !11)", "scope: !99)", "!99 is not defined"),
    "a dangling unit": ("cu = !{!0}", "cu = !{!0, !99}", "!99 is not defined"),
    "an unknown field": ("line: 6, column", "row: 6, column", "!DILocation(row: 6)"),
    "a missing field": (", scope: !11)", ")", "!DILocation without scope"),
    "a column too large": ("column: 5,", "column: 70000,", "column: 70000"),
    "an unknown constant": ("DW_ATE_signed", "DW_ATE_sined", "DW_ATE_sined"),
    "a unit that is not distinct": ("distinct !DICompileUnit", "!DICompileUnit", "without distinct"),
    "an attachment on a label": ("loop:", "loop:, !dbg !12", "!dbg"),
    "an attachment in a switch": ("label %end [", "label %end [, !dbg !12", "!dbg"),
    "a record of no value": ("(i1 %more,", "(i1 %gone,", "%gone, which is not defined"),
    "a record of another type": ("(i1 %more,", "(i8 %more,", "another type as i8"),
    "a record after the end": ("ret void, !dbg !12", f"ret void\n{VALUE}", "before no instruction"),
    "a record and a call": (
        VALUE,
        "call void @llvm.dbg.value(metadata i1 %more, metadata !15, metadata !DIExpression()), !dbg !13",
        "mixed",
    ),
    "an unused declaration": ("i64, i1 immarg", "i64 i1 immarg", "@llvm.memcpy"),
    "an undefined type": ("i64, i1 immarg", "%size, i1 immarg", "%size"),
    "an argument named twice": ("ptr %b)", "ptr %a)", "ptr %a"),
    "an unused group": ("cold", "chilly", "chilly"),
    "an overridden attribute": ('nounwind "key"="one"', 'nounwind(1) nounwind "key"="one"', "nounwind(1)"),
    "an unreached node": ("double 0.1", "float 0.1", "float 0.1"),
    "a flag given twice": ("!{!2, !3, !4}", "!{!2, !3, !3, !4}", "Dwarf Version"),
    "an identification": ('!{!"kc 1.0"}', "!{i32 1}", "!llvm.ident"),
    "a location in a source position": ("!srcloc !32", "!srcloc !33", "not understood"),
    "a variable among elements": ("elements: !{!23}", "elements: !{!20}", "a debug entity"),
    "a value with no name": ("%wide", "% ", "% "),
}


@pytest.mark.parametrize(("old", "new", "shown"), INVALID.values(), ids=INVALID)
def test_the_canonical_text_shows_what_is_invalid(llvm, old, new, shown):
    text = MODULE.replace(old, new)
    assert not llvm(text)
    assert shown in canonical(text) and shown not in canonical(MODULE)


@pytest.mark.parametrize(
    ("old", "new"), [("Block(scope: !10", "Block(scope: !11"), ("scope: !11)", "scope: !11, inlinedAt: !13)")]
)
def test_a_cycle_on_which_llvm_hangs_counts(old, new):
    assert "its own ancestor" in canonical(MODULE.replace(old, new))


def test_debug_information_that_llvm_only_discards_is_cosmetic(llvm):
    text = MODULE.replace("!llvm.dbg.cu = !{!0}", "!llvm.dbg.cu = !{}")
    assert llvm(text) and keeps_the_digest(text)


@pytest.mark.parametrize(
    ("declaration", "is_dropped"),
    [
        ("i32 @llvm.amdgcn.workitem.id.z()", True),
        ("void @llvm.amdgcn.workitem.id.z()", False),
        ("<2 x half> @llvm.fma.v2f16(<2 x half>, <2 x half>, <2 x half>)", True),
        ("float @llvm.fma.f32(float, float, double)", False),
        ("i32 @llvm.fabs.f32(i32)", False),
        ("{ i64, i1 } @llvm.umul.with.overflow.i64(i64, i64)", True),
        ("{ i64, i8 } @llvm.umul.with.overflow.i64(i64, i64)", False),
        ("i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)", True),
        ("i32 @llvm.vector.reduce.add.v4i32(i32)", False),
        ("i8 addrspace(4)* @llvm.amdgcn.implicitarg.ptr()", True),
        ("ptr @llvm.amdgcn.implicitarg.ptr()", False),
        ("void @llvm.lifetime.start.p5(i64, ptr addrspace(5))", True),
        ("void @llvm.of.a.later.release()", False),
    ],
)
def test_an_unused_intrinsic_is_dropped_only_with_its_own_signature(declaration, is_dropped):
    assert keeps_the_digest(f"{MODULE}declare {declaration}\n") == is_dropped


def test_a_field_of_a_newer_llvm_does_not_make_lines_or_paths_count():
    newer = MODULE.replace('producer: "kc"', "dialect: !5")
    moved = newer.replace("line: 6", "line: 9").replace("/src", "/other").replace("!5", "!55")
    assert canonical(moved) == canonical(newer) == canonical(canonical(newer)) != canonical(MODULE)


def test_debug_nodes_that_stay_keep_their_version(llvm):
    text = canonical(MODULE + "!my.kernels = !{!10}\n")
    assert "Debug Info Version" in text and llvm(text) and canonical(text) == text


@pytest.mark.parametrize("triple", ['target triple = "nvptx64-nvidia-cuda"\n', ""])
def test_on_nvptx_the_level_of_debug_information_counts(triple):
    module = NVPTX.replace('target triple = "nvptx64-nvidia-cuda"\n', triple).replace("amdgpu_", "ptx_")
    levels = ("FullDebug", "LineTablesOnly", "DebugDirectivesOnly", "NoDebug")
    full, tables, directives, none = (canonical(module.replace("FullDebug", level)) for level in levels)
    assert full != tables != directives == none != full
    assert canonical(full) == full == canonical(module.replace("k.cl", "other.cl"))
    assert keeps_the_digest(MODULE.replace("FullDebug", "NoDebug"))


LINE_TABLES = """target triple = "nvptx64-nvidia-cuda"
declare !dbg !9 float @outside(float)
define void @inner() !dbg !5 {
  %x = call float @outside(float 1.0), !dbg !8
  ret void, !dbg !8
}
define ptx_kernel void @k() !dbg !4 {
  call void @inner(), !dbg !7
  ret void, !dbg !11
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "k.py", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "k", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "i", file: !1, line: 5, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = distinct !DILexicalBlockFile(scope: !4, file: !1, discriminator: 0)
!7 = !DILocation(line: 2, column: 1, scope: !6)
!8 = !DILocation(line: 6, column: 1, scope: !5)
!9 = !DISubprogram(name: "outside", file: !1, line: 9, type: !3, spFlags: DISPFlagOptimized)
!11 = !DILocation(line: 6, column: 2, scope: !5, inlinedAt: !7)
"""
FULL = NVPTX.replace("amdgpu_", "ptx_")


def small_edits(text):
    """Each use of a node becomes a use of each other, and each field and attachment is left out."""
    names = re.findall(r"^(!\d+) =", text, re.MULTILINE)
    for use in re.finditer(r"!\d+\b(?! =)", text):
        yield from (text[: use.start()] + name + text[use.end() :] for name in names)
    for part in re.finditer(r",? !dbg !\d+|, \w+: [^,(){]+(?=[,)])|distinct |(?<=cu = !\{)!0", text):
        yield text[: part.start()] + text[part.end() :]


@pytest.mark.parametrize(("module", "step"), [(LINE_TABLES, 1), (FULL, 7)], ids=["line tables", "full"])
def test_on_nvptx_debug_information_that_llvm_discards_is_never_cosmetic(module, step):
    def is_kept(text):
        return "DICompileUnit" in str(binding.parse_assembly(text))

    pinned = canonical(module)
    assert is_kept(module) and ("structure" in pinned) == (module is FULL)
    assert canonical(module.replace("line: 6", "line: 60").replace("/src", "/else")) == pinned
    edited = list(small_edits(module))[::step]
    assert [text for text in edited if canonical(text) == pinned and not is_kept(text)] == []
