"""The part of a diff that a page shows. Only those rows are built and highlighted."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from markupsafe import Markup

from harness.causes.diff.model import Diff, Row, Signature
from harness.report.html.highlight import WIDTH, highlighted
from harness.wording import counted

CONTEXT = 3
_CHARACTERS_PER_ENTRY = 250  # On average. Fewer entries are shown where lines are longer.
_EXAMPLE_WIDTH = 400
_MOST_FOREIGN = 3  # With more lines of other causes, those away from the page's own are folded.


class PageLine(NamedTuple):
    sign: str
    html: Markup
    number: int | None = None  # Its place in the aligned texts.
    causes: tuple[str, ...] = ()
    foreign: bool = False  # Whether only other causes than the page's changed it.


@dataclass
class Hunk:
    hidden: range  # The entries between it and the hunk before.
    hidden_changes: int
    hidden_foreign: int  # The hidden lines that only other causes changed, where those are folded.
    section: str
    entries: list[list[PageLine]] = field(default_factory=list)

    @property
    def lines(self) -> list[PageLine]:
        return [line for entry in self.entries for line in entry]

    @property
    def sides(self) -> Iterator[tuple[PageLine | None, PageLine | None]]:
        """Old beside new. Lines that went stand beside those that came in their place."""
        went: list[PageLine] = []
        came: list[PageLine] = []
        for entry in self.entries:
            if len(entry) == 1 and entry[0].sign in "-+":
                (went if entry[0].sign == "-" else came).append(entry[0])
                continue
            yield from zip_longest(went, came)
            yield from zip_longest(*([line for line in entry if line.sign != sign] for sign in "+-"))
            went, came = [], []
        yield from zip_longest(went, came)


@dataclass(frozen=True)
class DiffWindow:
    hunks: list[Hunk]  # The last has no lines if the text goes on.
    start: int
    changed: int
    foreign: int

    @property
    def left_out(self) -> int:
        return sum(hunk.hidden_changes for hunk in self.hunks)


def shown(
    diff: Diff,
    cause_of: Callable[[Signature], str | None] = lambda _: None,
    own: str | None = None,
    opened: Sequence[range] = (),
    start: int | None = None,
    most: int = 1000,
) -> DiffWindow:
    """Up to `most` entries from `start`: the changed, their context and the `opened`."""
    causes = _causes_by_entry(diff, cause_of)
    foreign = {entry for entry, named in causes.items() if own and named and own not in named}
    folded = sorted(foreign) if _MOST_FOREIGN < len(foreign) < len(causes) else []
    changed = sorted(causes.keys() - folded)
    wanted = {n for entry in changed for n in range(entry - CONTEXT, entry + CONTEXT + 1)}
    for each in opened:
        wanted.update(each[:most])
    entries = sorted(n for n in wanted if 0 <= n < diff.size)
    if start is None:  # What the page is about must be on it.
        first = next((entry for entry in changed if own in causes[entry]), 0)
        start = first - CONTEXT if bisect_left(entries, first) > most // 2 else 0

    def hunk(hidden: range, section: str) -> Hunk:
        return Hunk(hidden, _count_within(changed, hidden), _count_within(folded, hidden), section)

    hunks: list[Hunk] = []
    following, room = 0, most * _CHARACTERS_PER_ENTRY
    for entry in entries[bisect_left(entries, start) :][:most]:
        rows = diff.rows(entry)
        if not hunks or entry != following or _is_new_function(rows[0].section, hunks[-1].section):
            hunks.append(hunk(range(following, entry), rows[0].section))
        named, is_foreign = tuple(causes.get(entry, ())), entry in foreign
        lines = [PageLine(row.sign, highlighted(row), entry + 1, named, is_foreign) for row in rows[:most]]
        hunks[-1].entries.append([*lines, *_more(len(rows) - most)])
        following = entry + 1
        if (room := room - sum(min(len(row.text), WIDTH) for row in rows)) < 0:
            break
    if following < diff.size:
        hunks.append(hunk(range(following, diff.size), ""))
    return DiffWindow(hunks, start, len(changed), len(foreign))


def _count_within(entries: Sequence[int], within: range) -> int:
    return bisect_left(entries, within.stop) - bisect_left(entries, within.start)


def _is_new_function(section: str, before: str) -> bool:
    return section != before and section.startswith("@")


def _causes_by_entry(diff: Diff, cause_of: Callable[[Signature], str | None]) -> dict[int, dict[str, None]]:
    by_signature = {each: cause_of(each) for each in {edit.signature for edit in diff.edits}}
    found: dict[int, dict[str, None]] = {}
    for edit in diff.edits:
        for entry in edit.entries:
            named = found.setdefault(entry, {})
            if cause := by_signature[edit.signature]:
                named[cause] = None
    return found


class Excerpt(NamedTuple):
    case: str
    lines: list[PageLine]


def excerpts(samples: Iterable[tuple[str, Sequence[Row], int]], room: int = 10) -> list[Excerpt]:
    """A cause's examples. Each sample is a case, its rows, and how many more it has."""
    found: list[Excerpt] = []
    left_out = 0
    for case, rows, omitted in samples:
        if taken := rows[:room]:
            if not found or found[-1].case != case:
                found.append(Excerpt(case, []))
            found[-1].lines.extend(PageLine(row.sign, highlighted(row, _EXAMPLE_WIDTH)) for row in taken)
        room -= len(taken)
        left_out += len(rows) - len(taken) + omitted
    if found:
        found[-1].lines.extend(_more(left_out))
    return found


def _more(lines: int) -> list[PageLine]:
    return [PageLine("…", Markup.escape(counted(lines, "more line")))] if lines > 0 else []
