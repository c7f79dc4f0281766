"""The f16 matrix instructions, MFMA on CDNA and WMMA elsewhere, and which lane holds which element.

Lane l works on row `l % size` of A and on column `l % size` of B and of the result. The lanes with one
`l // size` are a group, and the groups share out the depth of the operands and the rows of the result.
"""

from dataclasses import dataclass

from llvmlite import ir

from harness import Refused

from .builder import Kernel
from .types import I1, I16, I32


@dataclass(frozen=True)
class Instruction:
    name: str
    size: int  # The result is size × size.
    depth: int
    width: int  # Elements of each operand in one lane.
    run: int  # A group holds this many rows of the result, and then the next group does.

    def first_depth(self, k: Kernel, group: ir.Value) -> ir.Value:
        # On RDNA3 a lane holds the whole depth, so both groups start at 0.
        return k.urem(k.mul(group, I32(self.width)), I32(self.depth), "depth")

    def result_row(self, k: Kernel, group: ir.Value, element: int) -> ir.Value:
        turn, within = divmod(element, self.run)
        return k.offset(group, self.run, turn * self.run * (k.arch.wave // self.size) + within, "row")

    def multiply_add(self, k: Kernel, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        if self.name.startswith("mfma"):
            operands = [a, b, c, I32(0), I32(0), I32(0)]  # No broadcast, and no lane swizzle.
        elif k.arch.isa == "gfx125":
            # No modifier and no reuse. LLVM 23 dropped the flags that negate A and B.
            factors = [a, b] if k.llvm >= 23 else [I1(0), a, I1(0), b]
            operands = [*factors, I16(0), c, I1(0), I1(0)]
        else:
            operands = [a, b, c]
        return k.intrinsic(f"amdgcn.{self.name}", c.type, *operands, name="acc")


_MFMA = (
    Instruction("mfma.f32.16x16x16f16", size=16, depth=16, width=4, run=4),
    Instruction("mfma.f32.32x32x8f16", size=32, depth=8, width=4, run=4),
)
INSTRUCTIONS = {
    "cdna2": _MFMA,
    "cdna3": _MFMA,
    "cdna4": (
        *_MFMA,
        Instruction("mfma.f32.16x16x32.f16", size=16, depth=32, width=8, run=4),
        Instruction("mfma.f32.32x32x16.f16", size=32, depth=16, width=8, run=4),
    ),
    "rdna3": (Instruction("wmma.f32.16x16x16.f16.v8f32.v16f16", size=16, depth=16, width=16, run=1),),
    "rdna4": (Instruction("wmma.f32.16x16x16.f16.v8f32.v8f16", size=16, depth=16, width=8, run=8),),
    "gfx125": (Instruction("wmma.f32.16x16x32.f16.v8f32.v16f16", size=16, depth=32, width=16, run=8),),
}


def largest_instruction(k: Kernel, rows: int, columns: int, depth: int) -> Instruction:
    fitting = [
        each
        for each in INSTRUCTIONS[k.arch.isa]
        if rows % each.size == columns % each.size == depth % each.depth == 0
    ]
    if not fitting:
        raise Refused("no matrix instruction divides the tile")
    return max(fitting, key=lambda each: (each.size, each.depth))
