"""A product that must be rounded before it is used, in every scalar type."""

from llvmlite import ir

from harness import Case, Launch, family

from ._data import typed, unwritten, whole_numbers
from ._lib.barrier import opaque
from ._lib.builder import Kernel
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import F32, SCALARS


def multiply_add(k: Kernel, type_: ir.Type) -> None:
    """Without the barrier this is one `v_fma` or `v_mad`."""
    a, b, c = (k.input(name, type_) for name in "abc")
    out, at = k.output("out", type_), k.global_id()
    if isinstance(type_, ir.IntType):
        out[at] = k.add(opaque(k, k.mul(a[at], b[at], "product")), c[at], "sum")
    else:
        product = k.fmul(a[at], b[at], "product", flags=["contract"])
        out[at] = k.fadd(opaque(k, product), c[at], "sum", flags=["contract"])


def multiply_narrow(k: Kernel, type_: ir.Type) -> None:
    """Without the barrier, f16 gets `v_fma_mixlo_f16`, which rounds once. It needs no fast-math flag."""
    a, b = (k.input(name, F32) for name in "ab")
    out, at = k.output("out", type_), k.global_id()
    out[at] = k.fptrunc(opaque(k, k.fmul(a[at], b[at], "product")), type_, "narrow")


USES = {"add": multiply_add, "narrow": multiply_narrow}


def launch(case: Case) -> Launch:
    """The default tolerance lets a fused product pass, so losing the barrier is rounding, for a reviewer."""
    type_ = case.params["type"]
    a, b, c = (whole_numbers(256, "i64", seed) for seed in range(3))
    if type_ == "i1":
        inputs, expected = [typed(x % 2, type_) for x in (a, b, c)], typed((a * b + c) % 2, type_)
    elif case.params["then"] == "narrow":
        inputs = [typed(2 + x / 7, "f32") for x in (a, b)]
        expected = typed(inputs[0] * inputs[1], type_)
    else:
        inputs = [typed(x if type_.startswith("i") else 2 + x / 7, type_) for x in (a, b, c)]
        expected = inputs[0] * inputs[1] + inputs[2]
    return Launch(arguments=[*inputs, unwritten(expected)], expect={len(inputs): expected})


@family(
    params=[
        *({"then": "add", "type": name} for name in SCALARS),
        *({"then": "narrow", "type": name} for name in ("f16", "bf16")),
    ],
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    launch=launch,
)
def optimization_barrier(case: Case) -> ir.Module:
    k = Kernel(case, "optimization_barrier", threads=256)
    USES[case.params["then"]](k, SCALARS[case.params["type"]])
    return k.finish()
