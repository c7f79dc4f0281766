"""What the differs produce, whatever the kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

CONSTANT = "constant"
"""The detail of a signature whose value is a pair of constants."""


class Row(NamedTuple):
    sign: str  # `-`, `+`, `~` for what kept its text but not its place, or a space.
    text: str
    section: str = ""
    counterpart: str | None = None  # The other side of a changed line, so that tokens can be marked.


class Signature(NamedTuple):
    """What an edit is, with all that may vary from case to case left out or set apart."""

    title: str  # Equal titles and details are the same edit, apart from its constants.
    detail: str = ""
    value: str = ""  # The constants, as in `8 → 16`.
    site: str = ""  # Values that do not recur merge only where this is equal.
    context: str = ""  # May vary, unless nearly all cases agree on it: then the others are strays.
    variant: str = ""  # Only listed, for the reviewer.
    kin: str = ""  # The same change, whatever the operation.
    lost: str = ""  # The words that it takes out of a line.
    everywhere: bool = False  # Whether no line has those words any more.
    declared: tuple[str, ...] = ()  # What came or went with it, as `+@name` or `-@name`.
    rewrite: str = ""  # The detail of the rewrite that it is, or is part of.
    traits: tuple[str, ...] = ()  # Each is like `context`, but needs far more cases to agree on it.

    @property
    def pattern(self) -> tuple[str, str]:
        return self.title, self.detail


class Edit(NamedTuple):
    signature: Signature
    entries: Sequence[int]  # The most telling first.
    place: int  # Edits that always share a place, in the same cases, are one cause.


@dataclass(frozen=True)
class Diff:
    """Both sides, aligned into entries. Every entry that differs is in at least one edit."""

    size: int
    rows: Callable[[int], list[Row]]
    edits: list[Edit]
