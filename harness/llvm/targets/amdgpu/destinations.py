"""What LLVM must be told to compile AMDGPU IR as compilers emit it."""

import re

from harness.llvm import archs
from harness.llvm.targets.target import Destination

# From LLVM 23 on a triple may name the processor: `amdgpu9.42-amd-amdhsa` is for gfx942.
_NEW_TRIPLE = re.compile(r"amdgpu(?:(\d+)\.(\w\w)\b)?[\w.]*")
_FIRST_WITH_NEW_TRIPLE = 23
_FIRST_WITH_VERSION_6 = 21  # The first LLVM whose default code object version supports generic processors.
_VERSION_6 = """
!llvm.module.flags = !{!4000000000}
!4000000000 = !{i32 1, !"amdhsa_code_object_version", i32 600}
"""


def complete(destination: Destination, text: str, major: int) -> Destination:
    triple, arch = destination.triple or "amdgcn-amd-amdhsa", destination.arch
    if new := _NEW_TRIPLE.match(triple):
        arch = arch or (f"gfx{new[1]}{new[2]}" if new[1] else "")
        if major < _FIRST_WITH_NEW_TRIPLE:
            triple = "amdgcn" + triple[new.end() :]
    is_generic = archs.split(arch)[0].endswith("-generic")
    if is_generic and major < _FIRST_WITH_VERSION_6 and '"amdhsa_code_object_version"' not in text:
        return Destination(triple, arch, _VERSION_6)
    return Destination(triple, arch)
