"""Judges one kernel against its counterpart, in rounds of trials, until a verdict is safe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from harness.lanes import declared, repeating, results
from harness.lanes.comparing.changes import Touched
from harness.lanes.comparing.contest import Contest, Prepare, Tally, sound_trials
from harness.lanes.comparing.findings import Finding, finding
from harness.lanes.comparing.reach import Reach
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun, OverBudget
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.layout import Extents
from harness.lanes.trials import plan, trial
from harness.lanes.trials.trial import Contents, Trial
from harness.lanes.verdicts import Behaviour


class NoLaunch(CannotRun):
    """No inferred launch suits the kernel. A declared one still may."""


class Counterparts:
    def __init__(self, old: EntryPoint, new: EntryPoint, name: str | None, tally: Tally) -> None:
        """`name` is what `golden run --kernel` needs to find the new side, if it needs anything."""
        _check_signatures(old, new)
        self.old, self.new, self.name, self.tally = old, new, name, tally
        self.has_results = False
        self._contents: Contents = {}
        self._is_aligned = old.is_from_triton or new.is_from_triton
        self._axes = sorted({*old.axes("group"), *new.axes("group")})
        limits = {(each.processor.block, each.processor.items) for each in (old, new)}
        shapes = {plan.shape_in_name(each) for each in (old, new)}
        self._shares_launch = len(limits) == len(shapes) == 1

    def infer(self, touched: Touched) -> Behaviour | None:
        """A hazard or a difference, if inferred launches show one."""
        planned = plan.Plan(self.old, self._axes, self._is_aligned, is_wide=False)
        found = self._rounds(planned, touched)
        if not found or not self._may_be_retiled(found):
            return found.behaviour if found else None
        if planned.has_sizes:
            try:
                if self._rounds(plan.Plan(self.old, self._axes, self._is_aligned, is_wide=True), touched):
                    return found.behaviour
                self.tally.notes.append("a workgroup now covers other elements, so the grid must change too")
                return None
            except CannotRun:
                pass
        if self._shares_launch:
            return found.behaviour
        raise NoLaunch(
            f"the sides of @{self.new.routine.name} need different grids, and wrote different elements on "
            "the inferred ones. Check the new side against a launch with `expect`."
        )

    def _may_be_retiled(self, found: Finding) -> bool:
        """With tiles of another size, a small grid covers other elements, and that is no fault."""
        if not found.mismatch or not self._axes or (self._shares_launch and not self._is_aligned):
            return False
        return found.mismatch.is_one_sided or "atomics" in self.old.program.traits

    def _rounds(self, planned: plan.Plan, touched: Touched) -> Finding | None:
        trials, reach = planned.first(touched.constants), Reach()
        block, first = self._find_block(self.old, trials)
        candidates = [block] if self._shares_launch else plan.blocks(self.new)
        blocks = block, candidates[0] if len(candidates) == 1 else self._find_block(self.new, trials)[0]
        self.has_results = False
        if found := self._round(planned, blocks, trials, reach, first):
            return found
        for later_blocks, later in self._later_rounds(planned, blocks, touched, reach):
            if found := self._round(planned, later_blocks, later, reach):
                return found
        if not self.has_results and not self._has_no_output(first):
            raise NoLaunch(self._why_unusable(first))
        return None

    def _later_rounds(
        self, planned: plan.Plan, blocks: tuple[Extents, Extents], touched: Touched, reach: Reach
    ) -> Iterator[tuple[tuple[Extents, Extents], list[Trial]]]:
        def is_covered() -> bool:
            return self.has_results and self.tally.ran.issuperset(touched.places)

        for trials in planned.larger():
            if is_covered() and (reach.is_saturated or not reach.has_grown):
                break
            yield blocks, trials
        for trials in planned.random():
            if not is_covered():
                yield blocks, trials
        likeliest = {prod(block): block for block in reversed(plan.blocks(self.old))}
        for size, block in sorted(likeliest.items(), reverse=True):
            if self.has_results and not is_covered() and self._shares_launch and size != prod(blocks[0]):
                yield (block, block), planned.first(touched.constants)

    def _prepare(self, entry: EntryPoint, block: Extents, trials: Sequence[Trial]) -> Prepare:
        if not self._shares_launch:
            trials = [each.along(entry.axes("group")) for each in trials]
        return lambda indices: trial.prepare(entry, block, [trials[at] for at in indices], self._contents)

    def _find_block(self, entry: EntryPoint, trials: Sequence[Trial]) -> tuple[Extents, Execution]:
        """The first block on which most trials are sound, or else the one with the most sound trials."""
        tried: list[tuple[int, Extents, Execution]] = []
        for block in plan.blocks(entry):
            if tried and prod(block) != prod(tried[0][1]) and _races_within_bounds(tried[0][2]):
                break  # A smaller block would only hide the race.
            execution = self.tally.probe(*self._prepare(entry, block, trials)(range(len(trials))))
            spoilt = {at for at, hazard in results.stored_hazards(execution) if hazard.kind != "promise"}
            sound = set(sound_trials(execution)) - spoilt
            tried.append((len(sound), block, execution))
            # With the wrong shape, workgroups collide. That shows only in trials that have several.
            is_apart = 0 in sound - execution.overlapping or len(entry.axes("item")) < 2
            if (2 * len(sound) > len(trials) and is_apart) or 2 * len(execution.unfinished) > len(trials):
                return (block, execution) if sound else max(tried, key=lambda each: each[0])[1:]
        return max(tried, key=lambda each: each[0])[1:]

    def _round(
        self,
        planned: plan.Plan,
        blocks: tuple[Extents, Extents],
        trials: Sequence[Trial],
        reach: Reach,
        old: Execution | None = None,
    ) -> Finding | None:
        prepare_old = self._prepare(self.old, blocks[0], trials)
        if old is None:
            execution, arguments = prepare_old(range(len(trials)))
            execution.budget /= 3
            try:
                old = self.tally.probe(execution, arguments)
            except OverBudget:
                return None  # These sizes are too large for it, and smaller ones have run.
        if not sound_trials(old):
            return None
        special = {at for at, each in enumerate(trials) if each.is_special}
        contest = Contest(self.tally, old, prepare_old, self._prepare(self.new, blocks[1], trials), special)
        if not self._shares_launch and "compares floats" in self.old.program.traits:
            # A maximum that is made of comparisons gives NaN or a number, depending on its order.
            contest.leave_out([at for at, each in enumerate(trials) if each.filling == "nan"])
        if planned.is_wide and contest.new.overlapping - old.overlapping:
            raise NoLaunch(f"workgroups of @{self.new.routine.name} now write the same elements.")

        def options(at: int) -> tuple[str, ...]:
            one = replace(trials[at], grid=contest.new.geometries[at].grid)
            return repeating.options(self.new, self.name, blocks[1], one, self._contents)

        found = finding(contest, self.new, options)
        self.has_results |= bool(contest.with_results)
        reach.add([old, contest.new], trials, contest.with_results)
        return found

    def _has_no_output(self, execution: Execution) -> bool:
        """Whether every instruction of both sides ran, and none of them stores a result."""
        segments = [*self.old.program.order, *self.new.program.order]
        is_whole = all(self.tally.ran.issuperset(segment.statements) for segment in segments)
        return is_whole and not any(region.ledger.is_written for region in execution.regions.values())

    def _why_unusable(self, execution: Execution) -> str:
        hazards = [hazard for each in execution.hazards for hazard in each.values()]
        hazards += [hazard for _, hazard in results.stored_hazards(execution)]
        name = self.old.routine.name
        if hazards:
            return f"no inferred launch suits @{name}: the old side has {hazards[0]}. Declare a launch."
        if execution.unfinished:
            return str(OverBudget(f"the old side of @{name} runs for too long"))
        return f"no inferred launch makes @{name} write a result. Declare a launch that does."

    def declared(self, launch: Launch, number: int) -> Behaviour | None:
        """A launch describes the new side, and is left out if the old side needs another."""
        if not self._shares_launch and plan.blocks(self.old)[0] != plan.blocks(self.new)[0]:
            return None
        prepare_old, prepare_new = (partial(declared.prepare, side, launch) for side in (self.old, self.new))
        old = self.tally.probe(*prepare_old([0]))
        if not sound_trials(old):
            return None
        contest = Contest(self.tally, old, prepare_old, prepare_new, special=set())
        found = finding(contest, self.new, lambda _: ("--launch", str(number)))
        self.has_results |= bool(contest.with_results)
        return found.behaviour if found else None


def _check_signatures(old: EntryPoint, new: EntryPoint) -> None:
    """Unused parameters may come and go at the end, as Triton's pointers to scratch memory do."""
    shorter, longer = sorted((old.slots, new.slots), key=len)
    pairs = zip(shorter, longer, strict=False)
    is_same = all((a.address or a.type) == (b.address or b.type) for a, b in pairs)
    is_same &= old.routine.signature[0].size == new.routine.signature[0].size
    if not is_same or any(slot.is_used for slot in longer[len(shorter) :]):
        raise CannotRun(
            f"the signature of @{new.routine.name} changed, so the two sides cannot have the same inputs. "
            "Check the new side against a launch with `expect`."
        )


def _races_within_bounds(execution: Execution) -> bool:
    kinds = {kind for hazards in execution.hazards for kind in hazards}
    return "race" in kinds and "bounds" not in kinds
