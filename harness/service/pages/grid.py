"""Family × arch × flavor, for the heat map and for coverage. Totals come from pin files, never from pins."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, select

from harness import ids
from harness.pins.db.columns import AnyRow
from harness.pins.db.models import ProjectRow
from harness.service import pinfiles
from harness.service.models import RunRow

GridColumn = tuple[str, str]

_MOST_FAMILIES = 40
_SHADES = 4


class Cell(NamedTuple):
    arch: str
    flavor: str
    part: int  # Changed, or refused.
    pins: int
    span: int = 1  # Columns.

    @property
    def shade(self) -> int:
        return -(-_SHADES * self.part // max(self.pins, self.part, 1))


@dataclass(frozen=True)
class Grid:
    archs: Mapping[str, list[str]]  # With the flavors of each.
    rows: Mapping[str, list[Cell]]  # By family.


def grid(counts: Mapping[str, Mapping[GridColumn, tuple[int, int]]]) -> Grid:
    """A family that does not vary by flavor has one cell across all the flavors of an arch."""
    spanning = {name for name, row in counts.items() if all(flavor == ids.NO_AXIS for _, flavor in row)}
    columns = {axes for name, row in counts.items() if name not in spanning for axes in row}
    flavored = {arch for arch, _ in columns}
    columns |= {axes for name in spanning for axes in counts[name] if axes[0] not in flavored}
    archs: dict[str, list[str]] = defaultdict(list)
    for arch, flavor in sorted(columns, key=_naturally):
        archs[arch].append(flavor)
    narrow = [(arch, flavor, 1) for arch, flavors in archs.items() for flavor in flavors]
    wide = [(arch, ids.NO_AXIS, len(flavors)) for arch, flavors in archs.items()]
    rows = {
        name: [
            Cell(arch, flavor, *row.get((arch, flavor), (0, 0)), span)
            for arch, flavor, span in (wide if name in spanning else narrow)
        ]
        for name, row in counts.items()
    }
    return Grid(archs, rows)


def blocks(places: Iterable[GridColumn]) -> list[tuple[list[str], list[str]]]:
    """The same pairs in short: each block is every one of its archs with every one of its flavors."""
    flavors: dict[str, list[str]] = defaultdict(list)
    for arch, flavor in sorted(places, key=_naturally):
        flavors[arch].append(flavor)
    archs: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for arch, its_flavors in flavors.items():
        archs[tuple(its_flavors)].append(arch)
    return [(alike, list(its_flavors)) for its_flavors, alike in archs.items()]


def _naturally(axes: GridColumn) -> list[tuple[str, str]]:
    """gfx90a, gfx942, gfx1151."""
    padded = (re.sub(r"\d[\da-f]*", lambda number: number[0].zfill(8), name) for name in axes)
    return list(zip(padded, axes, strict=True))


def counts_of(file: AnyRow) -> dict[GridColumn, tuple[int, int]]:
    """The refused pins, and all of them."""
    return {(arch, flavor): (refused, pins) for arch, flavor, pins, refused in file.cells}


def trunk_digests(connection: Connection, project: str) -> Mapping[str, str]:
    return connection.scalar(select(ProjectRow.pin_files).where(ProjectRow.name == project)) or {}


def files(
    connection: Connection, project: str, digests: Mapping[str, str], families: Iterable[str]
) -> dict[str, AnyRow]:
    wanted = {family: digests[family] for family in families if family in digests}
    known = pinfiles.indexed(connection, project, wanted.values())
    return {family: known[digest] for family, digest in wanted.items() if digest in known}


@dataclass(frozen=True)
class HeatMap:
    grid: Grid
    left_out: list[str]  # Families with fewer changes than those shown.
    unchanged: int


def heat_map(connection: Connection, run: AnyRow, places: Mapping[str, int], chosen: str) -> HeatMap:
    """The `chosen` family has a row, however few changes it has."""
    changed: dict[str, Counter[GridColumn]] = defaultdict(Counter)
    for place, count in places.items():
        if "/" in place:  # Rules have no arch.
            changed[ids.family_of(place)][ids.axes_of(place)] += count
    widest = sorted(changed, key=lambda family: (family != chosen, -changed[family].total(), family))
    families = sorted(widest[:_MOST_FAMILIES])
    digests = connection.scalar(select(RunRow.pin_files).where(RunRow.id == run.id)) or {}
    pinned = {name: counts_of(row) for name, row in files(connection, run.project, digests, families).items()}
    counts = {
        family: {
            axes: (changed[family][axes], pinned.get(family, {}).get(axes, (0, 0))[1])
            for axes in {*changed[family], *pinned.get(family, ())}
        }
        for family in families
    }
    return HeatMap(grid(counts), sorted(widest[_MOST_FAMILIES:]), len(digests.keys() - changed.keys()))
