"""One line of a diff as HTML: its syntax coloured and its changed tokens marked."""

import re
from html import escape

from markupsafe import Markup
from rapidfuzz.distance import Prefix

from harness.causes.diff.model import Row
from harness.causes.diff.tokens import changed_spans
from harness.report.html.escaping import visible

WIDTH = 2000
_MARGIN = 200

# One pattern serves IR, assembly and JSON. A group's name is its class in the style sheet.
_SYNTAX = re.compile(
    r"""
      (?P<str>"[^"]*")
    | (?P<sym>[@!\#][-\w$.]+ | @"[^"]*")
    | (?P<var>%[-\w$.]+ | %"[^"]*" | \b[vsa](?:\d+\b|\[\d+:\d+\]))
    | (?P<type>\b(?:i\d+|half|bfloat|float|double|ptr|void|label|addrspace)\b)
    | (?P<num>-?\b\d[\w.+]* | \b(?:true|false|null|poison|undef|zeroinitializer)\b)
    | (?P<word>[\w$.]+)
    """,
    re.VERBOSE,
)
_OPERATION = re.compile(r"\s*(?:%\S+ = )?([a-z][\w.]*)(?: |$)")


def highlighted(row: Row, width: int = WIDTH) -> Markup:
    """A long line is cut around its first change, at the same place on both sides, and says what is cut."""
    text, other, start = row.text, row.counterpart, 0
    if other is not None and max(len(text), len(other)) > width:
        start = max(0, Prefix.similarity(text, other) - min(_MARGIN, width // 4))
    shown = text[start : start + width]
    # Compared past the cut, which falls on another token of each side and would look like a change.
    wider = slice(start, start + width + _MARGIN)
    spans = changed_spans(text[wider], other[wider]) if other is not None else []
    marks = [(begin, min(end, width)) for begin, end in spans if begin < width]
    operation = found.start(1) if (found := _OPERATION.match(shown)) else -1

    parts, at = [_cut(start)], 0
    for begin, end in marks:
        parts += [_coloured(shown[at:begin], operation - at), "<mark>"]
        parts += [_coloured(shown[begin:end], operation - begin), "</mark>"]
        at = end
    rest = text[start + width :]
    parts += [_coloured(shown[at:], operation - at), _cut(len(rest), not (other or text).endswith(rest))]
    return Markup("".join(parts))


def _cut(characters: int, differs: bool = False) -> str:
    words = f"{characters:,} characters{', with more changes' * differs}"
    return f'<span class="cut">… {words} …</span>' if characters else ""


def _coloured(text: str, operation: int) -> str:
    parts, at = [], 0
    for token in _SYNTAX.finditer(text):
        name = "op" if token.start() == operation else token.lastgroup
        if name != "word":
            parts += [_safe(text[at : token.start()]), f'<span class="{name}">{_safe(token[0])}</span>']
            at = token.end()
    return "".join(parts) + _safe(text[at:])


def _safe(text: str) -> str:
    return escape(visible(text))
