"""Reads what an execution left in global memory, and compares it with another's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.lanes.errors import CannotRun
from harness.lanes.ir.formats import FLOATS, Array, element_width
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.layout import MOST_ITEMS, describe_item
from harness.lanes.machine.regions import BUFFER_SPAN, PAGE, GlobalRegion
from harness.lanes.machine.values import UNDEFINED, reasons
from harness.lanes.verdicts import Hazard

_PAGES_IN_SPAN = BUFFER_SPAN // PAGE
_REORDERING = 32
"""Another order may move a sum by this many units of the last place of its type, or of f32 if narrower."""
_NOISE_MARGIN = 8


@dataclass(frozen=True)
class Snapshot:
    """Some pages of one buffer in one trial. Each array has an element for each byte."""

    region: GlobalRegion
    trial: int
    pages: Array

    @cached_property
    def _rows(self) -> Array:
        return self.region.page_starts(self.pages + self.trial * _PAGES_IN_SPAN) // PAGE

    @cached_property
    def data(self) -> Array:
        rows = self._rows  # First, since it may make pages.
        return self.region.data.reshape(-1, PAGE)[rows].reshape(-1)

    @cached_property
    def flaws(self) -> Array:
        if self.region.flaws is None:
            return np.zeros_like(self.data)
        rows = self._rows
        return self.region.flaws.reshape(-1, PAGE)[rows].reshape(-1)

    def column(self, name: str) -> Array:
        rows, ledger = self._rows, self.region.ledger
        return ledger.columns[name].reshape(-1, PAGE // ledger.cell)[rows].reshape(-1).repeat(ledger.cell)

    @cached_property
    def types(self) -> dict[str, Array]:
        """The bytes that were written as each type."""
        codes, names = self.column("element"), self.region.execution.elements
        return {names[code]: codes == code for code in np.flatnonzero(np.bincount(codes)) if code}

    def offsets(self, size: int) -> Array:
        """The index in the buffer of each element of this size."""
        first = (self.pages - _PAGES_IN_SPAN // 2) * (PAGE // size)
        return (first[:, None] + np.arange(PAGE // size)).reshape(-1)

    def hazards(self, among: Array | None = None) -> Iterator[Hazard]:
        """What stored poison, or bytes that came from unwritten memory."""
        flaws = self.flaws if among is None else self.flaws * among
        execution = self.region.execution
        for number in np.flatnonzero(np.bincount(flaws)):
            if number > UNDEFINED:
                kind, what, statement = execution.reasons[int(number)]
                writer = int(self.column("writer")[(flaws == number).argmax()])
                who = describe_item(*divmod(writer, MOST_ITEMS), execution.wave)
                place = (statement.function, str(statement)) if statement else (execution.function, "a store")
                yield Hazard(kind, f"{what} reaches {self.region.name}", *place, who)


def written_pages(region: GlobalRegion) -> Array:
    if not region.ledger.is_written:
        return np.zeros(0, np.int64)
    pages = region.pages()
    cells = region.ledger.columns["element"].reshape(-1, PAGE // region.ledger.cell)
    found: Array = pages[np.asarray(cells.any(axis=1))[region.page_starts(pages) // PAGE]]
    return found


def snapshots(region: GlobalRegion, pages: Array) -> dict[int, Snapshot]:
    """By trial."""
    trials, within = np.divmod(pages, _PAGES_IN_SPAN)
    return {trial: Snapshot(region, trial, within[trials == trial]) for trial in sorted(set(trials.tolist()))}


def stored_hazards(execution: Execution) -> Iterator[tuple[int, Hazard]]:
    """With their trials."""
    for region in execution.regions.values():
        if region.flaws is not None:
            for trial, snapshot in snapshots(region, written_pages(region)).items():
                yield from ((trial, hazard) for hazard in snapshot.hazards())


def outputs(execution: Execution) -> dict[int | str, GlobalRegion]:
    """An argument's buffer by its address, and a variable by its name, since its address can change."""
    variables = execution.program.allocations
    return {region.name if at in variables else at: region for at, region in execution.regions.items()}


def paired(old: Execution, new: Execution) -> Iterator[tuple[int | str, Snapshot, Snapshot]]:
    """What either side wrote, buffer by buffer and trial by trial."""
    olds, news = outputs(old), outputs(new)
    for key in {**olds, **news}:
        regions = [side[key] for side in (olds, news) if key in side]
        if not any(region.ledger.is_written for region in regions):
            continue
        if len(regions) == 1 or regions[0].size != regions[1].size:
            raise CannotRun(
                f"{regions[0].name} is written, but the other side has nothing like it. Review by hand."
            )
        pages = np.union1d(*map(written_pages, regions))
        for trial, before in snapshots(regions[0], pages).items():
            yield key, before, Snapshot(regions[1], trial, before.pages)


def shown(bits: Array, element: str) -> str:
    """One value, with the digits that tell it from its neighbours."""
    if element not in FLOATS:
        return str(element_width(element).signed(bits)[0])
    return str(bits.view(FLOATS[element].dtype)[0] if element[0] == "f" else FLOATS[element].read(bits)[0])


