"""An optimization barrier: the value comes out unchanged, but LLVM cannot know that."""

from llvmlite import ir

from .builder import Kernel
from .types import I1, I8, I32


def opaque(k: Kernel, value: ir.Value) -> ir.Value:
    """Makes `value` exist in a register, rounded to its type, before its next use."""
    if value.type in (I1, I8):  # No VGPR class holds these, and LLVM aborts if asked for one.
        return k.trunc(opaque(k, k.zext(value, I32)), value.type)
    signature = ir.FunctionType(value.type, [value.type])
    return k.asm(signature, "", "=v,0", [value], side_effect=False, name="opaque")
