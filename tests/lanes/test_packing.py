import ctypes
from array import array

import ml_dtypes
import numpy as np
import pytest

from harness import Launch
from harness.lanes.packing import packed, unpacked

ARRAYS = [
    np.arange(6, dtype="f2").reshape(2, 3).T,
    np.array([1, np.nan], ">f8"),
    np.array([True, False]),
    np.ones(3, ml_dtypes.bfloat16),
    np.ones(3, ml_dtypes.float8_e5m2),
    np.array([(1, 2.5)], [("a", "i4"), ("b", "f4")]),
    np.float32(0.1),
    np.zeros(0, "i4"),
    array("h", [1, -2]),
    (ctypes.c_float * 2)(1, 2),
]


@pytest.mark.parametrize("value", ARRAYS)
def test_an_array_keeps_its_type_shape_and_bytes(value):
    (launch,) = unpacked(packed([Launch(arguments=[value], expect={0: value})]))
    given = np.asarray(value)
    for got in (launch.arguments[0], launch.expect[0]):
        assert (got.dtype, got.shape, got.tobytes()) == (given.dtype, given.shape, given.tobytes())


def test_an_array_that_is_passed_twice_stays_one_buffer():
    x = np.zeros(2, "f4")
    (launch,) = unpacked(packed([Launch((np.int64(2), 3), arguments=[x, x.copy(), x, 1 << 63, (1, 0.5)])]))
    first, second, third, *scalars = launch.arguments
    assert first is third and first is not second
    assert (launch.grid, scalars) == ([2, 3], [1 << 63, [1, 0.5]])
