"""LLVM's types, under the names that case ids use."""

from llvmlite import ir


class BFloatType(ir.Type):
    """llvmlite has no `bfloat`."""

    intrinsic_name = "bf16"

    def _to_string(self) -> str:
        return "bfloat"


VOID = ir.VoidType()
I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = ir.HalfType(), BFloatType(), ir.FloatType(), ir.DoubleType()
FLAT, GLOBAL, LDS, RESOURCE = (ir.PointerType(addrspace=space) for space in (0, 1, 3, 8))

SCALARS = {scalar.intrinsic_name: scalar for scalar in (I1, I8, I16, I32, I64, F16, BF16, F32, F64)}
_BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}


def size_of(scalar: ir.Type) -> int:
    return _BYTES[scalar.intrinsic_name]


def vector(scalar: ir.Type, width: int) -> ir.Type:
    return ir.VectorType(scalar, width) if width > 1 else scalar


def mangled(type_: ir.Type) -> str:
    """As in the name of an overloaded intrinsic: `f32`, `v8f16`."""
    if isinstance(type_, ir.VectorType):
        return f"v{type_.count}{type_.element.intrinsic_name}"
    return str(type_.intrinsic_name)
