"""Added and removed declarations. Each belongs to the first edit that names it."""

import re
from collections import defaultdict
from collections.abc import Iterable

from harness.causes.diff.alignment import Alignment, Part
from harness.causes.diff.model import Edit
from harness.causes.diff.signatures import digest
from harness.causes.diff.tokens import wording
from harness.kinds.outline import ATTRIBUTE, LineRole

_SYMBOL = re.compile(r'@(?:[-\w$.]+|"[^"]*")')


class Declarations:
    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment
        self._waiting: dict[str, list[Part]] = defaultdict(list)  # By `+@name` or `-@name`.
        for part in alignment.parts:
            if part.section.role is LineRole.DECLARATION and not (part.old and part.new):
                self._waiting[("+" if part.new else "-") + part.section.name].append(part)

    def attached(self, edit: Edit, old_shapes: Iterable[str], new_shapes: Iterable[str]) -> Edit:
        """Returns `edit` with the added or removed declarations that its lines name."""
        if not self._waiting:
            return edit
        sides = ("-", old_shapes), ("+", new_shapes)
        named = (sign + name for sign, shapes in sides for name in _SYMBOL.findall("\n".join(shapes)))
        claimed = {name: self._waiting.pop(name) for name in named if name in self._waiting}
        if not claimed:
            return edit
        parts = [part for same in claimed.values() for part in same]
        context = edit.signature.context + digest(sorted({s for part in parts for s in self._shapes(part)}))
        return edit._replace(
            signature=edit.signature._replace(declared=tuple(claimed), context=context),
            entries=[*edit.entries, *(entry for part in parts for entry in part.entries)],
        )

    def unclaimed(self) -> list[Part]:
        parts = [part for waiting in self._waiting.values() for part in waiting]
        self._waiting.clear()
        return parts

    def _shapes(self, part: Part) -> list[str]:
        side = self._alignment.new if part.new else self._alignment.old
        shapes = (side.shapes[line] for line in part.section.lines)
        return [shape if shape.startswith(ATTRIBUTE) else wording(shape) for shape in shapes]
