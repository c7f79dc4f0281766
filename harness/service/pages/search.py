"""What a search box finds. Letter case is ignored, and every word must match."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from fastapi import Query

from harness.ids import Selection

SearchText = Annotated[str, Query(max_length=2000)]

_MOST_WORDS = 10
_WILDCARD = re.compile(r"[*?]|\[.*\]")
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

    def finds(self, case: str, causes: str = "") -> bool:
        if self._globs:
            return case.lower() in self._globs
        return self.text in case.lower() or (self.may_be_a_cause and f" {self.text}" in f" {causes}")

    @cached_property
    def _globs(self) -> Selection | None:
        is_glob = _WILDCARD.search(self.text)
        return Selection([start + self.text for start in ("", "*/", "*,")]) if is_glob else None


def words_of(text: str) -> list[Word]:
    return [Word(word) for word in text.lower().split()[:_MOST_WORDS]]
