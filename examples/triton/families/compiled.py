"""Each kernel at every stage, from MLIR to assembly. Naming the target means that no GPU is needed."""

import kernels
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from harness import Case, family

STAGES = {"ttir": "mlir", "ttgir": "mlir", "llir": "llvm", "amdgcn": "amdgcn", "ptx": "ptx"}
VENDORS = {"amdgcn": ["gfx*"], "ptx": ["sm_*"]}
ROW = {"source": "*fp32", "target": "*fp32", "count": "i32"}


def target(arch: str) -> GPUTarget:
    if arch.startswith("sm_"):
        return GPUTarget("cuda", int(arch.removeprefix("sm_")), 32)
    return GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)


def lower(kernel: triton.JITFunction, signature: dict[str, str], case: Case) -> dict[str, str]:
    source = ASTSource(kernel, signature | {"BLOCK": "constexpr"}, {"BLOCK": case.params["block"]})
    stages = triton.compile(source, target=target(case.arch)).asm
    return {stage: stages[stage] for stage in STAGES if stage in stages}


@family(params={"block": [256]}, outputs=STAGES, output_archs=VENDORS)
def leaky_relu(case: Case) -> dict[str, str]:
    return lower(kernels.leaky_relu, ROW, case)


@family(params={"block": [256]}, outputs=STAGES, output_archs=VENDORS)
def rms_norm(case: Case) -> dict[str, str]:
    return lower(kernels.rms_norm, ROW, case)


@family(params={"block": [32]}, outputs=STAGES, output_archs=VENDORS)
def tile_product(case: Case) -> dict[str, str]:
    return lower(kernels.tile_product, {"a": "*fp16", "b": "*fp16", "c": "*fp32"}, case)
