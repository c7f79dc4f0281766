"""Judges one kernel against its counterpart, in rounds of trials, until a verdict is safe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

from harness.lanes import declared, repeating, results
from harness.lanes.comparing import grids
from harness.lanes.comparing.aliasing import Aliasing
from harness.lanes.comparing.contest import Contest, Prepare, TrialRecord, sound_trials
from harness.lanes.comparing.grids import Blocks
from harness.lanes.comparing.mismatches import Mismatch
from harness.lanes.comparing.observations import finding
from harness.lanes.comparing.saturation import Saturation
from harness.lanes.comparing.touched import Touched
from harness.lanes.comparing.variables import UnreadChanges
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun, OverBudget
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.layout import Extents
from harness.lanes.trials import trial, trial_plan
from harness.lanes.trials.trial import Contents, Trial
from harness.lanes.verdicts import Behaviour


class NoLaunch(CannotRun):
    """No inferred launch suits the kernel. A declared one still may."""


class Observation(NamedTuple):
    behaviour: Behaviour
    mismatch: Mismatch | None
    trial: Trial


class Counterparts:
    def __init__(self, old: EntryPoint, new: EntryPoint, name: str | None, tally: TrialRecord) -> None:
        """`name` is what `golden run --kernel` needs to find the new side, if it needs anything."""
        _check_signatures(old, new)
        self.old, self.new, self.name, self.tally = old, new, name, tally
        self.has_results = False
        self._contents: Contents = {}
        self._unread = UnreadChanges(old.program, new.program)
        self._has_numbers: dict[str, bool] = {}
        self._aliasing = Aliasing(old, new, self._contents)
        self._compared: dict[Trial, Blocks] = {}
        """The inferred trials on which the sides agreed."""
        self._is_aligned = old.is_from_triton or new.is_from_triton
        self._axes = sorted({*old.axes("group"), *new.axes("group")})
        limits = {(each.processor.block, each.processor.items) for each in (old, new)}
        self._shares_launch = len(limits) == 1 and trial_plan.numbers_in_name(
            old
        ) == trial_plan.numbers_in_name(new)

    def infer(self, touched: Touched) -> Behaviour | None:
        """A hazard or a difference, if inferred launches show one."""
        planned = trial_plan.TrialPlan(self.old, self._axes, self._is_aligned)
        trials = planned.first(touched.constants)
        block, first = self._find_block(self.old, trials)
        candidates = [block] if self._shares_launch else trial_plan.blocks(self.new)
        self._blocks = block, candidates[0] if len(candidates) == 1 else self._find_block(self.new, trials)[0]
        if not self._shares_launch and (whole := grids.as_named((self.old, self.new), self._blocks)):
            found = self._rounds(planned, touched, whole)
            # With three axes, tinygrad may have merged some, and then the name does not give the grid.
            if not (found and len(self._axes) == 3 and self._may_be_retiled(found)):
                return found.behaviour if found else None
        else:
            found = self._rounds(planned, touched, first=first)
        if found and self._may_be_retiled(found):
            found = self._on_wide_grids(found, touched) if planned.has_sizes else self._unsure(found)
        elif not found and self._shares_launch:
            found = self._far_and_negative(planned, touched)
        return found.behaviour if found else None

    def _may_be_retiled(self, found: Observation) -> bool:
        """With tiles of another size, a small grid covers other elements, and that is no fault."""
        if not self._axes or (self._shares_launch and not self._is_aligned):
            return False
        if not found.mismatch:  # The old side might have broken the same promise on those elements.
            return all(each.kind == "promise" for each in found.behaviour.hazards)
        return found.mismatch.is_one_sided or "atomics" in self.old.program.traits

    def _on_wide_grids(self, found: Observation, touched: Touched) -> Observation | None:
        """Starts again on grids that cover the sizes. The trial that found something must be among them."""
        planned = trial_plan.TrialPlan(self.old, self._axes, self._is_aligned, is_wide=True)
        suspect, is_flat, fallback = found.trial, len(self._axes) == 1, None
        agreed = [each for each in self._compared if 4 * each.size < suspect.size and not self._shares_launch]

        def widen(is_generous: bool, trials: list[Trial]) -> list[Trial]:
            if is_generous and suspect not in trials and not touched.missed(self.tally.ran):
                return []  # Larger sizes on so many workgroups would cost too much.
            wide = [planned.widened(each, is_generous, agreed) for each in trials]
            return grids.covering(wide, self._probe) if is_generous and is_flat else wide

        for is_generous in (False, True):
            self._compared.clear()
            try:
                again = self._rounds(planned, touched, partial(widen, is_generous), also=suspect)
            except CannotRun:
                continue
            if not again and any(each.has_inputs_of(suspect) for each in self._compared):
                self.tally.notes.append("a workgroup now covers other elements, so the grid must change too")
                return None
            if again and (is_generous or not self._may_be_retiled(again)):
                return again
            if again and again.mismatch:
                if not again.mismatch.is_one_sided:
                    fallback = again
                elif is_flat and not grids.is_short_of_groups(again.mismatch):
                    return again
        return fallback or self._unsure(found)

    def _unsure(self, found: Observation) -> Observation:
        if self._shares_launch:
            return found
        raise NoLaunch(
            f"the sides of @{self.new.routine.name} need different grids, and wrote different elements on "
            "the inferred ones. Check the new side against a launch with `expect`."
        )

    def _far_and_negative(self, planned: trial_plan.TrialPlan, touched: Touched) -> Observation | None:
        """Two kinds of trial that cost too much for every change, and that some edits need."""
        is_signed = touched.needs_negatives and planned.has_sizes and not self._is_aligned
        if is_signed and (found := self._round(self._blocks, planned.negative())):
            return found
        if not touched.needs_far_groups or trial_plan.grid_in_name(self.old, self._blocks[0]):
            return None
        found = self._round(self._blocks, grids.without_surplus(planned.far(None), partial(self._probe, 0)))
        if found and not planned.has_sizes:
            raise NoLaunch(
                f"the sides of @{self.new.routine.name} agree on two workgroups but not on more, and nothing "
                "says how many it is for. Declare a launch."
            )
        return self._on_wide_grids(found, touched) if found and self._may_be_retiled(found) else found

    def _rounds(
        self,
        planned: trial_plan.TrialPlan,
        touched: Touched,
        regrid: Callable[[list[Trial]], list[Trial]] = list,
        first: Execution | None = None,
        also: Trial | None = None,
    ) -> Observation | None:
        """`first` is the old side's run of the first round, if there has been one."""
        trials, reach = planned.first(touched.constants), Saturation()
        trials = regrid([*trials, also] if also and also not in trials else trials)
        if not trials:
            raise NoLaunch(f"no inferred grid covers the work of @{self.new.routine.name}. Declare a launch.")
        first = first or self._probe(0, trials)
        self.has_results = False
        if found := self._round(self._blocks, trials, reach, first, planned.is_wide):
            return found
        for blocks, later in self._later_rounds(planned, touched, reach):
            if found := self._round(blocks, regrid(later), reach, is_wide=planned.is_wide):
                return found
        if not self.has_results and not self._has_no_output(first):
            raise NoLaunch(self._why_unusable(first))
        return None

    def _later_rounds(
        self, planned: trial_plan.TrialPlan, touched: Touched, reach: Saturation
    ) -> Iterator[tuple[Blocks, list[Trial]]]:
        def is_covered() -> bool:
            return self.has_results and not self._unread and not touched.missed(self.tally.ran)

        blocks = self._blocks
        if self._shares_launch and (named := trial_plan.grid_in_name(self.old, blocks[0])):
            yield blocks, planned.far(named)
        for trials in planned.larger():
            if is_covered() and (reach.is_saturated or not reach.has_grown):
                break
            yield blocks, trials
        randoms = planned.random()
        while not is_covered() and (trials := next(randoms, [])):
            yield blocks, trials
        likeliest = {prod(block): block for block in reversed(trial_plan.blocks(self.old))}
        for size, block in sorted(likeliest.items(), reverse=True):
            if self.has_results and not is_covered() and self._shares_launch and size != prod(blocks[0]):
                yield (block, block), planned.first(touched.constants)

    def _prepare(self, entry: EntryPoint, block: Extents, trials: Sequence[Trial]) -> Prepare:
        def own(each: Trial) -> Trial:
            if each.new_grid:
                return replace(each, grid=each.new_grid) if entry is self.new else each
            return each if self._shares_launch else each.along(entry.axes("group"))

        return lambda indices: trial.prepare(
            entry, block, [own(trials[at]) for at in indices], self._contents
        )

    def _probe(self, side: int, trials: Sequence[Trial]) -> Execution:
        prepare = self._prepare((self.old, self.new)[side], self._blocks[side], trials)
        return self.tally.probe(*prepare(range(len(trials))), is_patient=True)

    def _find_block(self, entry: EntryPoint, trials: Sequence[Trial]) -> tuple[Extents, Execution]:
        """The first block on which most trials are sound, or else the one with the most sound trials."""
        tried: list[tuple[int, Extents, Execution]] = []
        for block in trial_plan.blocks(entry):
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
        blocks: Blocks,
        trials: Sequence[Trial],
        reach: Saturation | None = None,
        old: Execution | None = None,
        is_wide: bool = False,
    ) -> Observation | None:
        if not trials:
            return None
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

        def options(at: int) -> tuple[str, ...]:
            one = replace(trials[at], grid=contest.new.geometries[at].grid)
            return repeating.options(self.new, self.name, blocks[1], one, self._contents)

        if found := finding(contest, self.new, options):
            behaviour, mismatch, at = found
            return Observation(behaviour, mismatch, trials[at])
        if contest.undecided and len(trials) > 1:
            # With one small trial the old side costs little, which tells a slow new side from an endless one.
            smallest = min((trials[at] for at in contest.undecided), key=lambda each: each.size)
            if alone := self._round(blocks, [smallest]):
                return alone
        if contest.new.overlapping - old.overlapping and is_wide:
            raise NoLaunch(f"workgroups of @{self.new.routine.name} now write the same elements.")
        self._count(contest)
        self._compared.update((trials[at], blocks) for at in sorted(contest.with_results))
        self._aliasing.add((old, contest.new))
        if reach:
            reach.add([old, contest.new], trials, contest.with_results)
        return None

    def _count(self, contest: Contest) -> None:
        """For a round that found nothing."""
        if contest.undecided:
            raise contest.new.too_long()
        contest.count()
        self.has_results |= bool(contest.with_results)
        self._unread.add(contest.new, contest.usable)
        for name, has_numbers in contest.has_numbers.items():
            self._has_numbers[name] = has_numbers or self._has_numbers.get(name, False)

    def check_results(self, touched: Touched) -> None:
        """Raises an error if results that agreed say too little."""
        name = self.new.routine.name
        self._unread.check()
        for buffer, has_numbers in self._has_numbers.items():
            if not has_numbers:
                raise CannotRun(
                    f"@{name} wrote only NaN to {buffer}. Declare a launch with data that suits it."
                )
        is_rewritten = touched.is_rewritten or not self._shares_launch
        self._aliasing.check_promises(is_rewritten)
        if self._compared and not touched.only_changes_flags:
            blocks = next(iter(self._compared.values()))
            self._aliasing.check_results(
                self.tally,
                [each for each, own in self._compared.items() if own == blocks],
                lambda side, trials: self._prepare((self.old, self.new)[side], blocks[side], trials),
                is_rewritten,
            )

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
        if not self._shares_launch and trial_plan.blocks(self.old)[0] != trial_plan.blocks(self.new)[0]:
            return None
        prepare_old, prepare_new = (partial(declared.prepare, side, launch) for side in (self.old, self.new))
        old = self.tally.probe(*prepare_old([0]))
        if not sound_trials(old):
            return None
        contest = Contest(self.tally, old, prepare_old, prepare_new, special=set())
        if found := finding(contest, self.new, lambda _: ("--launch", str(number))):
            return found[0]
        self._count(contest)
        return None


def _check_signatures(old: EntryPoint, new: EntryPoint) -> None:
    """Unused parameters may come and go at the end, as Triton's pointers to scratch memory do."""
    if old.routine.is_kernel != new.routine.is_kernel:
        raise CannotRun(f"@{new.routine.name} is a kernel on only one side. Review it by hand.")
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
