"""What a search box finds. Letter case is ignored, and every word must match."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from string import ascii_lowercase, digits
from typing import Annotated

from fastapi import Query
from sqlalchemy import ColumnElement, SQLColumnExpression, Text, func, true

from harness.ids import Selection

SearchText = Annotated[str, Query(max_length=2000)]

_MOST_WORDS = 10
_WILDCARD = re.compile(r"[*?]|\[.*\]")
_TOKEN = re.compile(r"\*+|\[!?+\]?+[^\]]*\]|.")  # As `fnmatch` reads a glob.
_PLAIN = ascii_lowercase + digits + "=,/#_"  # No database gives these a meaning.
_CAUSE = re.compile(r"[0-9a-f]{6,12}")


@dataclass(frozen=True)
class Word:
    """Any part of a case id, such as an arch; a glob, which may start at any part; or the id of a cause."""

    text: str

    @cached_property
    def may_be_a_cause(self) -> bool:
        return bool(_CAUSE.fullmatch(self.text))

    @property
    def like(self) -> str:
        """A pattern for SQL's LIKE that every matching case id fits. Its escape character is `!`."""
        escaped = re.sub(r"[!%_]", r"!\g<0>", self.text.rstrip("/"))
        return "%" + _WILDCARD.sub(lambda found: "_" if found[0] == "?" else "%", escaped) + "%"

    def fits_as_glob(self, case: SQLColumnExpression[str], is_sqlite: bool) -> ColumnElement[bool]:
        """Every matching case id meets this condition. Unlike LIKE, it knows brackets and where parts end."""
        if not self._globs:
            return true()
        any_run, any_one = ("*", "?") if is_sqlite else (".*", ".")
        pieces = (
            any_run if token[0] == "*" else _one_character(token) or any_one
            for token in _TOKEN.findall(self.text.rstrip("/"))
        )
        start = "" if self.text.startswith("*") else "[/,]"
        pattern, parts = f"{start}{''.join(pieces)}[/#]", "/" + func.lower(case, type_=Text) + "/"
        return parts.bool_op("GLOB")(f"*{pattern}*") if is_sqlite else parts.regexp_match(pattern)

    def finds(self, case: str, causes: str = "") -> bool:
        if self._globs:
            return case.lower() in self._globs
        return self.text in case.lower() or (self.may_be_a_cause and f" {self.text}" in f" {causes}")

    @cached_property
    def _globs(self) -> Selection | None:
        is_glob = _WILDCARD.search(self.text)
        return Selection([start + self.text for start in ("", "*/", "*,")]) if is_glob else None


def _one_character(token: str) -> str:
    """What fits at least the same characters, in GLOB and in a regular expression. Empty if any may."""
    if len(token) == 1:
        return token if token in _PLAIN else ""
    fitting = "".join(each for each in map(chr, range(128)) if fnmatchcase(each, token))
    if fitting and token.isascii() and set(fitting) <= set(_PLAIN):
        return f"[{fitting}]"
    # Listing what it excludes needs no escapes: `[!a-c]` gives `[^abc]`.
    excluded = "".join(each for each in _PLAIN if each not in fitting)
    return excluded and f"[^{excluded}]"


def words_of(text: str) -> list[Word]:
    return [Word(word) for word in text.lower().split()[:_MOST_WORDS]]