class Mismatch:
    """The elements of one type, in one buffer and trial, whose bits differ."""

    def __init__(self, key: int | str, old: Snapshot, new: Snapshot, element: str, written: Array) -> None:
        self.key, self.old, self.new, self.element = key, old, new, element
        self.format, dtype = FLOATS.get(element), element_width(element).dtype
        self.size = dtype.itemsize
        self.written = np.flatnonzero(written.view(dtype))
        self.before, self.after = (side.data.view(dtype)[self.written] for side in (old, new))
        trusted = (old.flaws == 0).view(np.uint8) * np.uint8(255)
        self.is_undefined = reasons((new.flaws & trusted).view(dtype)[self.written]) == UNDEFINED
        trusted = (trusted * (new.flaws == 0)).view(dtype)[self.written]
        self.differs = ((self.before ^ self.after) & trusted != 0) | self.is_undefined
        if self.format:
            self.differs &= ~(np.isnan(self._numbers[0]) & np.isnan(self._numbers[1]))
        self.unexplained = self.differs
        self.is_unstable = False
        """Whether all that is unexplained also changes when the old side is shaken."""

    @cached_property
    def _numbers(self) -> tuple[Array, Array]:
        assert self.format
        return self.format.read(self.before).astype(np.float64), self.format.read(self.after).astype(
            np.float64
        )

    @cached_property
    def is_written_by(self) -> tuple[Array, Array]:
        old, new = (
            side.column("element").view(self.before.dtype)[self.written] != 0 for side in (self.old, self.new)
        )
        return old, new

    @property
    def is_one_sided(self) -> bool:
        return not (self.unexplained & self.is_written_by[0] & self.is_written_by[1]).any()

    @cached_property
    def _error(self) -> Array:
        return self._distance(self._numbers[1])

    def _distance(self, numbers: Array) -> Array:
        """From the old results. An infinity counts as the largest number, since rounding can overflow."""
        assert self.format
        limit = self.format.largest
        distance: Array = np.abs(np.clip(numbers, -limit, limit) - np.clip(self._numbers[0], -limit, limit))
        return distance

    @cached_property
    def _scale(self) -> Array:
        """Each result's magnitude, or the typical one if that is larger, as it is after cancellation."""
        magnitudes = np.abs(self._numbers[0])
        finite = magnitudes[np.isfinite(magnitudes)]
        typical = np.partition(finite, len(finite) // 2)[len(finite) // 2] if len(finite) else 0
        assert self.format
        return np.clip(magnitudes, typical, self.format.largest)

    @property
    def ulps(self) -> float:
        assert self.format
        errors = (self._error / self.format.ulp(self._scale))[self.differs & np.isfinite(self._error)]
        return float(errors.max(initial=0))

    def allow_rounding(self, noise: Array | float = 0) -> None:
        if self.format:
            own = self.format.ulp(np.minimum(np.abs(self._numbers[0]), self.format.largest))
            reordering = _REORDERING * min(self.format.epsilon, FLOATS["f32"].epsilon) * self._scale
            is_close = self._error <= own + reordering + _NOISE_MARGIN * noise
            both = self.is_written_by[0] & self.is_written_by[1]
            self.unexplained = self.unexplained & ~(is_close & both & ~self.is_undefined)

    @property
    def _traits(self) -> set[str]:
        return self.old.region.execution.program.traits

    def may_be_noise(self) -> bool:
        """Whether it is worth running the old side again to find out."""
        if self._traits >= {"atomics", "polls"}:
            return True
        if (
            "rounds" not in self._traits
            or not (self.is_written_by[0] & self.is_written_by[1])[self.unexplained].all()
        ):
            return False
        if not self.format:
            return bool(self.unexplained.sum() <= 1 + len(self.written) // 20)
        is_gross = ~(self._error <= self._scale / 4)
        return bool((is_gross & self.unexplained).sum() <= 1 + len(self.written) // 20)

    def allow_noise(self, shaken: Sequence[Snapshot]) -> None:
        """Allows for how far the old side's own results move when it rounds at random."""
        samples = [each.data.view(self.before.dtype)[self.written] for each in shaken]
        if not samples:
            return
        if not self.format or self._traits >= {"atomics", "polls"}:
            moved = np.any([sample != self.before for sample in samples], axis=0)
            self.is_unstable = moved[self.unexplained].mean() > (0.9 if "polls" in self._traits else 0.999)
        if self.format:
            moves = np.max(
                [self._distance(self.format.read(each).astype(np.float64)) for each in samples], axis=0
            )
            # The last rounding is allowed for already, and must not be multiplied by the margin.
            moves = np.maximum(np.nan_to_num(moves) - self.format.ulp(np.abs(self._numbers[0])), 0)
            self.allow_rounding(np.maximum(moves, np.median(moves)))

    def waive(self, signed_zeros: bool, infinities: bool) -> None:
        """For special values. Otherwise -0 differs from 0, and one result that is not finite from another."""
        if self.format:
            before, after = self._numbers
            zeros = (before == 0) & (after == 0)
            waived = zeros & signed_zeros | ~np.isfinite(before) & ~np.isfinite(after) & infinities
            self.differs = self.differs & ~waived
            self.unexplained = (self.unexplained | zeros) & self.differs


def mismatches(key: int | str, old: Snapshot, new: Snapshot) -> list[Mismatch]:
    found, taken = [], np.zeros(len(old.data), bool)
    # Where the sides disagree on the type, one of them only copies bits.
    for element, written in sorted(
        [*old.types.items(), *new.types.items()], key=lambda each: each[0] not in FLOATS
    ):
        written = (written | new.types.get(element, False)) & ~taken
        if written.any():
            taken |= written
            found.append(Mismatch(key, old, new, element, written))
    return [each for each in found if each.differs.any()]
