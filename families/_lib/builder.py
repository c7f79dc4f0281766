"""llvmlite's builder, with what every kernel needs: arguments, arrays, loops and intrinsics."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from llvmlite import ir

from harness import Case, Refused

from .targets import ARCHS, LLVM_VERSIONS, TRIPLE, data_layout
from .types import GLOBAL, I32, VOID, size_of, vector

Index: TypeAlias = ir.Value | int


def i32(index: Index) -> ir.Value:
    return I32(index) if isinstance(index, int) else index


def add_attributes(holder: ir.Function | ir.Argument, *attributes: str) -> None:
    # `add` takes only those on llvmlite's own list, which has no string attribute and no `nocapture`.
    holder.attributes.update(attributes)


@dataclass(frozen=True)
class Array:
    """Elements in memory. `array[i]` emits a load, and `array[i] = value` a store."""

    builder: ir.IRBuilder
    base: ir.Value
    element: ir.Type

    def address(self, index: Index) -> ir.Value:
        return self.builder.gep(self.base, [i32(index)], inbounds=True, source_etype=self.element)

    def load(self, index: Index, width: int = 1) -> ir.Value:
        """`index` must be a multiple of `width`."""
        alignment = min(16, width * size_of(self.element))
        return self.builder.load(self.address(index), typ=vector(self.element, width), align=alignment)

    def __getitem__(self, index: Index) -> ir.Value:
        return self.load(index)

    def __setitem__(self, index: Index, value: ir.Value) -> None:
        self.builder.store(value, self.address(index), align=size_of(self.element))


@dataclass
class Loop:
    index: ir.Value
    carried: Sequence[ir.Value]  # The body assigns the next values. After the loop these are the last.


class Kernel(ir.IRBuilder):
    """A module with one kernel. Its arguments come in the order in which they are asked for."""

    def __init__(self, case: Case, name: str, threads: int) -> None:
        self.cpu, self.arch, self.llvm = case.arch, ARCHS[case.arch], LLVM_VERSIONS[case.flavor]
        if threads % self.arch.wave:
            raise Refused("a block must fill whole waves")
        self.threads = threads

        module = ir.Module(name)
        module.triple, module.data_layout = TRIPLE, data_layout(self.llvm)
        kernel = self._define(module, name, ir.FunctionType(VOID, []))
        kernel.calling_convention = "amdgpu_kernel"
        add_attributes(kernel, f'"amdgpu-flat-work-group-size"="{threads},{threads}"')
        super().__init__(kernel.append_basic_block("entry"))

    def finish(self) -> ir.Module:
        self.ret_void()
        return self.module

    def device_function(self, name: str, returns: ir.Type, *takes: ir.Type) -> ir.IRBuilder:
        function = self._define(self.module, name, ir.FunctionType(returns, takes))
        return ir.IRBuilder(function.append_basic_block("entry"))

    def _define(self, module: ir.Module, name: str, signature: ir.FunctionType) -> ir.Function:
        function = ir.Function(module, signature, name)
        add_attributes(function, "nounwind", f'"target-cpu"="{self.cpu}"')
        return function

    # Arguments

    def scalar(self, name: str, type_: ir.Type = I32) -> ir.Argument:
        argument = ir.Argument(self.function, type_, name)
        self.function.args += (argument,)
        self.function.ftype.args += (type_,)
        return argument

    def array(self, name: str, element: ir.Type, access: str) -> Array:
        pointer = self.scalar(name, GLOBAL)
        add_attributes(pointer, "noalias", access, "captures(none)" if self.llvm >= 22 else "nocapture")
        return Array(self, pointer, element)

    def input(self, name: str, element: ir.Type) -> Array:
        return self.array(name, element, "readonly")

    def output(self, name: str, element: ir.Type) -> Array:
        return self.array(name, element, "writeonly")

    # Where this thread is. Grids and blocks have one dimension.

    def thread_id(self) -> ir.Value:
        return self.intrinsic("amdgcn.workitem.id.x", I32, name="thread")

    def block_id(self) -> ir.Value:
        return self.intrinsic("amdgcn.workgroup.id.x", I32, name="block")

    def global_id(self) -> ir.Value:
        return self.offset(self.block_id(), self.threads, self.thread_id(), "id")

    # Instructions

    def intrinsic(self, intrinsic: str, returns: ir.Type, *operands: ir.Value, name: str = "") -> ir.Value:
        callee = self.module.globals.get(f"llvm.{intrinsic}") or ir.Function(
            self.module, ir.FunctionType(returns, [each.type for each in operands]), f"llvm.{intrinsic}"
        )
        return self.call(callee, operands, name)

    def offset(self, row: Index, pitch: Index, column: Index, name: str = "") -> ir.Value:
        return self.add(self.mul(i32(row), i32(pitch)), i32(column), name)

    def split(self, index: ir.Value, pitch: int) -> tuple[ir.Value, ir.Value]:
        """The row and column of an offset."""
        return self.udiv(index, I32(pitch)), self.urem(index, I32(pitch))

    def below(self, index: Index, limit: Index) -> ir.Value:
        """Unsigned, so a negative index is out of range too."""
        return self.icmp_unsigned("<", i32(index), i32(limit))

    def synchronize(self) -> None:
        """Waits for the whole block, and makes its stores visible."""
        self.fence("release", "workgroup")
        self.intrinsic("amdgcn.s.barrier", VOID)
        self.fence("acquire", "workgroup")

    @contextmanager
    def loop(self, start: Index, stop: Index, step: int, carried: Sequence[ir.Value] = ()) -> Iterator[Loop]:
        before = self.block
        head, body = self.append_basic_block("loop"), self.append_basic_block("body")
        self.branch(head)
        self.position_at_end(head)
        index, *values = phis = [self.phi(I32, "i"), *(self.phi(each.type, "carried") for each in carried)]
        more = self.below(index, stop)

        self.position_at_end(body)
        yield (loop := Loop(index, values))
        following = [self.add(index, I32(step), "next"), *loop.carried]
        for phi, first, then in zip(phis, [i32(start), *carried], following, strict=True):
            phi.add_incoming(first, before)
            phi.add_incoming(then, self.block)
        self.branch(head)

        done = self.append_basic_block("done")
        with self.goto_block(head):
            self.cbranch(more, body, done)
        self.position_at_end(done)
        loop.carried = values
