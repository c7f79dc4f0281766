"""Finds changes that matter only if two pointer arguments are one buffer, as in an update in place."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from math import prod

from harness.lanes.comparing.contest import Contest, Prepare, TrialRecord, sound_trials
from harness.lanes.entries import EntryPoint, Slot
from harness.lanes.errors import CannotRun
from harness.lanes.machine.execution import Argument, Execution
from harness.lanes.machine.regions import GeneratedRegion
from harness.lanes.trials.trial import Contents, Trial

_MOST_TRIALS, _LARGEST_SIZE = 24, 1024

Alias = tuple[int, int]
"""The address of a buffer that is written, and that of a pointer which is given the same buffer."""


class Aliasing:
    """Nothing says whether callers do this, so what it finds is `unknown` and never `differs`."""

    def __init__(self, old: EntryPoint, new: EntryPoint, contents: Contents) -> None:
        self._old, self._new, self._contents = old, new, contents
        self._slots = {slot.address: slot for slot in old.slots if slot.address}
        self._after_write: set[Alias] = set()

    def add(self, sides: Iterable[Execution]) -> None:
        for side in sides:
            for address, region in side.regions.items():
                if isinstance(region, GeneratedRegion):
                    self._after_write.update((each, address) for each in region.after_writes_to)

    def _possible(self) -> list[Alias]:
        """The pairs that the old side lets its callers pass."""
        old = self._old
        free = [slot for slot in self._slots.values() if slot.is_used and not _is_apart(old, slot)]
        return [
            (first.address or 0, second.address or 0)
            for first, second in permutations(free, 2)
            if first.type.bits == second.type.bits and not old.is_read_only(first.position)
        ]

    def check_promises(self, is_rewritten: bool) -> None:
        """A rewritten kernel has other accesses, so their metadata cannot be compared."""
        for pair in self._possible():
            if any(_is_apart(self._new, self._slots[each]) for each in pair):
                raise CannotRun(
                    f"only the new side rules out that {self._described(pair)} overlap, which no trial can "
                    "check. See that no caller passes one buffer for both."
                )
        for name in () if is_rewritten else ("!noalias ", "!invariant.load "):
            if self._new.routine.body.count(name) > self._old.routine.body.count(name):
                raise CannotRun(
                    f"an access in @{self._new.routine.name} now has `{name.strip()}`, which no trial can "
                    "check. See that no store can reach its memory."
                )

    def check_results(
        self,
        tally: TrialRecord,
        agreed: Sequence[Trial],
        prepare: Callable[[int, Sequence[Trial]], Prepare],
        is_rewritten: bool,
    ) -> None:
        """Repeats trials on which the sides agreed, for each pair that is used after a write to its first.

        After an edit, races are ignored: waves keep their order, so a moved access still shows. A rewritten
        kernel has another order anyway, so there the old side must be sound, with buffers of one type.
        """
        pairs = [pair for pair in self._possible() if pair in self._after_write]
        if is_rewritten:
            types = {slot.address: self._contents.get(at) for at, slot in enumerate(self._old.slots)}
            pairs = [pair for pair in pairs if types[pair[0]] == types[pair[1]]]
        plain = [each for each in agreed if not each.is_special and each.size <= _LARGEST_SIZE] or agreed
        if not (pairs and plain):
            return
        if is_rewritten:  # The first that needs no wide grid, if there is one.
            plain = [min(plain, key=lambda each: max(prod(each.grid), 4))]
        count = max(_MOST_TRIALS // len(pairs), 1)
        trials = [replace(each, alias=pair) for each in plain[:count] for pair in pairs]

        def side(number: int, indices: Sequence[int]) -> tuple[Execution, list[Argument]]:
            execution, arguments = prepare(number, trials)(indices)
            execution.ignores_races = not is_rewritten
            return execution, arguments

        own = TrialRecord(spent=tally.spent)  # These trials add nothing to the verdict's figures.
        old = own.probe(*side(0, range(len(trials))))
        if sound_trials(old):
            contest = Contest(own, old, partial(side, 0), partial(side, 1), special=set())
            faulty = [at for at, hazards in contest.hazards.items() if hazards] + contest.undecided
            if not faulty and (mismatch := contest.difference()):
                faulty = [mismatch.old.trial]
            if faulty:
                raise CannotRun(
                    f"the sides disagree if {self._described(pairs[faulty[0] % len(pairs)])} are one buffer, "
                    "which no `noalias` rules out. See that no caller passes one buffer for both."
                )
        tally.spent = own.spent

    def _described(self, pair: Alias) -> str:
        first, second = map(self._new.label, sorted(self._slots[each].position for each in pair))
        return f"{first} and {second} of @{self._new.routine.name}"


def _is_apart(entry: EntryPoint, slot: Slot) -> bool:
    """Whether the pointer promises that nothing else writes its buffer."""
    parameter = entry.routine.signature[1][slot.position]
    return "noalias" in parameter.words or slot.type.space in entry.processor.constant_spaces
