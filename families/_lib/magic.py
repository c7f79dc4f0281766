"""Division by a multiply and a shift. The GPU has no integer divide, and LLVM expands `udiv` at length."""

from dataclasses import dataclass

from llvmlite import ir

from .builder import Kernel
from .types import I32, I64

LIMIT = 1 << 30  # Dividends and divisors are below this, so the sum in `divmod` stays below 2^31.


def magic_numbers(divisor: int) -> tuple[int, int, int]:
    """What the host passes for a `Divisor`: the divisor, its multiplier and its shift."""
    shift = (divisor - 1).bit_length()
    return divisor, (1 << 32) * ((1 << shift) - divisor) // divisor + 1, shift


@dataclass(frozen=True)
class Divisor:
    k: Kernel
    value: ir.Value
    multiplier: ir.Value
    shift: ir.Value

    @classmethod
    def argument(cls, k: Kernel, name: str) -> "Divisor":
        return cls(k, k.scalar(name), k.scalar(f"{name}.multiplier"), k.scalar(f"{name}.shift"))

    def divmod(self, n: ir.Value) -> tuple[ir.Value, ir.Value]:
        k = self.k
        product = k.mul(k.zext(n, I64), k.zext(self.multiplier, I64), "product")
        high = k.trunc(k.lshr(product, I64(32)), I32, "high")
        total = k.add(high, n, "sum", flags=["nsw"])
        quotient = k.lshr(total, self.shift, "quotient")
        return quotient, k.sub(n, k.mul(quotient, self.value), "remainder")
