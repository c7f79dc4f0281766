"""One pool of LDS per kernel, so that stages which do not overlap in time share their bytes."""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from harness import Refused

from .builder import Array, Kernel
from .types import I8, LDS, size_of

ALIGNMENT = 16


class Pool:
    def __init__(self, k: Kernel) -> None:
        self.k, self._used = k, 0

    def allocate(self, element: ir.Type, count: int) -> Array:
        start = -(-self._used // ALIGNMENT) * ALIGNMENT
        self._used = start + count * size_of(element)
        if self._used > self.k.arch.lds_bytes:
            raise Refused(f"needs {self._used:,} bytes of LDS, and the arch has {self.k.arch.lds_bytes:,}")
        pool = self.k.module.globals.get("pool") or self._declare()
        pool.value_type = ir.ArrayType(I8, max(self._used, pool.value_type.count))
        return Array(self.k, Array(self.k, pool, I8).address(start), element)

    @contextmanager
    def stage(self) -> Iterator[None]:
        """Frees what is allocated inside, once every thread has finished with it."""
        before = self._used
        yield
        self.k.synchronize()
        self._used = before

    def _declare(self) -> ir.GlobalVariable:
        pool = ir.GlobalVariable(self.k.module, ir.ArrayType(I8, 0), "pool", LDS.addrspace)
        pool.type, pool.linkage, pool.align = LDS, "internal", ALIGNMENT  # llvmlite would type the pointer.
        return pool
