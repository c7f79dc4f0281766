"""A kernel that leaves its work to a device function, under each floating-point mode.

The function takes flat pointers, as a language's runtime would. Only once it is inlined can LLVM see that
they are global, and it is inlined only if its modes are the kernel's.
"""

from llvmlite import ir

from harness import Case, Launch, family
from harness.invariants import mode_attributes_agree

from ._data import unwritten, whole_numbers
from ._lib.builder import Array, Kernel, add_attributes
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import F32, FLAT, I32, VOID


def define_relu(k: Kernel, linkage: str) -> ir.Function:
    """In IEEE mode `maxnum` costs an extra instruction to quiet its input, so teams turn the mode off."""
    body = k.device_function("relu", VOID, FLAT, FLAT, I32)
    source, out, at = body.function.args
    maxnum = k.module.declare_intrinsic("llvm.maxnum", [F32], ir.FunctionType(F32, [F32, F32]))
    Array(body, out, F32)[at] = body.call(maxnum, [Array(body, source, F32)[at], F32(0)])
    body.ret_void()
    body.function.linkage = linkage
    return body.function


def set_modes(module: ir.Module, ieee: str, dx10_clamp: str) -> None:
    for function in module.functions:
        if not function.is_declaration:
            add_attributes(function, f'"amdgpu-ieee"="{ieee}"', f'"amdgpu-dx10-clamp"="{dx10_clamp}"')


def launch(case: Case) -> Launch:
    source = whole_numbers(512, "f32")
    return Launch(grid=2, arguments=[source, unwritten(source)], expect={1: source.clip(min=0)})


@family(
    params={
        "ieee": ["true", "false"],
        "dx10_clamp": ["true", "false"],
        "linkage": ["internal", "linkonce_odr"],
    },
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    invariants=[mode_attributes_agree],
    launch=launch,
)
def mode_attributes(case: Case) -> ir.Module:
    k = Kernel(case, "mode_attributes", threads=256)
    pointers = [k.addrspacecast(array.base, FLAT) for array in (k.input("source", F32), k.output("out", F32))]
    k.call(define_relu(k, case.params["linkage"]), [*pointers, k.global_id()])
    set_modes(k.module, case.params["ieee"], case.params["dx10_clamp"])
    return k.finish()
