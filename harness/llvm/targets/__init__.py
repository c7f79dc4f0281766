"""What the harness knows about each vendor's machine code. A new vendor is a `TARGET`, named in `TARGETS`."""

import re

from harness.llvm.targets import other
from harness.llvm.targets.amdgpu import figures as amdgpu
from harness.llvm.targets.nvptx import figures as nvptx
from harness.llvm.targets.target import Target

TARGETS = (amdgpu.TARGET, nvptx.TARGET)


def of_module(triple: str, arch: str) -> Target:
    """Returns the target of a module by its triple, or by the arch if it has no triple."""
    found = (t for t in TARGETS if (t.triples.match(triple) if triple else t.archs.match(arch)))
    return next(found, other.TARGET)


def of_assembly(assembly: str) -> Target:
    return next((target for target in TARGETS if target.kind.recognizes(assembly)), other.TARGET)


def wrong_triple(triple: str, arch: str, text: str) -> str | None:
    """Why a module with this triple cannot be for this arch. Host code and SPIR-V may have any arch."""
    wanted, found = of_module("", arch), of_module(triple, arch)
    if not triple or found is wanted or wanted is other.TARGET or triple.startswith("spir"):
        return None
    if found is not other.TARGET or wanted.signs.search(text) or re.search("-(amd|nvidia)-", triple):
        return f"the triple {triple!r} is not for {arch}. Fix it, or refuse that arch."
    return None
