"""Which of very many causes get a line on the first screen, and what is said of the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.causes.diff.sequences import grouped
from harness.causes.grouping.cause import Cause
from harness.kinds import BUILT_IN, compiles, is_assembly
from harness.wording import clipped, counted, listed

_LINES, _LINES_AFTER_IR = 20, 6


class Chapter(NamedTuple):
    """The causes of one kind of artifact."""

    title: str
    listed: list[Cause]
    notes: list[str]


def overview(causes: Sequence[Cause], kinds: Mapping[str, str]) -> Iterator[Chapter]:
    """`kinds` has each diffed case's kind. IR comes before assembly, which mostly follows from it."""
    by_kind = grouped(causes, lambda cause: kinds.get(cause.cases[0], "") if cause.cases else "")
    for kind in sorted(by_kind, key=lambda kind: (kind != "", not compiles(kind), kind)):
        found = by_kind[kind]
        room = _LINES_AFTER_IR if is_assembly(kind) and any(map(compiles, by_kind)) else _LINES
        # Rewrites all read alike, so they get lines of their own only if there is room for everything.
        shown = found if len(found) <= room else [cause for cause in found if cause.has_pattern][:room]
        ids = {cause.id for cause in shown}
        notes = [*_declared(found), *_left_out([cause for cause in found if cause.id not in ids])]
        title = f"{_title(kind)}: {counted(len(found), 'cause')}" if len(by_kind) > 1 else ""
        yield Chapter(title, shown, notes)


def _title(kind: str) -> str:
    return BUILT_IN[kind].title if kind in BUILT_IN else kind or "Cases"


def edit_lines(cause: Cause, most: int) -> list[str]:
    """The edits that a cause joins, one to a line."""
    edits = list(cause.edits or [cause.summary])
    return edits if len(edits) <= most else [*edits[: most - 1], counted(len(edits) - most + 1, "more edit")]


def _declared(causes: list[Cause]) -> Iterator[str]:
    """A new intrinsic arrives in other code in each kernel, so no one cause shows how far it reaches."""
    cases: dict[str, set[str]] = defaultdict(set)
    for cause in causes:
        for symbol, having in cause.declared.items():
            cases[symbol] |= having
    widest = sorted(cases, key=lambda symbol: (-len(cases[symbol]), symbol))
    for sign, words in (("+", "now called"), ("-", "no longer called")):
        if names := [f"{clipped(s[2:])} ({len(cases[s]):,})" for s in widest if s[0] == sign]:
            yield f"{words}: {listed(names)}"


def _left_out(causes: list[Cause]) -> Iterator[str]:
    if patternless := sorted({case for cause in causes if not cause.has_pattern for case in cause.cases}):
        yield f"rewritten, with no pattern: {listed(patternless)}"
    if rest := [cause for cause in causes if cause.has_pattern]:
        yield f"and {counted(len(rest), 'more cause')}, none in more than {len(rest[0].cases):,}; see --json"
