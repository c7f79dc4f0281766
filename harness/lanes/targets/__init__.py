"""The kinds of GPU. A new one is a package with `claims` and `processor`, listed here."""

from harness.lanes.errors import CannotRun
from harness.lanes.ir.modules import Routine
from harness.lanes.targets import amdgpu
from harness.lanes.targets.target import Processor

TARGETS = (amdgpu,)


def processor_for(routine: Routine, arch: str | None) -> Processor:
    for target in TARGETS:
        if target.claims(routine, arch):
            return target.processor(routine, arch)
    other = routine.module.triple or (arch if arch not in (None, "-") else "another target")
    raise CannotRun(f"only AMD's GPUs are emulated, and this is for {other}. Test it on that target.")
