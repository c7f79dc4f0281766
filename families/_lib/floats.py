"""Kernels store narrow floats and compute in f32. llvmlite leaves out a cast that changes nothing."""

from llvmlite import ir

from .builder import Kernel
from .types import F32


def widen(k: Kernel, value: ir.Value) -> ir.Value:
    return k.fpext(value, F32)


def maximum(k: Kernel, a: ir.Value, b: ir.Value) -> ir.Value:
    return k.intrinsic("maxnum.f32", F32, a, b, name="max")


def plus(k: Kernel, a: ir.Value, b: ir.Value) -> ir.Value:
    return k.fadd(a, b, "total")


def exp2(k: Kernel, value: ir.Value) -> ir.Value:
    return k.intrinsic("amdgcn.exp2.f32", F32, value, name="exp")
