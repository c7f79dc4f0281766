"""A diff's rows on a terminal, with the changed tokens marked."""

from collections.abc import Iterable, Mapping

from harness.causes.diff.model import Diff, Row, Signature
from harness.causes.diff.tokens import changed_spans
from harness.report.terminal import Span, Terminal, printable

WIDTH = 150
_COLOURS = {"-": "red", "+": "green", "~": "cyan", "!": "yellow"}


def print_rows(terminal: Terminal, rows: Iterable[Row], indent: str = "", carets: bool = False) -> None:
    for row in rows:
        print_row(terminal, row, indent, carets=carets)


def print_row(terminal: Terminal, row: Row, indent: str = "", note: str = "", carets: bool = False) -> None:
    """With `carets`, the line is not cut, and without colours a second line marks it."""
    colour, text = _COLOURS.get(row.sign, ""), row.text
    marks = changed_spans(text, row.counterpart) if row.counterpart is not None else []
    width = 40 * WIDTH if carets or row.sign == "!" else WIDTH
    # A long line is cut around its first change, and at the same place on both sides.
    first = _common_prefix(text, row.counterpart or "")
    start = first - width // 3 if first > 2 * width // 3 and len(text) > width else 0
    end = start + width

    spans: list[Span] = [(f"{indent}{row.sign} {'…' if start else ''}", colour)]
    under, at = " " * len(spans[0][0]), start
    for begin, stop in marks:
        begin, stop = max(begin, at), min(stop, end)
        if begin < stop:
            spans += [(text[at:begin], colour), (text[begin:stop], f"{colour} marked")]
            under += " " * len(printable(text[at:begin])) + "^" * len(printable(text[begin:stop]))
            at = stop
    spans += [
        (text[at:end] + ("…" if len(text) > end else ""), colour),
        (f"   [{note}]" if note else "", "dim"),
    ]
    terminal.say(*spans)
    if carets and "^" in under and not terminal.colours:
        terminal.say(under)


def _common_prefix(one: str, other: str) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )


def print_diff(
    terminal: Terminal,
    diff: Diff,
    causes: Mapping[Signature, str],
    only: str | None = None,
    most: int | None = None,
) -> None:
    """Each changed line with its context and the ids of its causes. With `only`, that cause's lines."""
    notes: dict[int, dict[str, None]] = {}
    for edit in diff.edits:
        if only is None or causes.get(edit.signature) == only:
            for entry in edit.entries:
                notes.setdefault(entry, {})[causes.get(edit.signature, "")] = None
    changed = sorted(notes)[:most]
    near = diff.around(changed)
    last, heading = -2, None
    for entry in sorted(near):
        rows = diff.rows(entry)
        if entry != last + 1 or rows[0].section != heading:
            heading = rows[0].section
            terminal.say((f"@@ {heading}".rstrip(), "cyan"))
        last = entry
        for row in rows:
            note = " ".join(notes.get(entry, ())) if row is rows[-1] and not only else ""
            print_row(terminal, row, note=note.strip(), carets=True)
    if len(changed) < len(notes):
        terminal.say((f"… {len(notes) - len(changed):,} more changed lines", "dim"))
