"""What real LLVMs make of the edits that reviewers ask about."""

import pytest

from harness.llvm import machine
from harness.llvm.toolchains.compiler import Assembly, Compiler

BARRIER = 'call float asm "", "=v,0"(float %product)'
ROUNDED = f"""
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @axpy(ptr addrspace(1) %out, float %a) {{
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %out, i32 %lane
  %x = load float, ptr addrspace(1) %at
  %product = fmul contract float %x, %a
  %rounded = {BARRIER}
  %sum = fadd contract float %rounded, 1.0
  store float %sum, ptr addrspace(1) %at
  ret void
}}
"""
MODES = """
target triple = "amdgcn-amd-amdhsa"
define linkonce_odr void @double(ptr %p) #1 {
  %x = load float, ptr %p
  %y = fadd float %x, %x
  store float %y, ptr %p
  ret void
}
define amdgpu_kernel void @kernel(ptr addrspace(1) %p) #0 {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %p, i32 %lane
  %flat = addrspacecast ptr addrspace(1) %at to ptr
  call void @double(ptr %flat)
  ret void
}
attributes #0 = { "amdgpu-ieee"="false" "amdgpu-dx10-clamp"="false" }
attributes #1 = { "amdgpu-ieee"="false" "amdgpu-dx10-clamp"="false" }
"""
KERNEL_ONLY = MODES.replace("@double(ptr %p) #1", "@double(ptr %p)")
MATRIX = """
target triple = "amdgcn-amd-amdhsa"
@tile = addrspace(3) global [256 x <4 x half>] poison
define amdgpu_kernel void @gemm(ptr addrspace(1) %p, i32 %i) {
  %spill = alloca [64 x float], addrspace(5)
  %slot = getelementptr float, ptr addrspace(5) %spill, i32 %i
  store volatile float 1.0, ptr addrspace(5) %slot
  %at = getelementptr <4 x half>, ptr addrspace(3) @tile, i32 %i
  %a = load volatile <4 x half>, ptr addrspace(3) %at
  %c = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a,
                                                          <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  store <4 x float> %c, ptr addrspace(1) %p
  ret void
}
"""
DEBUG_INFO = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "axpy.py", directory: "/home/someone")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "axpy", file: !1, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 7, scope: !3)
"""


def assembly(compiler: Compiler, text: str, arch: str = "gfx942") -> str:
    result = compiler.compile(text, arch)
    assert isinstance(result, Assembly), result
    return result.text


def change(compiler: Compiler, old: str, new: str, arch: str = "gfx942") -> machine.CodeChange:
    return machine.compare(assembly(compiler, old, arch), assembly(compiler, new, arch))


@pytest.mark.parametrize("arch", ["gfx942", "gfx1151"])
def test_removing_the_barrier_shows_a_fused_multiply_add(compiler: Compiler, arch: str) -> None:
    found = change(compiler, ROUNDED, ROUNDED.replace(BARRIER, "bitcast float %product to float"), arch)
    assert not found.identical
    assert found.mnemonics["v_fma_f32"] == (0, 1)
    assert "v_fma_f32 0 → 1" in found.summary()
    assert "v_mul_f32 1 → 0" in found.summary()


def test_modes_on_the_kernel_alone_show_flat_accesses_and_a_call(compiler: Compiler) -> None:
    found = change(compiler, MODES, KERNEL_ONLY)
    assert "global_* 2 → 0, flat_* 0 → 2, calls 0 → 1" in found.summary()
    assert found.severity > change(compiler, KERNEL_ONLY, MODES).severity


def test_harmless_edits_leave_the_machine_code_identical(compiler: Compiler) -> None:
    edited = ROUNDED.replace("%out", "%result").replace("%a)", "%scale)").replace("%x, %a", "%x, %scale")
    edited = edited.replace("entry:", "start:\n  %unused = add nsw i32 1, 2")
    assert assembly(compiler, ROUNDED) != assembly(compiler, edited)
    found = change(compiler, ROUNDED, edited)
    assert found.identical and not (found.figures or found.mnemonics or found.dangers)


def test_an_argument_that_loses_its_name_is_identical(compiler: Compiler) -> None:
    unnamed = ROUNDED.replace("%out", "%0").replace("%a)", "%1)").replace("%x, %a", "%x, %1")
    assert change(compiler, ROUNDED, unnamed).identical


@pytest.mark.parametrize(
    ("old", "new"),
    [("1.0", "2.0"), ("%a) {", '%a) "amdgpu-flat-work-group-size"="1,512" {')],
    ids=["operand", "metadata"],
)
def test_a_change_that_moves_no_count_is_still_a_change(compiler: Compiler, old: str, new: str) -> None:
    found = change(compiler, ROUNDED, ROUNDED.replace(old, new))
    assert not found.identical
    assert found.summary().startswith("same counts")


def test_every_toolchain_gives_every_figure(compiler: Compiler) -> None:
    values = machine.measure(assembly(compiler, MATRIX)).values
    exact = {"matrix": 1, "ds_*": 1, "scratch_*": 1, "global_*": 1, "flat_*": 0, "LDS bytes": 2048}
    assert values.items() >= {**exact, "VGPR spills": 0, "SGPR spills": 0}.items()
    assert values["scratch bytes"] >= 256
    assert values["code size"] >= 4 * values["instructions"] > 0
    assert min(values["VGPRs"], values["SGPRs"], values["occupancy"]) > 0
    assert "AGPRs" in values


def test_assembly_holds_no_path_from_the_module(compiler: Compiler) -> None:
    located = ROUNDED.replace("%a) {", "%a) !dbg !3 {").replace("ret void", "ret void, !dbg !5") + DEBUG_INFO
    located = 'source_filename = "/home/someone/axpy.py"' + located
    assert assembly(compiler, located) == assembly(compiler, ROUNDED)


@pytest.mark.parametrize(
    ("triple", "arch"), [("nvptx64-nvidia-cuda", "sm_80"), ("x86_64-unknown-linux-gnu", "-")]
)
def test_other_targets_compile_and_compare(compiler: Compiler, triple: str, arch: str) -> None:
    text = f"""source_filename = "/home/someone/f.c"
    target triple = "{triple}"
    define i32 @f(i32 %a, i32 %b) {{
    entry:
      call void asm sideeffect "", ""()
      %c = xor i32 %a, %b
      ret i32 %c
    }}"""
    assert "someone" not in assembly(compiler, text, arch)
    values = machine.measure(assembly(compiler, text, arch)).values
    assert values["instructions"] and not {"VGPRs", "registers", "occupancy"} & set(values)
    assert change(compiler, text, text.replace("entry", "start"), arch).identical
    assert any(
        name.startswith("xor") for name in change(compiler, text, text.replace("xor", "and"), arch).mnemonics
    )
