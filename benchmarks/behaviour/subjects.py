"""What each compiler contributes: two builds of one kernel, and a launch that checks each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.lanes.launch import Launch

ARCHS = ("gfx90a", "gfx1151", "gfx942", "gfx1201", "gfx950", "gfx1250")


@dataclass(frozen=True)
class Build:
    text: str
    launch: Launch


@dataclass(frozen=True)
class Subject:
    """Both builds are right, so the pair must raise no alarm."""

    group: str
    name: str
    arch: str
    old: Build
    new: Build

    def __str__(self) -> str:
        return f"{self.group}: {self.name} on {self.arch}"


def archs_for(index: int, count: int) -> list[str]:
    """Neighbouring kernels get different archs, so that all six are used."""
    return [ARCHS[(index * count + step) % len(ARCHS)] for step in range(count)]


def kept(file: Path, make: Callable[[], str]) -> str:
    """Compiling takes longer than judging, so what was compiled once is read back."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(make())
    return file.read_text()


class Numbers:
    """Seeded arrays."""

    def __init__(self) -> None:
        self._generator = np.random.default_rng(0)

    def normal(self, *shape: int, dtype: Any = "f4") -> Any:
        return self._generator.standard_normal(shape).astype(dtype)

    def whole(self, low: int, high: int, *shape: int, dtype: Any = "i4") -> Any:
        return self._generator.integers(low, high, shape).astype(dtype)


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
