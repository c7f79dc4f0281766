"""Reading through a buffer resource, where the hardware checks bounds and gives 0 past the end."""

from llvmlite import ir

from harness import Refused

from .builder import Array, Index, Kernel, i32
from .types import I16, I32, I64, RESOURCE, mangled, size_of, vector

# The descriptor's last word, for raw access.
_FLAGS = {"cdna2": 0x20000, "cdna3": 0x20000, "cdna4": 0x20000, "rdna3": 0x31004000, "rdna4": 0x31004000}


class Buffer:
    def __init__(self, k: Kernel, array: Array, count: ir.Value) -> None:
        if k.arch.isa not in _FLAGS:
            raise Refused("the library has no buffer descriptor for this arch")
        self.k, self.element = k, array.element
        size = self._bytes(count)
        overload, size = ("p8.p1", k.zext(size, I64)) if k.llvm >= 22 else ("p1", size)
        operands = array.base, I16(0), size, I32(_FLAGS[k.arch.isa])
        self.resource = k.intrinsic(f"amdgcn.make.buffer.rsrc.{overload}", RESOURCE, *operands, name="buffer")

    def load(self, index: Index, width: int = 1) -> ir.Value:
        k, type_ = self.k, vector(self.element, width)
        if width * size_of(self.element) > 16:  # More than one instruction loads.
            half = width // 2
            low, high = self.load(index, half), self.load(k.add(i32(index), I32(half)), half)
            return k.shuffle_vector(low, high, vector(I32, width)(list(range(width))))
        operands = self.resource, self._bytes(index), I32(0), I32(0)
        return k.intrinsic(f"amdgcn.raw.ptr.buffer.load.{mangled(type_)}", type_, *operands)

    def _bytes(self, elements: Index) -> ir.Value:
        return self.k.mul(i32(elements), I32(size_of(self.element)))
