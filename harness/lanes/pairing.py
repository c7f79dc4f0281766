"""Judges one kernel against its counterpart, in rounds of trials, until a verdict is safe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from harness.lanes import declared, repeating, results
from harness.lanes.changes import Place
from harness.lanes.contest import Contest, Prepare, Tally, sound_trials, witness
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun, OverBudget
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.layout import Extents
from harness.lanes.results import Mismatch
from harness.lanes.trials import plan, trial
from harness.lanes.trials.trial import Contents, Trial
from harness.lanes.verdicts import Behaviour

_ENOUGH_TRIPS = 2
_DECLARE = "Declare a launch that suits it."


class NoLaunch(CannotRun):
    """No inferred launch suits the kernel. A declared one still may."""


class Match:
    """`name` is what `golden run --kernel` needs to find the new side, if it needs anything."""

    def __init__(self, old: EntryPoint, new: EntryPoint, name: str | None, tally: Tally) -> None:
        self.old, self.new, self.name, self.tally = old, new, name, tally
        self.contents: Contents = {}
        self.blocks: list[Extents] = []
        self.has_results = False
        self._reach: dict[object, float] = {}
        self._is_wide = False
        self._check_signatures()
        limits = [(each.routine.name, each.processor.block, each.processor.items) for each in (old, new)]
        self.shares_launch = limits[0] == limits[1] or (
            limits[0][1:] == limits[1][1:] and not self._is_shaped
        )
        self.is_aligned = old.is_from_triton or new.is_from_triton

    @property
    def _is_shaped(self) -> bool:
        """Whether a name may hold the shape of the launch, as tinygrad's do."""
        return any(
            "_" in each.routine.name and each.routine.name[-1].isdigit() for each in (self.old, self.new)
        )

    def _check_signatures(self) -> None:
        """Unused parameters may come and go at the end, as Triton's pointers to scratch memory do."""
        shorter, longer = sorted((self.old.slots, self.new.slots), key=len)
        kinds = [
            [(bool(s.address), s.address or s.type.name) for s in slots[: len(shorter)]]
            for slots in (shorter, longer)
        ]
        returns = {each.routine.signature[0].size for each in (self.old, self.new)}
        if kinds[0] != kinds[1] or any(slot.is_used for slot in longer[len(shorter) :]) or len(returns) > 1:
            raise CannotRun(
                f"the signature of @{self.new.routine.name} changed, so the two sides cannot have the same "
                "inputs. Check the new side against a launch with `expect`."
            )

    def _prepare(self, side: int, trials: Sequence[Trial], block: Extents | None = None) -> Prepare:
        entry = (self.old, self.new)[side]
        if not self.shares_launch:
            axes = entry.axes("group")
            trials = [replace(each, grid=_only(each.grid, axes)) for each in trials]
        return lambda indices: trial.prepare(
            entry, block or self.blocks[side], [trials[at] for at in indices], self.contents
        )

    def _find_block(self, side: int, trials: Sequence[Trial]) -> tuple[Extents, Execution]:
        """The first block on which most trials are sound, or else the one with most sound trials."""
        tried: list[tuple[int, Extents, Execution]] = []
        for block in plan.blocks((self.old, self.new)[side]):
            if tried and prod(block) != prod(tried[0][1]) and _only_races(tried[0][2]):
                break  # A smaller block would only hide the race.
            execution = self.tally.probe(*self._prepare(side, trials, block)(range(len(trials))))
            spoilt = {
                at for at, hazard in results.stored_hazards(execution) if hazard.kind == "uninitialized"
            }
            tried.append((len(set(sound_trials(execution)) - spoilt), block, execution))
            if (
                2 * tried[-1][0] > len(trials)
                and not ({0, 1, 2} & (spoilt | execution.overlapping) and len(self.old.axes("item")) > 1)
            ) or len(execution.unfinished) == len(trials):
                break
        return max(tried, key=lambda each: each[0])[1:]

    def infer(self, constants: Sequence[float], wanted: set[Place]) -> Behaviour | None:
        """A hazard or a difference, if inferred launches show one. `wanted` should all run."""
        axes = sorted({*self.old.axes("group"), *self.new.axes("group")})
        planned = plan.Plan(self.old, axes, self.is_aligned, self._is_wide)
        trials = planned.first(constants)
        block, first = self._find_block(0, trials)
        candidates = plan.blocks(self.new)
        is_fixed = self.shares_launch or len(candidates) == 1
        self.blocks = [
            block,
            block if self.shares_launch else candidates[0] if is_fixed else self._find_block(1, trials)[0],
        ]
        try:
            if found := self._round(trials, first):
                return found
            for trials in planned.larger():
                before = sum(self._reach.values())
                if (
                    self.has_results
                    and min(self._reach.values(), default=1) >= 1
                    and wanted <= self.tally.ran
                ):
                    break
                if (found := self._round(trials)) or (
                    sum(self._reach.values()) == before and self.has_results
                ):
                    break
            for trials in planned.random():
                if found or (self.has_results and wanted <= self.tally.ran):
                    break
                found = self._round(trials)
        except _OtherTiles as error:
            return self._with_more_workgroups(error.found, planned.has_sizes, constants, wanted)
        if not (found or self.has_results or self._writes_nothing()):
            raise NoLaunch(self._why_unusable(first))
        return found

    def _writes_nothing(self) -> bool:
        """Whether it ran whole on both sides, and simply has no result."""
        segments = [*self.old.program.order, *self.new.program.order]
        is_whole = all(each in self.tally.ran for segment in segments for each in segment.statements)
        return is_whole and not self._reach.keys() & {"spoilt"}

    def _why_unusable(self, execution: Execution) -> str:
        hazards = [hazard for each in execution.hazards for hazard in each.values()]
        hazards += [hazard for _, hazard in results.stored_hazards(execution)]
        name = self.old.routine.name
        if hazards:
            return f"no inferred launch suits @{name}: the old side has {hazards[0]}. {_DECLARE}"
        if execution.unfinished:
            return str(OverBudget(f"the old side of @{name} runs for too long"))
        return f"no inferred launch makes @{name} write anything. {_DECLARE}"

    def _round(self, trials: Sequence[Trial], old: Execution | None = None) -> Behaviour | None:
        prepare_old, prepare_new = self._prepare(0, trials), self._prepare(1, trials)
        if old is None:
            execution, arguments = prepare_old(range(len(trials)))
            execution.budget /= 3
            try:
                old = self.tally.probe(execution, arguments)
            except OverBudget:
                return None  # These sizes are too large for it, and smaller ones have run.
        if not sound_trials(old):
            return None
        contest = Contest(self.tally, old, prepare_old, prepare_new)
        if not self.shares_launch and "compares floats" in self.old.program.traits:
            # A maximum that is made of comparisons gives NaN or a number, depending on its order.
            contest.mismatches = [
                each for each in contest.mismatches if trials[each.old.trial].filling != "nan"
            ]

        def options(at: int) -> tuple[str, ...]:
            geometry = contest.new.geometries[at]
            one = replace(trials[at], grid=geometry.grid)
            return repeating.options(self.new, self.name, geometry.block, one, self.contents)

        found, mismatch = self._verdict(contest, options, lambda at: trials[at].is_special)
        may_be_retiled = self.is_aligned or not self.shares_launch
        if (
            found
            and mismatch
            and may_be_retiled
            and not self._is_wide
            and self.old.axes("group") + self.new.axes("group")
        ):
            is_partial = all(each.is_one_sided for each in contest.mismatches if each is mismatch)
            if is_partial or ("atomics" in self.old.program.traits and self.blocks[0] != self.blocks[1]):
                raise _OtherTiles(found)
        if self._is_wide and contest.new.overlapping - old.overlapping:
            raise NoLaunch("workgroups overlap")
        if not found:
            self._note_reach(contest)
        return found

    def _with_more_workgroups(
        self, found: Behaviour, has_sizes: bool, constants: Sequence[float], wanted: set[Place]
    ) -> Behaviour | None:
        """One side wrote elements that the other did not. That is no fault if its tiles have another size."""
        if has_sizes:
            self._is_wide = True
            try:
                if self.infer(constants, wanted):
                    return found
                self.tally.notes.append(
                    "a workgroup now covers other elements, so the grid must change with it"
                )
                return None
            except CannotRun:
                pass
        if self.shares_launch:
            return found
        raise NoLaunch(
            f"the sides of @{self.new.routine.name} need different grids, and wrote different elements on "
            "the inferred ones. Check the new side against a launch with `expect`."
        )

    def _note_reach(self, contest: Contest) -> None:
        """How near each loop and access is to being fully exercised, from 0 to 1."""
        usable = set(contest.usable)
        self.has_results |= bool(contest.writing & usable)
        for execution in (contest.old, contest.new):
            coverage, size = execution.coverage, prod(execution.geometries[0].block)
            reach: dict[object, float] = {
                edge.target: coverage.trips[edge.target] / _ENOUGH_TRIPS
                for segment in execution.program.order
                for edge in segment.edges
                if edge.is_back
            }
            reach |= {at: 1 if count == 1 else count / size for at, count in coverage.items(usable).items()}
            has_grid = any(prod(execution.geometries[at].grid) > 1 for at in contest.writing & usable)
            reach["grid"] = has_grid or not self.old.axes("group")
            for key, value in reach.items():
                self._reach[key] = max(self._reach.get(key, 0), min(value, 1))
        if not contest.writing and any(results.stored_hazards(contest.old)):
            self._reach["spoilt"] = 0

    def declared(self, launch: Launch, number: int) -> Behaviour | None:
        """A launch describes the new side. The old one runs on its own block if that is required."""
        keeps_block = self.shares_launch or launch.block is None

        def prepare(entry: EntryPoint, launch: Launch, indices: Sequence[int]) -> tuple[Execution, list]:  # type: ignore[type-arg]
            return declared.prepare(entry, launch, len(indices))

        if not keeps_block and plan.blocks(self.old)[0] != plan.blocks(self.new)[0]:
            return None
        old = self.tally.probe(*prepare(self.old, launch, [0]))
        if not sound_trials(old):
            return None
        contest = Contest(
            self.tally, old, partial(prepare, self.old, launch), partial(prepare, self.new, launch)
        )
        found, _ = self._verdict(contest, lambda _: ("--launch", str(number)), lambda _: False)
        self.has_results |= bool(contest.writing & set(contest.usable))
        return found

    def _verdict(
        self, contest: Contest, options: Callable[[int], tuple[str, ...]], is_special: Callable[[int], bool]
    ) -> tuple[Behaviour | None, Mismatch | None]:
        trials = self.tally.trials + len(contest.usable)
        if hazard := contest.hazard():
            at, hazards = hazard
            detail = f"{'with special values, ' if is_special(at) else ''}{hazards[0]}"
            return Behaviour("hazard", detail, trials, hazards=hazards, options=options(at)), None
        mismatch = contest.difference(is_special)
        if not mismatch:
            contest.count()
            return None, None
        name, at = self.new.routine.name, mismatch.old.trial
        if mismatch.is_unstable:
            raise CannotRun(
                f"{mismatch.new.region.name} of @{name} differs, but only where the old result itself "
                "depends on rounding or on the order of atomics. Check it against a launch with `expect`."
            )
        buffer = repeating.buffer_name(self.new, mismatch.key)
        position = int(buffer.partition(".")[0]) if buffer[0].isdigit() else None
        found = witness(mismatch, name, position, is_special(at))
        more = (
            f", and {found.differing - 1:,} more of {found.written:,} differ" if found.differing > 1 else ""
        )
        detail = (
            f"{'with special values, ' if found.special else ''}element {found.element} of {found.name} was "
            f"{found.old} and is {found.new}{more}, in @{name}"
        )
        repeats = options(at)
        if "--trial" in repeats:
            repeats += ("--element", f"{buffer}:{found.type}:{found.element}")
        return Behaviour("differs", detail, trials, witness=found, options=repeats), mismatch


class _OtherTiles(Exception):
    def __init__(self, found: Behaviour) -> None:
        self.found = found


def _only(grid: Extents, axes: Sequence[int]) -> Extents:
    x, y, z = (max(grid[axis], min(max(grid), 2)) if axis in axes else 1 for axis in range(3))
    return x, y, z


def _only_races(execution: Execution) -> bool:
    kinds = {kind for hazards in execution.hazards for kind in hazards}
    return "race" in kinds and "bounds" not in kinds
