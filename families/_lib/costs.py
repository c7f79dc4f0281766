"""A model of a GEMM's latency in cycles, for choosing its tile without running it."""

from dataclasses import dataclass
from typing import NamedTuple

LAUNCH = 9_900
REDUCTION_LAUNCH = 3_520
CACHE_LINE = 128


@dataclass(frozen=True)
class Machine:
    units: int  # Compute units.
    gigahertz: float
    terabytes_per_second: float  # Of DRAM.
    f16_macs: int  # Multiply-adds per unit and cycle.

    @property
    def bytes_per_cycle(self) -> float:
        return 1000 * self.terabytes_per_second / self.gigahertz


# Round figures for an example. They are no data sheet, and nothing here was fitted to a GPU.
MACHINES = {
    "gfx90a": Machine(110, 1.7, 1.2, f16_macs=512),
    "gfx942": Machine(228, 1.7, 4.0, f16_macs=1024),
    "gfx950": Machine(304, 2.1, 6.0, f16_macs=2048),
    "gfx1201": Machine(60, 2.5, 0.464, f16_macs=512),
}


class Problem(NamedTuple):
    m: int
    n: int
    k: int
    element_bytes: int
    transposes: str  # As in BLAS, whose matrices are column-major: in "TN" both run along K.


class Tile(NamedTuple):
    m: int
    n: int
    k: int
    splits: int  # K is shared among this many blocks, whose results a second kernel adds up.


def latency(machine: Machine, problem: Problem, tile: Tile) -> float:
    blocks = _ceil(problem.m, tile.m) * _ceil(problem.n, tile.n) * tile.splits
    compute = tile.m * tile.n * tile.k / (machine.f16_macs * (2 / problem.element_bytes) ** 2)
    memory = _bytes_per_step(problem, tile) * min(blocks, machine.units) / machine.bytes_per_cycle
    one_tile = max(compute, memory) * _ceil(problem.k, tile.k * tile.splits)
    return one_tile * _ceil(blocks, machine.units) + LAUNCH + _reduction(machine, problem, tile)


def _bytes_per_step(problem: Problem, tile: Tile) -> int:
    """Each contiguous run costs whole cache lines."""
    a_runs, a_length = (tile.m, tile.k) if problem.transposes[0] == "T" else (tile.k, tile.m)
    b_runs, b_length = (tile.k, tile.n) if problem.transposes[1] == "T" else (tile.n, tile.k)
    per_line = CACHE_LINE // problem.element_bytes
    return CACHE_LINE * (a_runs * _ceil(a_length, per_line) + b_runs * _ceil(b_length, per_line))


def _reduction(machine: Machine, problem: Problem, tile: Tile) -> float:
    if tile.splits == 1:
        return 0
    traffic = 2 * 4 * problem.m * problem.n * tile.splits  # The f32 partial sums, written and read.
    return REDUCTION_LAUNCH + traffic / machine.bytes_per_cycle


def _ceil(a: int, b: int) -> int:
    return -(-a // b)
