"""Says whether two versions of a module compute the same."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import ceil

from harness.errors import GoldenError
from harness.lanes import running
from harness.lanes.comparing import contest, touched, variables
from harness.lanes.comparing.contest import TrialRecord
from harness.lanes.comparing.pairing import Counterparts, NoLaunch
from harness.lanes.comparing.touched import Touched
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun, OverBudget
from harness.lanes.ir.modules import ParsedModule
from harness.lanes.ir.places import statement_at
from harness.lanes.launch import Launch
from harness.lanes.verdicts import Behaviour
from harness.wording import counted

MOST_CHARACTERS = 20_000_000
_COST_OF_A_REGISTER, _COST_OF_GIVING_UP = 20, 5_000_000
"""Making a program takes time and memory too. Both are in the units of `Step.cost`."""

_Entries = dict[str, EntryPoint]


def judge(old: str, new: str, arch: str | None, launches: Sequence[Launch] = ()) -> Behaviour:
    """Never raises an error, and gives the same verdict each time."""
    tally = TrialRecord()
    try:
        with running.guarded():
            if max(len(old), len(new)) > MOST_CHARACTERS:
                raise CannotRun(
                    f"the text is over {MOST_CHARACTERS // 10**6} MB, too long to run. Test it on a GPU."
                )
            return _Judgement(running.entry_points(old, arch), running.entry_points(new, arch), tally).reach(
                launches
            )
    except CannotRun as error:
        return Behaviour("unknown", str(error), tally.trials)


class _Judgement:
    def __init__(self, old: _Entries, new: _Entries, tally: TrialRecord) -> None:
        self.old, self.new, self.tally = old, new, tally
        self.pairs = _paired(old, new)
        """The old name of each function that both sides have, by its new name."""
        self._by_routine = {entry.routine: entry for entry in (*new.values(), *old.values())}
        kernels = [entry for entry in self._by_routine.values() if entry.routine.is_kernel]
        self._in_kernels = set(self._called_by(*kernels))
        for entry in self._by_routine.values():
            entry.watched = lambda: self.everything.watched
        self.doubts: list[str] = []
        self._used_variables: set[str] = set()

    @cached_property
    def touched(self) -> dict[EntryPoint, Touched]:
        """It waits until it is needed, since a module for a target that is not emulated never needs it."""
        found: dict[EntryPoint, Touched] = {}
        for name, entry in self.new.items():
            before = self.old[self.pairs[name]] if name in self.pairs else None
            found[entry] = touched.touched(before.routine if before else None, entry.routine)
            if before:
                found[before] = found[entry]
        for entry in self.old.values():
            if entry not in found:
                found[entry] = touched.touched(entry.routine, None)
        paired = {entry for name, was in self.pairs.items() for entry in (self.new[name], self.old[was])}
        for entry in found.keys() - paired:
            if _is_internal(entry, "linkonce_odr") and not _is_named(entry):  # Dead code came or went.
                found[entry] = Touched()
        return found

    @cached_property
    def everything(self) -> Touched:
        try:
            return touched.together(self.touched.values())
        except CannotRun as error:  # No kernel can run without it, so this ends the whole judgement.
            raise GoldenError(str(error)) from error

    def reach(self, launches: Sequence[Launch]) -> Behaviour:
        for name in self._to_run():
            try:
                if found := self._judge(name, launches):
                    return found
            except CannotRun as error:  # Another kernel may still show a difference.
                self.doubts.append(str(error))
                if isinstance(error, OverBudget):  # It may have been spent on inlining, which ran nothing.
                    self.tally.spent += _COST_OF_GIVING_UP
            if self.tally.spent > contest.TOTAL_BUDGET and self.doubts:
                break
        tally = self.tally
        if self.doubts:
            raise CannotRun(self.doubts[0])
        self._check_that_changes_ran()
        self._check_what_no_trial_shows()
        notes = "".join(f"; {note}" for note in dict.fromkeys(tally.notes))
        trials = counted(tally.trials, "trial")
        if tally.ulps is None:
            return Behaviour("same", f"the same results in {trials}{notes}", tally.trials)
        ulps = max(ceil(tally.ulps), 1)
        detail = f"results differ only by rounding, by at most {counted(ulps, 'ULP')} in {trials}{notes}"
        return Behaviour("rounding", detail, tally.trials, ulps)

    def _called_by(self, *entries: EntryPoint) -> list[EntryPoint]:
        """With the entries themselves."""
        routines = [
            entry.routine.module.routines.get(symbol)
            for entry in entries
            for symbol in sorted(entry.routine.symbols)
        ]
        return [self._by_routine[routine] for routine in routines if routine]

    def _reached_from(self, *entries: EntryPoint) -> Touched:
        own = {each for entry in entries for segment in entry.program.order for each in segment.statements}
        return touched.together(self.touched[each] for each in self._called_by(*entries)).within(own)

    def _to_run(self) -> Iterator[str]:
        """The kernels, and then each other function that changed and that no kernel has run."""
        kernels = [name for name in self.pairs if self.new[name].routine.is_kernel]
        yield from kernels
        for name, old_name in self.pairs.items():
            is_called = self._in_kernels.issuperset((self.old[old_name], self.new[name]))
            # An optimizer may specialize an internal function for its callers, so it runs only through them.
            is_internal = any(_is_internal(e) and _is_named(e) for e in (self.old[old_name], self.new[name]))
            if is_called or is_internal:
                continue
            if not kernels or self.touched[self.new[name]].missed(self.tally.ran):
                yield name

    def _judge(self, name: str, launches: Sequence[Launch]) -> Behaviour | None:
        old, new = self.old[self.pairs[name]], self.new[name]
        if self._is_untouched(old, new) and self.everything.places:
            return None
        is_only = new.routine.is_kernel and sum(each.routine.is_kernel for each in self.new.values()) == 1
        is_only = is_only or len(self.new) == 1
        match = Counterparts(old, new, None if is_only else name, self.tally)
        self.tally.spent += _COST_OF_A_REGISTER * sum(len(side.program.registers) for side in (old, new))
        self._used_variables.update(variables.initial_bytes(new.program))
        failure, reached = None, self._reached_from(old, new)
        try:
            if found := match.infer(reached):
                return found
        except NoLaunch as error:
            failure, match.has_results = error, False
        for number, launch in enumerate(launches, 1):
            is_its_own = is_only if launch.kernel is None else launch.kernel.removeprefix("@") == name
            if is_its_own and (found := match.declared(launch, number)):
                return found
        if failure and not match.has_results:
            raise failure
        match.check_results(reached)
        scopes = {each.scope for side in (old, new) for each in side.program.allocations.values()}
        if "workgroup" in scopes and self._in_kernels.isdisjoint((old, new)):
            raise CannotRun(
                f"@{name} may leave results in LDS, which is not compared. Call it from a kernel."
            )
        return None

    def _is_untouched(self, old: EntryPoint, new: EntryPoint) -> bool:
        def context(entry: EntryPoint) -> object:
            module = entry.routine.module
            routines = [
                module.routines[each] for each in sorted(entry.routine.symbols) if each in module.routines
            ]
            data = {name: text for name, text in module.named.items() if name[0] in "@%!"}
            return module.triple, data, [(each.header, each.body, each.attributes) for each in routines]

        return context(old) == context(new)

    def _check_that_changes_ran(self) -> None:
        paired = {*self.pairs.values()}, {*self.pairs}
        for side, names, verb in ((self.old, paired[0], "removed"), (self.new, paired[1], "new")):
            for name, entry in side.items():
                if entry.routine.is_kernel and name not in names:
                    raise CannotRun(
                        f"the kernel @{name} is {verb}, so it has no counterpart. Review it by hand."
                    )
        if missed := self.everything.missed(self.tally.ran):
            statement = statement_at(missed[0])
            if isinstance(missed[0], tuple):
                what = f"the changed instruction `{statement}` never ran {missed[0][1]}"
            else:
                count = len(set(map(statement_at, missed)))
                what = f"{counted(count, 'changed instruction')} never ran, such as `{statement}`"
            raise CannotRun(f"{what} in @{statement.function}. Declare a launch that reaches it.")
        if not self.tally.trials:
            raise CannotRun("the two sides have no function in common that can be run. Review them by hand.")

    def _check_what_no_trial_shows(self) -> None:
        variables.check_unused(_modules(self.old), _modules(self.new), self._used_variables)
        for name, old_name in self.pairs.items():
            if self.old[old_name].routine.flushes_denormals != self.new[name].routine.flushes_denormals:
                raise CannotRun(
                    f"only one side of @{name} flushes denormals, which is not modelled. Test this on a GPU."
                )


def _modules(entries: _Entries) -> Iterable[ParsedModule]:
    return dict.fromkeys(entry.routine.module for entry in entries.values())


def _is_internal(entry: EntryPoint, *other_linkages: str) -> bool:
    linkages = {"internal", "private", *other_linkages}
    return not entry.routine.is_kernel and not linkages.isdisjoint(entry.routine.keywords)


def _is_named(entry: EntryPoint) -> bool:
    """Whether another function or a global variable refers to it."""
    return entry.routine.symbol in entry.routine.module.referred_to


def _paired(old: _Entries, new: _Entries) -> dict[str, str]:
    """By name, and then kernels that were renamed, in their order."""
    pairs = {name: name for name in new if name in old}
    has_kernels = any(entry.routine.is_kernel for entry in new.values())
    gone, added = (
        [name for name, entry in side.items() if name not in pairs and entry.routine.is_kernel == has_kernels]
        for side in (old, new)
    )
    return pairs | dict(zip(added, gone, strict=True)) if len(gone) == len(added) else pairs
