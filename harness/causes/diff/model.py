"""What the differs produce, whatever the kind."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.causes.diff.dangerous_edit import DangerousEdit

CONSTANT = "constant"
"""The detail of a signature whose value is a pair of constants."""
REORDERED = "instructions reordered"
"""The title of every move that only changes the schedule."""
REGISTERS = "registers"
"""The detail of the one signature for all the register numbers of an assembly."""
CONTEXT = 3
"""How many entries a terminal shows on each side of a changed one."""


class Row(NamedTuple):
    sign: str  # `-`, `+`, `~` for a line that only moved, or a space.
    text: str
    section: str = ""
    counterpart: str | None = None  # The other side of a changed line, so that tokens can be marked.


class Position(NamedTuple):
    """Where an edit is in a sequence of accesses and barriers. It compares only within one sequence."""

    order: str
    at: int


class Signature(NamedTuple):
    """What an edit is, split into the part that names it and the parts that may vary by case.

    Take `%y = add i32 %x, 8`, which becomes `%y = add i32 %x, 16`, where a load gives `%x`:

        title    add                 With `detail`, this is the pattern. Other patterns are other edits.
        detail   constant
        value    8 → 16              A pair that recurs across cases is a cause of its own.
        site     _ = add T _ , #     Pairs that do not recur are one cause if they share a site.
        context  load                If nearly all cases agree on it, the others are set apart.
        kin      8 → 16              The same change to a `mul` in the same cases joins this cause.

    Local names are in no field, so `%b = add i32 %a, 8` in another kernel gives the same signature.
    """

    title: str
    detail: str = ""
    value: str = ""
    site: str = ""
    context: str = ""
    variant: str = ""  # Listed for the reviewer, and never a reason to set a case apart.
    kin: str = ""
    lost: str = ""  # The words that it takes out of a line.
    everywhere: bool = False  # Whether no line has those words any more.
    declared: tuple[str, ...] = ()  # What came or went with it, as `+@name` or `-@name`.
    rewrite: str = ""  # The detail of the rewrite that it is, or is part of.
    # Its types, operands and place. Differences make variants, or strays if they are very rare.
    traits: tuple[str, ...] = ()
    side: str = ""  # Its place, if it synchronizes or is an access next to a barrier.
    positions: tuple[Position, ...] = ()  # Cases that differ in one of these are never in one cause.
    respelling: str = ""  # What it respells, if it is an edit that LLVM upgrades bring.
    is_code: bool = True  # False for attributes, arguments and globals.
    is_move: bool = False
    keeps_flow: bool = False  # Of a move: whether every moved line has the operands that it had.

    @property
    def pattern(self) -> tuple[str, str]:
        return self.title, self.detail


class Edit(NamedTuple):
    signature: Signature
    entries: Sequence[int]  # The most telling first.
    place: int  # Edits that always share a place, in the same cases, are one cause.
    context: Sequence[int] = ()  # Other entries that its example shows, such as those that a move crossed.


class Whereabouts(NamedTuple):
    """Where one case has the edits of one signature."""

    # The types, operands and places of the edits, unless the signature has them.
    notes: frozenset[str] = frozenset()
    code: str = ""  # A digest of the old text's operations. Cases that share it are look-alikes.
    layout: int = 0  # A hash of the exact lines and operands, to compare among look-alikes.


@dataclass(frozen=True)
class Diff:
    """Both sides, aligned into entries. Every entry that differs is in at least one edit."""

    size: int
    rows: Callable[[int], list[Row]]
    edits: list[Edit]
    whereabouts: Callable[[Sequence[Edit]], Whereabouts] = lambda edits: Whereabouts()
    dangers: Callable[[], Mapping[Signature, list[DangerousEdit]]] = dict  # By the edit that each comes from.

    def around(self, changed: Iterable[int]) -> set[int]:
        """The entries that a terminal shows for these. A kept excerpt must hold the same ones."""
        return {n for at in changed for n in range(max(0, at - CONTEXT), min(self.size, at + CONTEXT + 1))}
