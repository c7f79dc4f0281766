"""Real compilers' kernels with NumPy references, for measuring the emulator's verdicts and speed."""

from collections.abc import Iterator
from pathlib import Path

from behaviour import from_opencl, from_tinygrad, from_triton
from behaviour.subjects import Subject


def every_subject(folder: Path) -> Iterator[Subject]:
    yield from from_opencl.subjects(folder / "opencl")
    yield from from_tinygrad.subjects(folder / "tinygrad")
    yield from from_triton.subjects(folder / "triton")
