"""AMD's GPUs."""

import re

from harness.lanes.errors import CannotRun
from harness.lanes.instructions.accesses import Pointer
from harness.lanes.ir.modules import Routine
from harness.lanes.machine.layout import MOST_ITEMS
from harness.lanes.targets.amdgpu import arithmetic, buffers, control, crosslane, matrix
from harness.lanes.targets.target import Processor, RuleTable
from harness.llvm import archs

_POINTER_BITS = ((2, 32), (3, 32), (5, 32), (6, 32), (7, 160), (8, 128), (9, 192))
_MAY_SEE_WAVES = re.compile(r"amdgcn\.(?!work(group|item)\.id\.)|__ockl_")

_RULES = RuleTable(arithmetic.RULES | buffers.RULES | control.RULES | crosslane.RULES | matrix.RULES)


def claims(routine: Routine, arch: str | None) -> bool:
    if routine.module.triple:
        return routine.module.triple.startswith(("amdgcn", "amdgpu"))
    return "ptx_kernel" not in routine.keywords and (arch in (None, "-") or str(arch).startswith("gfx"))


def _in_triple(triple: str) -> str | None:
    """From LLVM 23, `amdgpu9.42` is gfx942, and `amdgpu12.01` is gfx1201."""
    found = re.match(r"amdgpu(\d+)\.(\w\w)-", triple)
    return f"gfx{found[1]}{found[2]}" if found else None


def processor(routine: Routine, arch: str | None) -> Processor:
    routine.module.pointer_bits, attributes = _POINTER_BITS, routine.attributes
    candidates = [attributes.get("target-cpu"), _in_triple(routine.module.triple), arch]
    name = next((each for each in candidates if each and archs.facts(each)), None)
    facts = archs.facts(name) if name else None
    if not name or not facts:
        named = next((each for each in candidates if each and each != "-"), None)
        problem = f"the size of a wave on {named} is not known" if named else "the module names no arch"
        raise CannotRun(
            f"{problem}. Give the family an arch such as gfx942 in golden.toml, "
            "or pass --arch to `golden run`."
        )
    chosen = re.search(r"\+wavefrontsize(32|64)", attributes.get("target-features", ""))
    wave = (
        int(chosen[1])
        if chosen
        else archs.wave_size(arch or "")
        if name == (arch or "").split(":")[0]
        else None
    )
    least, _, most = attributes.get("amdgpu-flat-work-group-size", f"1,{MOST_ITEMS}").partition(",")
    required = routine.metadata("reqd_work_group_size")
    return Processor(
        name=archs.split(name)[0],
        wave=wave or archs.wave_size(name) or facts.wave_size,
        sees_waves=any(map(_MAY_SEE_WAVES.search, routine.symbols)),
        local_space=3,
        local_bytes=facts.lds_bytes,
        constant_spaces=(4, 6),
        rules=_RULES,
        wide_pointer=buffers.fat_pointer,
        block=(required[0], required[1], required[2]) if len(required) == 3 else None,
        items=range(int(least), min(int(most), MOST_ITEMS) + 1),
        has_limit="amdgpu-flat-work-group-size" in attributes,
        local_pointer=buffers.MaskingPointer if name.startswith("gfx125") else Pointer,
    )
