import sys

import pytest

from harness.llvm import machine, targets
from harness.llvm.targets.nvptx import ptxas
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.settings import ToolchainSettings

TRIPLE = 'target triple = "nvptx64-nvidia-cuda"\n'
DEBUG = """!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LEVEL)
!2 = !DIFile(filename: "k.cu", directory: ".")
"""


def kernel(most_registers=128, first="call void @llvm.nvvm.barrier0()"):
    loads = "".join(f"%x{n} = load volatile float, ptr addrspace(1) %p\n" for n in range(48))
    stores = "".join(f"store volatile float %x{n}, ptr addrspace(1) %p\n" for n in range(48))
    return f"""@tile = internal addrspace(3) global [64 x float] undef
    define ptx_kernel void @wide(ptr addrspace(1) %p) "nvvm.maxnreg"="{most_registers}" {{
    {first}
    store volatile float 0.0, ptr addrspace(3) @tile
    {loads}{stores}ret void
    }}
    """


@pytest.fixture(scope="module")
def compilers(tmp_path_factory):
    with Compilers(ToolchainSettings(tmp_path_factory.mktemp("project"))) as compilers:
        yield compilers


@pytest.fixture
def measured(compilers):
    if not ptxas.installed():
        pytest.skip(ptxas.MISSING)
    return lambda text, arch="sm_80": compilers.measured(compilers.compile(text, arch, "llvm22").text)


def test_ptxas_gives_registers_spills_shared_memory_and_barriers(measured):
    roomy, tight = (machine.measure(measured(TRIPLE + kernel(most))).values for most in (128, 24))
    assert roomy["spill bytes"] == 0 < tight["spill bytes"]
    assert roomy["registers"] > 48 and tight["registers"] <= 24
    assert (roomy["shared memory bytes"], roomy["barriers"], roomy["global accesses"]) == (256, 1, 96)


def test_ir_as_triton_emits_it_has_no_triple_and_short_pointers(measured):
    layout = 'target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-p101:32:32-i64:64-i128:128-n16:32:64"\n'
    assembly = measured(layout + kernel(first="call void @llvm.nvvm.wgmma.fence.sync.aligned()"), "sm_90")
    target = targets.of_assembly(assembly)
    assert machine.kind_of(assembly).name == "ptx" and machine.measure(assembly).values["fences"] == 1
    assert target.measured_by(assembly).startswith("ptxas 1") and not target.unmeasured(assembly)


def test_several_modules_are_measured_together(measured):
    one = machine.measure(measured(TRIPLE + kernel(24))).values
    assert (
        machine.measure(measured((TRIPLE + kernel(24)) * 2)).values["spill bytes"] == 2 * one["spill bytes"]
    )


def test_full_debug_information_changes_the_machine_code(compilers):
    plain, full, directives = (
        compilers.compile(TRIPLE + kernel() + DEBUG.replace("LEVEL", level), "sm_80", "llvm22").text
        for level in ("NoDebug", "FullDebug", "DebugDirectivesOnly")
    )
    assert machine.compare(plain, directives).identical and not machine.compare(plain, full).identical


def test_ptx_that_ptxas_refuses_is_not_measured(measured):
    assembly = measured(TRIPLE + kernel(first='call void asm sideeffect "frobnicate;", ""()'))
    assert "refuses the PTX" in targets.of_assembly(assembly).unmeasured(assembly)
    assert "registers" not in machine.measure(assembly).values


def test_without_ptxas_nothing_is_guessed(compilers, monkeypatch):
    assembly = compilers.compile(TRIPLE + kernel(), "sm_80", "llvm22").text
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setattr(sys, "path", [])
        assembly = compilers.measured(assembly)
    assert "spills not measured: there is no ptxas" in targets.of_assembly(assembly).unmeasured(assembly)
    assert not {"registers", "spill bytes"} & machine.measure(assembly).values.keys()
