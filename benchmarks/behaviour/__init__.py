"""Real compilers' kernels with NumPy references, for measuring the emulator's verdicts and speed."""

from collections.abc import Iterator
from pathlib import Path

from behaviour import from_opencl, from_tinygrad, from_triton
from behaviour.second import opencl, tinygrad_operations, triton_launches
from behaviour.subjects import Subject


def first_set(folder: Path) -> Iterator[Subject]:
    yield from from_opencl.subjects(folder / "opencl", from_opencl.SOURCE, from_opencl.launches())
    yield from from_tinygrad.subjects(folder / "tinygrad", from_tinygrad.operations())
    yield from from_triton.subjects(folder / "triton", from_triton.MODULE, from_triton.kernels())


def second_set(folder: Path) -> Iterator[Subject]:
    yield from from_opencl.subjects(folder / "opencl", opencl.SOURCE, opencl.launches())
    yield from from_tinygrad.subjects(folder / "tinygrad", tinygrad_operations.operations())
    yield from from_triton.subjects(folder / "triton", triton_launches.MODULE, triton_launches.kernels())


SETS = {"first": first_set, "second": second_set}
