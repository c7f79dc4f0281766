"""Writing to a terminal or a CI log. Whatever users and emitters wrote stays text."""

import os
import re
import sys
from collections.abc import Sequence
from itertools import zip_longest
from operator import add
from typing import TextIO

# Controls, surrogates, and the marks that reverse or break a line of text.
_UNPRINTABLE = re.compile("[\0-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
# What a CI runner would obey.
_LOG_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[|vso\[|teamcity\[)")
_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36", "marked": "7"}

Span = str | tuple[str, str]
"""Text, or text with its styles."""


def printable(text: str) -> str:
    text = _UNPRINTABLE.sub(lambda m: ascii(m[0])[1:-1], text)
    return _LOG_COMMAND.sub(r"\1\2 ", text)


class Terminal:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        wanted = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        self.colours = not os.environ.get("NO_COLOR") and (wanted or bool(os.environ.get("FORCE_COLOR")))

    def say(self, *spans: Span) -> None:
        """One line."""
        pairs = [(span, "") if isinstance(span, str) else span for span in spans]
        if not self.colours:
            pairs = [("".join(text for text, _ in pairs), "")]
        self._stream.write("".join(_styled(printable(text), styles) for text, styles in pairs) + "\n")

    def say_each(self, texts: Sequence[str], remarks: Sequence[str] = ()) -> None:
        """A line for each text, perhaps with a dim remark. It is many times as quick as `say`."""
        lines = list(map(add, texts, remarks, strict=True)) if remarks else texts
        joined = "\n".join(lines)
        if "::" in joined or "##" in joined or not all(map(str.isprintable, lines)):
            for text, remark in zip_longest(texts, remarks, fillvalue=""):
                self.say(text, (remark, "dim"))
        elif self.colours and remarks:
            self._stream.write(
                "".join([f"{t}{_styled(r, 'dim')}\n" for t, r in zip(texts, remarks, strict=True)])
            )
        elif lines:
            print(joined, file=self._stream)

    def quote(self, text: str, indent: str, most: int | None = None) -> None:
        """The last lines of what a program printed."""
        lines = text.rstrip().split("\n") if text.strip() else []
        if most and len(lines) > most:
            self.say((f"{indent}| … {len(lines) - most:,} earlier lines", "dim"))
        for line in lines[-most if most else 0 :]:
            self.say((f"{indent}| ", "dim"), line.rstrip("\r")[:500])


def _styled(text: str, styles: str) -> str:
    return f"\x1b[{';'.join(_CODES[s] for s in styles.split())}m{text}\x1b[0m" if styles and text else text
