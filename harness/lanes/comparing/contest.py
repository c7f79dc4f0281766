"""Runs the two sides of one kernel on the same trials, and weighs what they wrote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.lanes import results, running
from harness.lanes.comparing.mismatches import Mismatch, mismatches
from harness.lanes.errors import OverBudget
from harness.lanes.ir.places import Place
from harness.lanes.machine.execution import Argument, Execution
from harness.lanes.machine.values import UNDEFINED
from harness.lanes.results import Snapshot
from harness.lanes.verdicts import Hazard

TOTAL_BUDGET = 30_000_000
"""For all the runs of one judgement, in the units of `Step.cost`."""
_PATIENCE = 150_000
_ENDLESS_FACTOR = 20
_SHAKES = 4

Prepare = Callable[[Sequence[int]], tuple[Execution, list[Argument]]]
"""Sets one side up for the trials with these indices."""


@dataclass
class TrialRecord:
    """What the trials of one judgement have shown so far."""

    trials: int = 0
    ulps: float | None = None
    """None while every result has been the same."""
    ran: set[Place] = field(default_factory=set)
    spent: float = 0
    notes: list[str] = field(default_factory=list)

    def execute(self, execution: Execution, arguments: list[Argument]) -> Execution:
        if self.spent > TOTAL_BUDGET:
            raise OverBudget("the kernels take too long in all")
        try:
            execution.run(arguments)
        finally:
            self.spent += execution.spent
        return execution

    def probe(self, execution: Execution, arguments: list[Argument], is_patient: bool = False) -> Execution:
        """Runs a side on trials that may not suit it, so that those cost little."""
        execution.stops_at_hazard = True
        if not is_patient:
            execution.patience = _PATIENCE
        return self.execute(execution, arguments)


def sound_trials(execution: Execution) -> list[int]:
    return [
        at for at, hazards in enumerate(execution.hazards) if not hazards and at not in execution.unfinished
    ]


def _is_waivable(hazard: Hazard) -> bool:
    return hazard.what.startswith(("a broken `nnan`", "a broken `ninf`"))


class Contest:
    """One round. Trials keep the indices that they have on the old side."""

    def __init__(
        self,
        tally: TrialRecord,
        old: Execution,
        prepare_old: Prepare,
        prepare_new: Prepare,
        special: set[int],
    ) -> None:
        self.tally, self.old, self._prepare_old = tally, old, prepare_old
        self.usable, self.special = sound_trials(old), special
        self.new, arguments = prepare_new(range(len(old.geometries)))
        self.new.left_out = [at for at in range(len(old.geometries)) if at not in self.usable]
        self.new.budget = self.new.patience = max(
            self.new.budget / 2, min(4 * old.spent, 2 * self.new.budget)
        )
        tally.execute(self.new, arguments)

        self.hazards = {trial: list(self.new.hazards[trial].values()) for trial in self.usable}
        self.mismatches: list[Mismatch] = []
        self.writing: set[int] = set()
        """The trials that left a result which can be trusted."""
        self.has_numbers: dict[str, bool] = {}
        """By the name of each buffer that was written, whether that was ever with anything but NaN."""
        for key, before, after in results.paired(old, self.new):
            if before.trial in self.hazards and before.trial not in self.new.unfinished:
                self._compare(key, before, after)
        self.undecided: list[int] = []
        """The trials that the new side did not finish, though it may only be slow."""
        for trial in self.new.unfinished:
            hazard = running.endless(self.new, trial)
            if hazard and self.new.spent >= _ENDLESS_FACTOR * old.spent:
                self.hazards[trial].append(hazard)
            else:
                self.undecided.append(trial)
        self._waive_fast_math()

    def _compare(self, key: int | str, old: Snapshot, new: Snapshot) -> None:
        if not self.has_numbers.get(old.region.name) and old.trial not in self.special:
            self.has_numbers[old.region.name] = old.has_numbers or new.has_numbers
        is_equal = np.array_equal(old.data, new.data)
        if not (old.flaws.any() or new.flaws.any()):
            self.writing.add(old.trial)
            if is_equal:
                return
        else:
            # The new side may do anything where the old one stored poison, but that is no sign of sameness.
            self.hazards[old.trial] += new.hazards(among=old.flaws == 0)
            if ((old.flaws > UNDEFINED) & (old.data != new.data)).any() and old.trial in self.usable:
                self.usable.remove(old.trial)
            if ((old.flaws == 0) & (old.column("element") != 0)).any():
                self.writing.add(old.trial)
        self.mismatches += mismatches(key, old, new)

    def _waive_fast_math(self) -> None:
        """`nnan` and `ninf` waive the data that breaks them, unless they are broken whatever the data."""
        waived = [trial for trial, hazards in self.hazards.items() if any(map(_is_waivable, hazards))]
        if self.writing - set(waived):
            self.leave_out(waived)

    def leave_out(self, trials: Sequence[int]) -> None:
        self.hazards = {trial: each for trial, each in self.hazards.items() if trial not in trials}
        self.usable = [trial for trial in self.usable if trial not in trials]
        self.mismatches = [each for each in self.mismatches if each.old.trial not in trials]

    @property
    def with_results(self) -> set[int]:
        return self.writing.intersection(self.usable)

    def hazard(self) -> tuple[int, tuple[Hazard, ...]] | None:
        """The first trial with a hazard on the new side."""
        return next(((at, running.worst_first(each)) for at, each in self.hazards.items() if each), None)

    def difference(self) -> Mismatch | None:
        """The first mismatch that rounding does not explain."""
        traits = self.old.program.traits | self.new.program.traits
        for each in sorted(
            self.mismatches, key=lambda each: (each.old.trial in self.special, each.old.trial)
        ):
            if "rounds" in traits:
                each.allow_rounding()
            if each.old.trial in self.special:
                each.waive(signed_zeros="nsz" in traits, infinities=self.tally.ulps is not None)
            elif "nsz" in traits:
                each.waive(signed_zeros=True, infinities=False)
            if each.unexplained.any() and each.may_be_noise():
                each.allow_noise(self._shaken(each))
            if each.unexplained.any():
                return each
            if each.differs.any():
                self.tally.ulps = max(self.tally.ulps or 0, each.ulps)
        return None

    def _shaken(self, mismatch: Mismatch) -> list[Snapshot]:
        execution, arguments = self._prepare_old([mismatch.old.trial] * _SHAKES)
        execution.is_shaken = True
        self.tally.probe(execution, arguments, is_patient=True)
        if len(execution.unfinished) == _SHAKES:  # Without samples, rounding would pass for a difference.
            raise execution.too_long()
        region = results.outputs(execution)[mismatch.key]
        return [Snapshot(region, trial, mismatch.old.pages) for trial in sound_trials(execution)]

    def count(self) -> None:
        """Adds this round's trials, and the instructions that they ran, to the tally."""
        self.tally.trials += len(self.usable)
        self.tally.ran |= self.old.coverage.ran(self.usable) | self.new.coverage.ran(self.usable)
