"""A launch that a family declares. Importing it needs only the standard library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Launch:
    """One run of a kernel, and optionally the results that it must give."""

    grid: int | Sequence[int] = 1
    """Workgroups along x, y and z."""
    block: int | Sequence[int] | None = None
    """Work-items in a workgroup along x, y and z. By default, what the kernel's attributes say."""
    arguments: Sequence[Any] = ()
    """An array for each pointer and a number for each scalar. Parameters past the last are zero."""
    expect: Mapping[int, Any] = field(default_factory=dict)
    """What each array must hold afterwards, by its position in `arguments`."""
    kernel: str | None = None
    """The kernel's name, if the output has several."""
    tolerance: float | None = None
    """The relative error allowed in floating-point results. By default, what suits their type."""
    output: str | None = None
    """The output that it is for, if the family has several of IR. By default, each of them."""
