"""What the harness knows about each vendor's machine code. A new vendor is a `TARGET`, named in `TARGETS`."""

from harness.llvm.targets import other
from harness.llvm.targets.amdgpu import figures as amdgpu
from harness.llvm.targets.target import Target

TARGETS = (amdgpu.TARGET,)


def of_assembly(assembly: str) -> Target:
    return next((target for target in TARGETS if target.kind.recognizes(assembly)), other.TARGET)
