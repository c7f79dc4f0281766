"""The table of kernels in words, which every surface shares, and on a terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.causes.evidence.kernels import KernelRow, KernelTable, Total, is_hurt
from harness.causes.risk import Risk
from harness.llvm.machine import COLUMNS
from harness.report.evidence import Tone, risk_tone
from harness.report.terminal import Span, Terminal
from harness.wording import clipped, counted, listed

HEADINGS = ("kernel", "results", *COLUMNS)
_RESULTS: dict[str, Tone] = {"hazard": "bad", "differs": "bad", "rounding": "changed", "same": "good"}
_STYLES: dict[Tone, str] = {"bad": "red", "changed": "cyan", "good": "green", "plain": "", "detail": "dim"}
_MOST_FINDINGS, _MOST_CAVEATS = 3, 3
_CAUSES_ON_A_SCREEN = 4


class KernelCell(NamedTuple):
    text: str
    tone: Tone = "plain"


def table_title(table: KernelTable) -> str:
    is_whole = table.compiled == table.cases
    words = f"{table.compiled:,} of {counted(table.cases, 'case')} compiled"
    if table.toolchains:
        words += f" by {listed(table.toolchains, joint='; ')}"
    if table.identical:
        words += f"; {'the same machine code' if is_whole else 'no difference'} in {table.identical:,}"
    return words


def rows_to_read(table: KernelTable, most: int) -> list[KernelRow]:
    """A kernel with the same machine code needs no row, unless all of them fit."""
    return [row for row in table.rows if table.kernels <= most or row.risk is not Risk.IDENTICAL][:most]


def row_cells(row: KernelRow) -> list[KernelCell]:
    """One for each of `HEADINGS`. A figure that is not known is a dash."""
    name = f"{row.case} @{row.kernel}" if row.is_one_of_several else row.case
    results = row.results or "not run"
    if row.identical and row.results not in _RESULTS:
        results = "same code"
    figures = (_figure(column, row.figures.get(column)) for column in COLUMNS)
    return [KernelCell(name), KernelCell(results, _RESULTS.get(row.results, "plain")), *figures]


def row_findings(row: KernelRow) -> str:
    return listed(row.findings, _MOST_FINDINGS, "; ")


def table_notes(table: KernelTable, shown: int) -> Iterator[str]:
    """What follows the first `shown` rows."""
    if shown and (rest := table.kernels - shown):
        yield f"and {counted(rest, 'more kernel')}, none of them riskier"
    if table.left_out:
        yield f"this sample leaves out {counted(table.left_out, 'case')}; --evidence all compiles the rest"
    if table.totals:
        yield f"totals over the kernels where each changed: {'; '.join(map(_total, table.totals))}"
    for words, count, case in table.caveats[:_MOST_CAVEATS]:
        yield f"{words} (in {f'{count:,} cases, such as ' if count > 1 else ''}{case})"
    if rest := len(table.caveats[_MOST_CAVEATS:]):
        yield f"and {counted(rest, 'more such note')}"
    if skipped := list(_needing_no_reading(table)):
        yield f"needs no reading: {'; '.join(skipped)}"


def _needing_no_reading(table: KernelTable) -> Iterator[str]:
    for risk, count in table.harmless.items():
        yield f"{counted(count, 'case')} with the {risk.words}"
    if causes := [f"{name} ({clipped(summary, 36)})" for name, summary in table.harmless_causes]:
        yield f"{'causes' if len(causes) > 1 else 'cause'} {listed(causes)}"
    if table.following:
        yield f"the assembly of {counted(table.following, 'case')}, which follows from its IR"


def leads(table: KernelTable, causes: int) -> bool:
    """With more causes than fit a screen the table comes first, unless it has nothing to tell."""
    told = (row.results or row.findings for row in table.rows if row.risk is not Risk.IDENTICAL)
    return causes > _CAUSES_ON_A_SCREEN and (bool(table.totals) or any(told))


def print_kernels(terminal: Terminal, table: KernelTable, most: int) -> None:
    rows = rows_to_read(table, most)
    lines = [[KernelCell(heading, "detail") for heading in HEADINGS], *map(row_cells, rows)]
    widths = [max(len(cell.text) for cell in column) for column in zip(*lines, strict=True)]

    def spans(cells: list[KernelCell]) -> list[Span]:
        padded = [f"  {cell.text:<{width}}" for cell, width in zip(cells, widths, strict=True)]
        padded[-1] = padded[-1].rstrip()
        return [(text, _STYLES[cell.tone]) for text, cell in zip(padded, cells, strict=True)]

    terminal.say(("KERNELS", "bold"), f"  {table_title(table)}")
    terminal.say(*spans(lines[0]))
    for row, cells in zip(rows, lines[1:], strict=True):
        terminal.say(*spans(cells))
        if row.findings:
            terminal.say((f"      {clipped(row_findings(row), 240)}", _STYLES[risk_tone(row.risk)]))
    for note in table_notes(table, len(rows)):
        terminal.say(f"  {note}")
    terminal.say()


def _figure(column: str, pair: tuple[int, int] | None) -> KernelCell:
    if not pair:
        return KernelCell("-")
    old, new = pair
    if old == new:
        return KernelCell(f"{new:,}")
    # Fewer barriers are as likely to be a bug as a gain.
    is_bad = column == "barriers" or is_hurt(column, old, new)
    return KernelCell(f"{old:,} → {new:,}", "bad" if is_bad else "good")


def _total(total: Total) -> str:
    better, worse = ("fewer in", "more in") if total.column == "barriers" else ("helped", "hurt")
    return f"{total.column} {total.old:,} → {total.new:,} ({better} {total.helped:,}, {worse} {total.hurt:,})"
