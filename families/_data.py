"""What the families' launches share. NumPy is imported late, so that a passing check never loads it."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Data: TypeAlias = "NDArray[Any]"

DTYPES = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}


def wave_size(arch: str) -> int:
    """Not from the library's table, so that a mistake there cannot excuse itself."""
    return 64 if arch.startswith("gfx9") else 32


def typed(values: Any, type_: str) -> Data:
    import ml_dtypes  # noqa: F401  It gives NumPy its bfloat16.
    import numpy as np

    return np.asarray(values).astype(DTYPES[type_])


def whole_numbers(shape: int | tuple[int, ...], type_: str, seed: int = 0) -> Data:
    """From -9 to 9, so that every type holds them, and f32 their sums, exactly."""
    import numpy as np

    return typed(np.random.default_rng(seed).integers(-9, 10, shape), type_)


def unwritten(expected: Data) -> Data:
    """An output array, filled with a value that shows where a kernel wrote nothing."""
    import numpy as np

    return np.full_like(expected, -77)
