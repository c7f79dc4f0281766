"""One program run on several trials at once, within budgets, and all that the run found."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from harness.lanes.errors import OverBudget
from harness.lanes.ir.formats import Array
from harness.lanes.ir.modules import Statement
from harness.lanes.ir.types import round_up
from harness.lanes.machine.exercised import Coverage
from harness.lanes.machine.layout import Geometry, Layout
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.program import Program, Segment
from harness.lanes.machine.regions import GlobalRegion, SharedRegion, VariableRegion
from harness.lanes.machine.values import FIRST_PROMISE, UNDEFINED, UNWRITTEN, Value
from harness.lanes.verdicts import Hazard, HazardKind

MOST_LANES = 1 << 14
"""In one batch. More would fall out of the processor's cache."""
MOST_BYTES = 1 << 25
"""Of emulated memory. What the emulator knows about each byte takes up to 26 more."""
_MOST_REGISTER_BYTES = 1 << 28

Argument = Callable[[Layout], Array]
Reason = tuple[HazardKind, str, Statement | None]


class Execution:
    def __init__(self, program: Program, wave: int, geometries: Sequence[Geometry], budget: float) -> None:
        self.program, self.wave, self.geometries, self.budget = program, wave, geometries, budget
        self.patience = budget
        """Past this, trials that loop on after most others have left their loop are stopped."""
        self.padded_to = wave
        """The lanes of a wave in a batch. Fewer than `wave` will do for one small wave that cannot tell."""
        self.stops_at_hazard = False
        self.ignores_races = False
        self.left_out: list[int] = []
        """Trials that keep their numbers, but do not run."""
        self.aliases: dict[int, int] = {}
        """For a pointer that is given the same buffer as an earlier one, that buffer's address."""
        self.is_shaken = False
        """Whether to round at random and order atomics backwards, to see how much that moves results."""

        self.spent = self.next_review = 0.0
        self.batches = 0
        self.hazards: list[dict[HazardKind, Hazard]] = [{} for _ in geometries]
        self.unfinished: dict[int, tuple[Statement, str]] = {}
        """The trials that were stopped for their cost, with where they were and who was there."""
        self.overlapping: set[int] = set()
        """The trials in which two workgroups wrote one place."""
        self.first_faulty: dict[int, int] = {}
        """By trial, the first workgroup with the first hazard that one instruction had by itself."""
        self.doomed: list[int] = []
        self.coverage = Coverage(len(geometries))
        self.reasons: dict[int, Reason] = {
            UNDEFINED: ("uninitialized", "an undefined value", None),
            UNWRITTEN: ("uninitialized", "a read of memory that nothing wrote", None),
            FIRST_PROMISE - 1: ("uninitialized", "a read of memory that nothing wrote", None),
            255: ("promise", "poison from a broken promise", None),
        }
        self.elements = [""]
        """The types that have been written to memory."""
        self._numbers: dict[Reason, int] = {}
        self._allocated = 0
        self.regions: dict[int, GlobalRegion] = {}
        """Global memory, by address."""
        for address, each in program.allocations.items():
            if each.scope == "grid":
                initial = np.frombuffer(each.initial, np.uint8)
                self.regions[address] = VariableRegion(self, each.name, initial, each.is_constant)

    def run(self, arguments: Sequence[Argument]) -> None:
        groups = sum(prod(each.grid) for each in self.geometries)
        width = round_up(max(prod(each.block) for each in self.geometries), self.padded_to)
        most_lanes = min(MOST_LANES, _MOST_REGISTER_BYTES // (8 * self.program.most_live + 8))
        if width > most_lanes:
            raise OverBudget(f"a workgroup would hold {self.program.most_live:,} values in each lane")
        if groups * width > 1000 * self.budget:
            raise OverBudget(f"the launch has {groups * width:,} lanes")
        self.next_review = min(self.patience, self.budget)
        with np.errstate(all="ignore"):
            for first in range(0, groups, most_lanes // width):
                layout = Layout(
                    self.geometries, self.padded_to, first, min(most_lanes // width, groups - first)
                )
                if self.left_out:
                    layout.exists &= ~np.isin(layout.trial, self.left_out)
                self.batches += 1
                self.spend(200 + layout.size // 16)
                self._run_batch(layout, arguments, is_last=first + layout.groups == groups)
                if len(self.unfinished) == len(self.geometries):
                    break

    def _run_batch(self, layout: Layout, arguments: Sequence[Argument], is_last: bool) -> None:
        m = Machine(self, layout)
        for register, argument in zip(self.program.parameters, arguments, strict=True):
            m.registers[register] = Value(argument(layout))
        m.run()
        for address, region in m.memory.regions.items():
            is_global = address in self.regions
            if isinstance(region, SharedRegion) and (is_last or not is_global):
                region.ledger.finish(m)
            if not is_global:
                self._allocated -= region.allocated
        self.coverage.close(layout)
        m.registers.clear()  # The machine is in a cycle of references, so this frees the arrays sooner.
        m.memory.regions.clear()

    def spend(self, cost: float) -> None:
        """Charges for work that a step's fixed cost does not cover."""
        self.spent += cost
        if self.spent > 2 * self.budget:
            raise self.too_long()

    @property
    def function(self) -> str:
        return self.program.order[0].last.function

    def too_long(self) -> OverBudget:
        return OverBudget(f"@{self.function} runs for too long")

    def allocate(self, size: int) -> None:
        self._allocated += size
        self.spent += size / 1000
        if self._allocated > MOST_BYTES:
            raise OverBudget(f"the launch needs more than {MOST_BYTES >> 20} MiB of memory")

    def should_stop(self, m: Machine, segment: Segment) -> bool:
        """Whether to give up on the trials that are about to run, so that the others can end."""
        trials = np.unique(m.layout.trial[m.mask]).tolist()
        is_looping = len(segment.loop) < len(self.program.order)
        is_straggling = is_looping and 2 * len(trials) <= len(self.geometries)
        if self.spent <= self.budget * (1.5 if self.unfinished else 1) and not (
            is_straggling and self.spent > self.patience
        ):
            self.next_review = self.spent + self.budget / 1000
            return False
        for trial in trials:
            lane = m.lanes[m.layout.trial[m.lanes] == trial][0]
            self.unfinished[trial] = segment.last, m.layout.describe(lane)
        self.patience += self.spent / 2
        return True

    def record(self, trial: int, kind: HazardKind, what: str, statement: Statement, who: str) -> None:
        """Keeps the first hazard of each kind in each trial."""
        if kind == "race" and self.ignores_races:
            return
        if kind not in self.hazards[trial] and trial not in self.unfinished:
            self.hazards[trial][kind] = Hazard(kind, what, statement.function, str(statement), who)
            if self.stops_at_hazard:
                self.doomed.append(trial)

    def reason(self, kind: HazardKind, what: str, statement: Statement) -> int:
        """The number that stands for this in a flaw. When numbers run out, the last one is shared."""
        key = kind, what, statement
        if key not in self._numbers:
            numbers = range(FIRST_PROMISE, 256) if kind == "promise" else range(1, FIRST_PROMISE)
            self._numbers[key] = next((each for each in numbers if each not in self.reasons), numbers[-1])
            self.reasons.setdefault(self._numbers[key], key)
        return self._numbers[key]

    def element_code(self, name: str) -> int:
        if name not in self.elements:
            self.elements.append(name)
        return self.elements.index(name)
