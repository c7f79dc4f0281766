import re

import pytest


@pytest.fixture
def kernel():
    """Wraps a body that can use %in, %out, %n, the ids %id and %group, and @lds of 128 words.

    `out[%i]`, `in[%i]` and `lds[%i]` stand for the address of a 32-bit element.
    """

    def wrap(body, block=128, rest="", parameters="ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n"):
        lines = []
        for number, line in enumerate(body.strip().split("\n")):
            if found := re.search(r"\b(in|out|lds)\[(\S+)\]", line):
                pointer, base = (
                    ("ptr addrspace(3)", "@lds")
                    if found[1] == "lds"
                    else ("ptr addrspace(1)", f"%{found[1]}")
                )
                lines.append(f"%at{number} = getelementptr i32, {pointer} {base}, i32 {found[2]}")
                line = line.replace(found[0], f"{pointer} %at{number}")
            lines.append(re.sub(r"^\s*barrier$", "call void @llvm.amdgcn.s.barrier()", line))
        group = "%group = call i32 @llvm.amdgcn.workgroup.id.x()" if "%group" in body else ""
        return "\n".join(
            [
                'target triple = "amdgcn-amd-amdhsa"',
                "@lds = internal addrspace(3) global [128 x i32] poison",
                f"define amdgpu_kernel void @k({parameters}) #0 {{",
                "entry:\n%id = call i32 @llvm.amdgcn.workitem.id.x()",
                group,
                *lines,
                "ret void\n}",
                rest,
                f'attributes #0 = {{ "amdgpu-flat-work-group-size"="{block},{block}" }}\n',
            ]
        )

    return wrap
