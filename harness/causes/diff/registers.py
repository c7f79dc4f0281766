"""Register numbers in assembly. One more live value renumbers thousands, so they are not compared."""

import re
from collections.abc import Iterator

from harness.causes.diff import traits
from harness.causes.diff.alignment import Alignment
from harness.causes.diff.matching import NONE
from harness.causes.diff.model import REGISTERS, Edit, Signature
from harness.causes.diff.tokens import REGISTER


def without_numbers(shapes: list[str]) -> list[str]:
    return [REGISTER.sub(_class_of, shape) for shape in shapes]


def _class_of(register: re.Match[str]) -> str:
    return register[0].rstrip("0123456789:[]")


def reallocation(alignment: Alignment) -> Iterator[Edit]:
    """One edit for all the lines that kept their instruction and have other registers."""
    old, new = alignment.old.outline.shapes, alignment.new.outline.shapes
    entries, renamed = [], []
    for entry, (a, b) in enumerate(alignment.entries):
        if b != NONE and (a := alignment.new.partner[b]) != NONE and old[a] != new[b]:
            were, are = REGISTER.findall(old[a]), REGISTER.findall(new[b])
            if were != are and (len(were) == len(are)):
                entries.append(entry)
                renamed += [f"{x} → {y}" for x, y in zip(were, are, strict=True) if x != y]
    if entries:
        signature = Signature("other registers are used", REGISTERS, traits=(traits.phrase("with", renamed),))
        yield Edit(signature, entries, -1)
