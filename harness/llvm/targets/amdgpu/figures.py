"""The figures of AMDGPU assembly: classes of instructions, and the resources that LLVM reports."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from harness.kinds import amdgcn
from harness.llvm.targets.amdgpu import destinations, listing, synchronization
from harness.llvm.targets.target import Target

_CLASSES = {
    "cache control": re.compile(r"(global|buffer)_(wb|inv|gl\d_inv)|s_[di]cache_"),
    "global_*": re.compile(r"global_"),
    "flat_*": re.compile(r"flat_"),
    "buffer_*": re.compile(r"t?buffer_"),
    "scratch_*": re.compile(r"scratch_"),
    "matrix": re.compile(r"v_(mfma|smfmac|wmma|swmmac)_"),
    "ds_*": re.compile(r"ds_"),
    "calls": re.compile(r"s_(swap_?pc|call)_"),
    "branches": re.compile(r"s_c?branch"),
    "barriers": re.compile(r"s_barrier(_wait)?$"),
    "waits": re.compile(r"s_wait"),
}


@dataclass(frozen=True)
class _Resource:
    comment: str | None  # In the `; Kernel info:` and `; Function info:` blocks.
    metadata: str | None  # For assembly without comments, or whose comments hold an expression.
    combine: Callable[[Iterable[int]], int]  # How to combine the numbers of a module's functions.


_RESOURCES = {
    "VGPRs": _Resource("NumVgprs", "vgpr_count", max),
    "SGPRs": _Resource("(?:Total)?NumSgprs", "sgpr_count", max),
    "AGPRs": _Resource("NumAgprs", "agpr_count", max),
    "VGPR spills": _Resource(None, "vgpr_spill_count", sum),
    "SGPR spills": _Resource(None, "sgpr_spill_count", sum),
    "scratch bytes": _Resource("ScratchSize", "private_segment_fixed_size", max),
    "LDS bytes": _Resource("LDSByteSize", "group_segment_fixed_size", max),
    "occupancy": _Resource("Occupancy", None, min),
    "code size": _Resource("codeLenInByte", None, sum),
}

_ARGUMENT_NAME = re.compile(r"^ {6}([- ]) \.name: .*\n(?: {8}(?=\.))?", re.MULTILINE)
_FUNCTION = re.compile(r"^\s*\.type\s+(\S+),\s*@function", re.MULTILINE)
_KERNEL_NAME = re.compile(r"^    \.name: +(\S+)", re.MULTILINE)
_ATTRIBUTES = re.compile(
    r"amdgpu-(no-.*|flat-work-group-size|waves-per-eu|ieee|dx10-clamp|agpr-alloc|num-[sv]gpr|cluster-dims"
    r"|max-num-workgroups|unsafe-fp-atomics|implicitarg-num-bytes|memory-bound|wave-limiter|sched-strategy"
    r"|expert-scheduling-mode|dynamic-vgpr-block-size|promote-alloca-.*|unroll-threshold|hidden-argument)"
    r"|amdhsa_code_object_version|amdgpu_(printf_kind|hostcall)"
)


def _functions(assembly: str) -> dict[str, str]:
    """Each function's code and comments, with its entry in the metadata."""
    parts = _FUNCTION.split(listing.METADATA.sub("", assembly))
    found = dict(zip(parts[1::2], parts[2::2], strict=True))
    for block in listing.METADATA.finditer(assembly):
        for entry in block[0].split("\n  - ")[1:]:
            if (name := _KERNEL_NAME.search(entry)) and name[1] in found:
                kept = entry.partition("\namdhsa.")[0]
                found[name[1]] += f"\n.amdgpu_metadata\n{kept}\n.end_amdgpu_metadata\n"
    return found


def _mnemonics(assembly: str) -> Iterator[str]:
    return (
        each.mnemonic for each in listing.statements(assembly) if isinstance(each, listing.MachineInstruction)
    )


def _comparable(assembly: str) -> str:
    return amdgcn.canonicalize(listing.METADATA.sub(lambda m: _without_argument_names(m[0]), assembly))


def _without_argument_names(metadata: str) -> str:
    # Only an argument's keys are indented this deep. If the name was its first key, the next gets the dash.
    return _ARGUMENT_NAME.sub(lambda m: f"      {m[1]} " if m[0][-1] == " " else "", metadata)


def _resources(assembly: str) -> dict[str, int]:
    metadata = "\n".join(block[0] for block in listing.METADATA.finditer(assembly))
    found = {}
    for name, resource in _RESOURCES.items():
        numbers = resource.comment and _numbers(rf"\n; {resource.comment}(?::| =) (\S+)", assembly)
        # In metadata, the VGPRs include the AGPRs.
        if not numbers and resource.metadata and not (name == "VGPRs" and _uses_agprs(metadata)):
            numbers = _numbers(rf"\.{resource.metadata}: +(\S+)", metadata)
        if numbers:
            found[name] = resource.combine(numbers)
    return found


def _uses_agprs(metadata: str) -> bool:
    return bool(re.search(r"\.agpr_count: +[^0\s]", metadata))


def _numbers(pattern: str, text: str) -> list[int]:
    """Parses the numbers. Returns none if any is an expression, as for a call of an external function."""
    found = re.findall(pattern, text)
    return [int(value) for value in found] if all(value.isdecimal() for value in found) else []


TARGET = Target(
    amdgcn.KIND,
    _mnemonics,
    _comparable,
    _CLASSES,
    _resources,
    functions=_functions,
    costs=("VGPR spills", "SGPR spills", "scratch bytes", "flat_*"),
    compare_and_swap=re.compile(r"\w+_atomic_cmpswap|ds_cmpst"),
    weakened=synchronization.weakened,
    attributes=_ATTRIBUTES,
    triples=re.compile("amdgcn(-|$)|amdgpu"),
    archs=re.compile("gfx"),
    signs=re.compile(r'amdgpu_kernel|llvm\.amdgcn\.|"amdgpu-'),
    needs_arch=True,
    complete=destinations.complete,
)
