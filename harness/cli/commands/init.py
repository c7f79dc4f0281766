"""`golden init`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.errors import GoldenError
from harness.report.terminal import Terminal

_FILES = {
    "golden.toml": """\
# Every family runs on each of these archs and flavors. A flavor named llvmN is verified by LLVM N.
archs = ["gfx942", "gfx1151"]
flavors = ["llvm22"]

# Where families import your compiler from.
pythonpath = ["."]

# A family in any language: its standard output is the artifact.
# [[command]]
# name = "kernels"
# run = ["build/my-compiler", "--arch={arch}", "-{opt}", "kernels.src"]
# params = { opt = ["O0", "O2"] }
""",
    "families/scale.py": '''\
"""A first family. Replace the text with a call to your compiler."""

from harness import Case, Refused, family


@family(params={"factor": [2, 3], "block": [32, 64]}, triple="amdgcn-amd-amdhsa")
def scale(case: Case) -> str:
    factor, block = case.params["factor"], case.params["block"]
    if block == 32 and case.arch == "gfx942":
        raise Refused("a block must fill a wave")
    return f"""target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @scale(ptr addrspace(1) %values) "amdgpu-flat-work-group-size"="1,{block}" {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %address = getelementptr i32, ptr addrspace(1) %values, i32 %id
  %value = load i32, ptr addrspace(1) %address, align 4
  %scaled = mul nsw i32 %value, {factor}
  store i32 %scaled, ptr addrspace(1) %address, align 4
  ret void
}}

declare i32 @llvm.amdgcn.workitem.id.x()
"""
''',
}


def init(folder: Annotated[Path, typer.Argument(metavar="[FOLDER]")] = Path()) -> None:
    """Write a golden.toml and a first family.

    Example: golden init
    """
    if taken := [name for name in _FILES if (folder / name).exists()]:
        raise GoldenError(
            f"{folder / taken[0]} exists, and nothing was written. Use it, or name another folder."
        )
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    terminal = Terminal()
    terminal.say(f"Wrote {' and '.join(str(folder / name) for name in _FILES)}. Next, in that folder:")
    terminal.say(('  rebless --yes --reason "First pins"', "bold"))
    terminal.say(("  check-golden", "bold"))


COMMANDS = (init,)
