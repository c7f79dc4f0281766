"""How numbers are held: every scalar is an array of unsigned bit patterns, one for each lane."""

from functools import cache, cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Width:
    """Integers of one width. Those wider than 64 bits are held as Python integers."""

    def __init__(self, bits: int) -> None:
        self.bits, self.ones, self.sign = bits, (1 << bits) - 1, 1 << (bits - 1)
        size = next((size for size in (1, 2, 4, 8) if bits <= 8 * size), None)
        self.dtype = np.dtype(f"u{size}" if size else object)
        self.is_native = bits in (8, 16, 32, 64)
        self._signed = np.dtype(f"i{size}" if size else object)

    def of(self, number: int) -> Array:
        """A value that is the same in every lane. NumPy broadcasts it."""
        return np.array([number & self.ones], self.dtype)

    def signed(self, bits: Array) -> Array:
        if self.is_native:
            return bits.view(self._signed)
        extended: Array = (bits ^ self.sign).astype(self._signed) - self.sign
        return extended

    def wrap(self, numbers: Array) -> Array:
        """The low bits of any integers or booleans."""
        if numbers.dtype != self.dtype:
            if numbers.dtype.kind == "O":
                numbers = numbers & self.ones
            elif numbers.dtype.kind == "b":
                return numbers.view(np.uint8).astype(self.dtype, copy=False)
            numbers = numbers.astype(self.dtype)
        return numbers if self.is_native else numbers & self.ones


width = cache(Width)


class FloatFormat:
    def __init__(self, name: str, dtype: Any) -> None:
        self.name, self.dtype = name, np.dtype(dtype)
        self.width = width(8 * self.dtype.itemsize)
        facts = ml_dtypes.finfo(dtype)
        self.epsilon, self.largest = float(facts.eps), float(facts.max)
        self.smallest_normal = float(facts.smallest_normal)

    def read(self, bits: Array) -> Array:
        """As f32 or f64, which hold every narrower format exactly."""
        return bits.view(self.dtype) if self.width.bits >= 32 else self._table.take(bits)

    def write(self, numbers: Array) -> Array:
        """Rounded to nearest even."""
        return numbers.astype(self.dtype, copy=False).view(self.width.dtype)

    def saturated(self, numbers: Array) -> Array:
        """With the largest number in place of those that would overflow. Infinities stay."""
        return np.where(np.isinf(numbers), numbers, np.clip(numbers, -self.largest, self.largest))

    def ulp(self, magnitudes: Array) -> Array:
        """The unit of the last place at each magnitude."""
        exponents = np.frexp(np.maximum(magnitudes.astype(np.float64), self.smallest_normal))[1]
        return np.ldexp(self.epsilon, exponents - 1)

    @cached_property
    def _table(self) -> Array:
        """Looking up is several times faster than NumPy's conversion."""
        every = np.arange(1 << self.width.bits).astype(self.width.dtype)
        with np.errstate(invalid="ignore"):
            return every.view(self.dtype).astype(np.float32)


FLOATS = {
    name: FloatFormat(name, dtype)
    for name, dtype in {
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f32": np.float32,
        "f64": np.float64,
        "e4m3": ml_dtypes.float8_e4m3fn,
        "e5m2": ml_dtypes.float8_e5m2,
        "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
        "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    }.items()
}
F16, BF16, F32, F64 = (FLOATS[name] for name in ("f16", "bf16", "f32", "f64"))


def element_width(name: str) -> Width:
    """The width of an element type, such as `bf16` or `i32`."""
    return FLOATS[name].width if name in FLOATS else width(int(name[1:]))
