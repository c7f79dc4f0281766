"""IR that LLVM takes and that cannot work, and IR as real compilers emit it, which must not be refused."""

from pathlib import Path

import pytest

from harness.llvm import archs
from harness.llvm.machine import measure
from harness.llvm.toolchains.compiler import Accepted, Assembly, Compiler, Rejected, Unavailable
from harness.llvm.toolchains.finding import with_assembler
from harness.llvm.toolchains.layouts import contradiction

TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %p, float %x) {
  %y = call float @llvm.exp2.float(float %x)
  store float %y, ptr addrspace(1) %p
  ret void
}
declare float @llvm.exp2.float(float) nounwind
declare void @llvm.never.called()
"""
SIZES = "p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32"
OLD = f"e-{SIZES}-i64:64-v16:16-v24:32-n32:64-S32-A5-ni:7"
TODAY = f"e-m:e-{SIZES}-p7:160:256:256:32-p8:128:128:128:48-i64:64-v16:16-v24:32-n32:64-S32-A5-G1-ni:7:8:9"


def test_a_call_of_an_intrinsic_that_does_not_exist_is_rejected(compiler):
    wrong = TRIPLE + KERNEL.replace("exp2.float", "amdgcn.exp3.f32")
    for result in (compiler.verify(wrong, "gfx942"), compiler.compile(wrong, "gfx942")):
        assert result == Rejected("unknown intrinsic @llvm.amdgcn.exp3.f32: a call of it can never link")
    assert isinstance(compiler.translate(wrong, "gfx942"), Assembly)


@pytest.mark.parametrize("triple", ["amdgnc-amd-amdhsa", "nvptx64-nvidia-cuda"])
def test_a_triple_that_is_not_for_the_arch_is_rejected(compiler, triple):
    result = compiler.verify(f'target triple = "{triple}"\ndefine void @f() {{\n  ret void\n}}\n', "gfx942")
    assert isinstance(result, Rejected) and "is not for gfx942" in result.message


def test_only_a_datalayout_that_contradicts_the_target_is_rejected(compiler):
    assert compiler.verify(f'target datalayout = "{OLD}"\n{TRIPLE}{KERNEL}', "gfx942") == Accepted()
    result = compiler.verify(f'target datalayout = "E-p:32:32"\n{TRIPLE}{KERNEL}', "gfx942")
    assert isinstance(result, Rejected) and "it has `E` where the target has `e`" in result.message
    advice = result.message.partition("write: ")[2]
    assert compiler.verify(f"{advice}\n{TRIPLE}{KERNEL}", "gfx942") == Accepted()


@pytest.mark.parametrize(
    ("old", "new", "text", "fault"),
    [
        ("-p8:128:128:128:48", "-p8:128:128", "", None),
        ("-p7:160:256:256:32", "", "ptr addrspace(7)", None),
        ("-p3:32:32", "", "", None),
        ("-p3:32:32", "", "ptr addrspace(3)", "lacks the target's `p3:32:32`"),
        ("-p1:64:64", "-p1:32:32", "", "has `p1:32:32`"),
        ("-p1:64:64", "-p1:64:64:64:32", "", "has `p1:64:64:64:32`"),
        ("-p7:160:256:256:32", "-p7:128:128", "", "has `p7:128:128`"),
        ("-A5", "", "", None),
        ("-A5", "", "%a = alloca i32", "lacks the target's `A5`"),
        ("-A5", "-A0", "", "has `A0`"),
        ("-i64:64", "-i64:32", "", "has `i64:32`"),
        ("-i64:64", "", "%t = type { i8, i64 }", "lacks the target's `i64:64`"),
        ("-i64:64", "", "!0 = !{i64 1}", None),
        ("-n32:64-S32", "", "", None),
        ("-S32", "-S128", "", "has `S128`"),
    ],
)
def test_what_contradicts_a_layout(old, new, text, fault):
    found = contradiction(TODAY.replace(old, new), TODAY, text, ())
    assert fault in found if fault else found is None


def test_debug_nodes_that_other_metadata_reaches_compile(compiler):
    text = f"""{TRIPLE}define amdgpu_kernel void @k() !dbg !3 {{ ret void }}
    !llvm.module.flags = !{{!0}}
    !llvm.dbg.cu = !{{!1}}
    !my.kernels = !{{!3}}
    !0 = !{{i32 2, !"Debug Info Version", i32 3}}
    !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
    !2 = !DIFile(filename: "secret.c", directory: ".")
    !3 = distinct !DISubprogram(name: "k", file: !2, type: !4, spFlags: DISPFlagDefinition, unit: !1)
    !4 = !DISubroutineType(types: !{{}})
    """
    result = compiler.compile(text, "gfx942")
    assert isinstance(result, Assembly) and "secret" not in result.text


def test_without_a_triple_the_arch_gives_the_target(compiler):
    # As tinygrad writes it: with a triple, LLVM 21 and later would refuse this alloca.
    text = KERNEL.replace("  store", "  %slot = alloca [1 x float]\n  store float %y, ptr %slot\n  store")
    assert measure(compiler.compile(text, "gfx1100").text).mnemonics["v_exp_f32"] == 1
    broken = compiler.compile(text.replace("ret void", "ret i32 0"), "gfx1100")
    assert isinstance(broken, Rejected) and broken.message.startswith("module:6:")


def test_a_module_without_a_triple_is_not_blamed_for_being_no_gpu_code(toolchain_of):
    text = 'define void @f() {\n  call void asm sideeffect "", "{eax}"(i32 1)\n  ret void\n}\n'
    with Compiler(toolchain_of("llvm22"), None) as compiler:
        assert compiler.verify(text, "gfx942") == Accepted()
        assert "Have the emitter write a `target triple`" in compiler.compile(text, "gfx942").reason


def test_a_triple_that_names_the_processor(compiler):
    text = TRIPLE.replace("amdgcn", "amdgpu9.42") + KERNEL
    assert "gfx942" in compiler.compile(text, "-").text
    newer = compiler.verify(text.replace("nounwind", "someday"), "gfx942")
    assert isinstance(newer, Rejected if compiler.toolchain.major >= 23 else Unavailable)


@pytest.mark.parametrize("arch", ["gfx9-4-generic", "gfx12-generic"])
def test_generic_archs_compile(compiler, arch):
    assert f'{arch}"' in compiler.compile(TRIPLE + KERNEL, arch).text
    assert archs.facts(arch)


@pytest.mark.parametrize("flavor", ["llvm20", "llvm22", "llvm23"])
def test_inline_assembly_that_cannot_be_assembled_is_not_blessed(one, toolchain_of, flavor):
    if isinstance(assembler := with_assembler(toolchain_of(flavor), Path(), None), Unavailable):
        pytest.skip(assembler.reason)
    kernel = 'define amdgpu_kernel void @k() {\ncall void asm sideeffect "%s", ""()\nret void\n}'
    toml = f'archs = ["gfx942"]\nflavors = ["{flavor}"]'
    project = one(f'return {TRIPLE + kernel!r} % ("s_nop 0" if n == 1 else "v_bogus v0")', toml=toml, kind="")
    assert "invalid instruction" in project.bless(code=1).out
    pins = project.goldens()["f.pins"]
    assert b"n=1" in pins and b"n=2" not in pins
