"""Each kernel's registers, occupancy and instructions along the trunk's pins, from the evidence of runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, Text, and_, cast, func, select

from harness.llvm.machine import INSTRUCTIONS, columns
from harness.pins.db.connection import among
from harness.service.models import ChangeRow, RunChangeRow, RunRow
from harness.service.pages.case_line import HistoryEntry

FIGURES = ("registers", "occupancy", INSTRUCTIONS)
_MOST_POINTS = 100


class Measured(NamedTuple):
    figures: Mapping[str, int]
    toolchain: str


class Dot(NamedTuple):
    x: float  # Both from 0 to 1.
    y: float
    value: int
    entry: HistoryEntry
    toolchain: str


@dataclass(frozen=True)
class Curve:
    figure: str
    dots: Sequence[Dot]

    @property
    def growth(self) -> float:
        first, last = self.dots[0].value, self.dots[-1].value
        return (last - first) / max(first, 1)

    @property
    def harm(self) -> float:
        return -self.growth if self.figure == "occupancy" else self.growth


@dataclass(frozen=True)
class Trend:
    case: str
    kernel: str
    curves: Mapping[str, Curve]  # By figure. One that fewer than two pins have is absent.
    pins: int  # That the trunk has had, measured or not.
    measured: int
    toolchains: Sequence[str]

    @property
    def harm(self) -> float:
        return max(curve.harm for curve in self.curves.values())


def trends(connection: Connection, project: str, lines: Mapping[str, Sequence[HistoryEntry]]) -> list[Trend]:
    """For each kernel that was measured at two pins or more, the most worsened first."""
    found = [
        trend
        for (case, kernel), by_digest in _measured(connection, project, list(lines)).items()
        if (trend := _trend(case, kernel, lines[case], by_digest)).curves
    ]
    return sorted(found, key=lambda trend: (-trend.harm, trend.case, trend.kernel))


def _measured(
    connection: Connection, project: str, cases: list[str]
) -> dict[tuple[str, str], dict[str, Measured]]:
    """By case and kernel, then by deciding digest. Forks are left out, as they write their own evidence."""
    latest = (
        select(RunChangeRow.change_id, func.max(RunChangeRow.run_id).label("run_id"))
        .join(ChangeRow)
        .join(RunRow)
        .where(ChangeRow.project == project, among(connection, ChangeRow.subject, cases), ~RunRow.from_fork)
        .where(cast(RunChangeRow.evidence, Text).contains('"kernels"'))
        .group_by(RunChangeRow.change_id)
        .subquery()
    )
    same_row = and_(RunChangeRow.change_id == latest.c.change_id, RunChangeRow.run_id == latest.c.run_id)
    query = select(ChangeRow.subject, ChangeRow.old, ChangeRow.new, RunChangeRow.evidence["machine_code"])
    query = (
        query.select_from(latest)
        .join(RunChangeRow, same_row)
        .join(ChangeRow, ChangeRow.id == latest.c.change_id)
    )
    found: dict[tuple[str, str], dict[str, Measured]] = defaultdict(dict)
    for case, old, new, code in connection.execute(query.order_by(latest.c.run_id)):
        # Assembly repeats the evidence of the IR that it was made from.
        kernels = {} if not code or code.get("source") else code.get("change", {}).get("kernels", {})
        for kernel, moves in kernels.items():
            pairs = columns(moves)
            for side, digest in enumerate((old, new)):
                figures = {name: pair[side] for name, pair in pairs.items()}
                found[case, kernel][digest] = Measured(figures, code.get("toolchain", ""))
    return found


def _trend(case: str, kernel: str, line: Sequence[HistoryEntry], by_digest: Mapping[str, Measured]) -> Trend:
    points = [(entry, by_digest[entry.digest]) for entry in line if entry.digest in by_digest]
    toolchains = list(dict.fromkeys(each.toolchain for _, each in points))
    # The first stays, since creep is measured from there.
    drawn = points if len(points) <= _MOST_POINTS else [points[0], *points[1 - _MOST_POINTS :]]
    curves = {
        figure: Curve(figure, dots) for figure in FIGURES if len(dots := list(_dots(drawn, figure))) > 1
    }
    return Trend(case, kernel, curves, sum(bool(entry.content) for entry in line), len(points), toolchains)


def _dots(points: Sequence[tuple[HistoryEntry, Measured]], figure: str) -> Iterator[Dot]:
    values = [each.figures[figure] for _, each in points if figure in each.figures]
    low, high = min(values, default=0), max(values, default=0)
    # The scale spans at least a fifth of the highest value, so that a small step looks small.
    span = max(high - low, high / 5, 1)
    for at, (entry, each) in enumerate(points):
        if (value := each.figures.get(figure)) is not None:
            y = 0.5 + (value - (low + high) / 2) / span
            yield Dot(at / max(len(points) - 1, 1), y, value, entry, each.toolchain)
