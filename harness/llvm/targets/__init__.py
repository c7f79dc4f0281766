"""What the harness knows about each vendor's machine code. A new vendor is a `TARGET`, named in `TARGETS`."""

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
