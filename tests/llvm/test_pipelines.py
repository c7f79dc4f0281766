"""A flavor's own pipeline, and the quick way of compiling, on every real LLVM."""

import subprocess
from pathlib import Path

import pytest
from llvmlite import binding

from harness.errors import GoldenError
from harness.llvm import machine
from harness.llvm.toolchains.compiler import Compiler, Unavailable
from harness.llvm.toolchains.pipeline import Pipeline
from harness.project import config

HEADER = 'target triple = "amdgcn-amd-amdhsa"\n'
KERNEL = f"""{HEADER}
declare float @twice(float)
define amdgpu_kernel void @k(ptr addrspace(1) %p, float %a, float %b) {{
  %product = fmul float %a, %b
  %sum = fadd float %product, 1.0
  %result = call float @twice(float %sum)
  store float %result, ptr addrspace(1) %p
  ret void
}}
"""
LIBRARY = f"""{HEADER}
define float @twice(float %x) {{
  %y = call float @llvm.sqrt.f32(float %x)
  ret float %y
}}
define void @unused() {{ ret void }}
"""


def compiled(compiler, text=KERNEL, **settings):
    with Compiler(compiler.toolchain, None, Pipeline(**settings)) as own:
        return own.compile(text, "gfx942")


def bitcode(toolchain):
    program = toolchain.programs[0]
    if toolchain.driver == "llvmlite":
        return binding.parse_assembly(LIBRARY).as_bitcode()
    clang = ["-cc1", "-triple", "amdgcn-amd-amdhsa", "-x", "ir", "-emit-llvm-bc", "-disable-llvm-passes"]
    argv = [program, *(clang if toolchain.driver == "clang" else ["-f"]), "-", "-o", "-"]
    return subprocess.run(argv, input=LIBRARY.encode(), capture_output=True, check=True).stdout


def test_a_library_is_linked_and_only_what_is_used_stays(compiler, tmp_path):
    library = tmp_path / "library.bc"
    assert "is not a file" in compiled(compiler, link=(library,)).reason
    library.write_bytes(bitcode(compiler.toolchain))
    assembly = compiled(compiler, link=(library,), fp_contract="fast").text
    assert "v_sqrt_f32" in assembly and "s_swappc" not in assembly and "unused" not in assembly
    library.write_bytes(b"no bitcode")
    assert "not with its libraries" in compiled(compiler, link=(library,)).reason


def test_contraction_and_the_level_reach_llvm(compiler):
    assert "v_fma" not in compiler.compile(KERNEL, "gfx942").text
    assert "v_fma" in compiled(compiler, fp_contract="fast").text
    assert (
        "v_fma"
        not in compiled(
            compiler, KERNEL.replace("fmul", "fmul fast").replace("fadd", "fadd contract"), fp_contract="off"
        ).text
    )
    sizes = [
        machine.measure(each.text).values["instructions"]
        for each in (compiler.compile(KERNEL, "gfx942"), compiled(compiler, opt_level=0))
    ]
    assert sizes[0] < sizes[1]


def test_evidence_and_pins_get_the_same_code(compiler):
    quick, pinned = compiler.compile(KERNEL, "gfx1151"), compiler.translate(KERNEL, "gfx1151")
    assert machine.comparable(quick.text) == machine.comparable(pinned.text)


def test_an_unknown_arch_is_unknown_the_second_time_too(compiler):
    for text in (KERNEL, KERNEL.replace("1.0", "2.0")):
        assert isinstance(compiler.compile(text, "gfx9999"), Unavailable)


def test_a_flavor_overrides_the_projects_pipeline(tmp_path: Path):
    toml = 'flavors = ["a", "b"]\nopt_level = 2\nlink = ["ocml.bc"]\n'
    toml += '[flavor.b]\nfp_contract = "fast"\nlink = []\n'
    (tmp_path / "golden.toml").write_text(toml)
    pipelines = config.load(tmp_path).llvm.pipelines
    assert [str(pipelines[name]) for name in "ab"] == ["O2, linking ocml.bc", "O2, FP contraction fast"]
    (tmp_path / "golden.toml").write_text("opt_level = 4\n")
    with pytest.raises(GoldenError, match="0, 1, 2 or 3"):
        config.load(tmp_path)
