"""Reads what an execution left in global memory, and compares it with another's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.lanes.errors import CannotRun
from harness.lanes.ir.formats import FLOATS, Array, element_width
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.layout import MOST_ITEMS, describe_item
from harness.lanes.machine.regions import BUFFER_SPAN, PAGE, GlobalRegion
from harness.lanes.machine.values import UNDEFINED
from harness.lanes.verdicts import Hazard

_PAGES_IN_SPAN = BUFFER_SPAN // PAGE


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

    @property
    def has_numbers(self) -> bool:
        """Whether anything but NaN was written."""
        return any(
            name not in FLOATS or not np.isnan(FLOATS[name].read(_elements(self.data, written, name))).all()
            for name, written in self.types.items()
        )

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


def _elements(data: Array, written: Array, name: str) -> Array:
    dtype = element_width(name).dtype
    return data.view(dtype)[written.view(dtype) != 0]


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


def groups_that_wrote(execution: Execution) -> dict[int, int]:
    """By trial, how many workgroups there are up to the last one that left a result."""
    found: dict[int, int] = {}
    for region in execution.regions.values():
        for trial, snapshot in snapshots(region, written_pages(region)).items():
            found[trial] = max(found.get(trial, 0), int(snapshot.column("writer").max()) // MOST_ITEMS + 1)
    return found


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
