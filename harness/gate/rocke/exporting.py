"""Exporting the pins of indexed families as a golden file."""

import re

from harness import ids
from harness.errors import GoldenError
from harness.gate.rocke import remainder
from harness.gate.rocke.golden_file import GoldenFile
from harness.outcomes import Digests
from harness.pins.goldens import Goldens
from harness.project.found.indexed import OWN_IR, PROTOCOL

_INDEXED = re.compile(r"[^/]+/-/[^/]+/index=(\d+)")


def export(goldens: Goldens, generation: int) -> GoldenFile:
    file = GoldenFile()
    for family, pinned in goldens.read_all().items():
        for case, pin in pinned.pins.items() if pinned.rules.get("protocol") == PROTOCOL else ():
            if (index := _INDEXED.fullmatch(case)) and isinstance(pin.content, Digests):
                if family.endswith(OWN_IR):
                    file.ir_canonical.setdefault(family.removesuffix(OWN_IR), {})[index[1]] = (
                        pin.content.canonical
                    )
                else:
                    file.ll.setdefault(ids.axes_of(case)[1], {}).setdefault(family, {})[index[1]] = (
                        pin.content.raw
                    )
    if not file.ll:
        raise GoldenError(
            "no [[indexed]] family is pinned, so there is nothing to export. Import or bless first."
        )
    rest = remainder.read(goldens)
    file = GoldenFile(rest.ll | file.ll, rest.ir_canonical | file.ir_canonical)
    for alias, target in rest.aliases.items() if generation == 3 else ():
        # An alias whose pins now differ from its target's is exported as a flavor of its own.
        if target in file.ll and file.ll.get(alias, file.ll[target]) == file.ll[target]:
            file.aliases[alias] = target
            file.ll.pop(alias, None)
    return file
