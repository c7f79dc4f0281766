"""Each kernel's LLVM IR and assembly. Naming the target means that no GPU is needed."""

import kernels
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from harness import Case, family

OUTPUTS = {"ir": "llvm", "asm": "amdgcn"}
ROW = {"source": "*fp32", "target": "*fp32", "count": "i32"}


def lower(kernel: triton.JITFunction, signature: dict[str, str], case: Case) -> dict[str, str]:
    source = ASTSource(kernel, signature | {"BLOCK": "constexpr"}, {"BLOCK": case.params["block"]})
    wave = 64 if case.arch.startswith("gfx9") else 32
    compiled = triton.compile(source, target=GPUTarget("hip", case.arch, wave))
    return {"ir": compiled.asm["llir"], "asm": compiled.asm["amdgcn"]}


@family(params={"block": [256]}, outputs=OUTPUTS)
def leaky_relu(case: Case) -> dict[str, str]:
    return lower(kernels.leaky_relu, ROW, case)


@family(params={"block": [256]}, outputs=OUTPUTS)
def rms_norm(case: Case) -> dict[str, str]:
    return lower(kernels.rms_norm, ROW, case)


@family(params={"block": [32]}, outputs=OUTPUTS)
def tile_product(case: Case) -> dict[str, str]:
    return lower(kernels.tile_product, {"a": "*fp16", "b": "*fp16", "c": "*fp32"}, case)
