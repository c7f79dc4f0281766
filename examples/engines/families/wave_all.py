"""One emitter written twice. This is the reference, and emit.c must give the same bytes."""

from array import array

from harness import Case, Command, Launch, Refused, family
from harness.invariants import ballot_fits_wave


def launch(case: Case) -> list[Launch]:
    """Every lane agrees, and then all but the first. Only the first wave can tell these apart."""
    block, wave = case.params["block"], 64 if case.arch.startswith("gfx9") else 32
    return [
        Launch(arguments=[array("i", [7] * block)], expect={0: [1] * block}),
        Launch(
            arguments=[array("i", [0] + [7] * (block - 1))], expect={0: [0] * wave + [1] * (block - wave)}
        ),
    ]


@family(
    params={"block": [32, 64]},
    engines={"c": Command(["build/emit", "{arch}", "{block}"], refusal_exit=3)},
    invariants=[ballot_fits_wave],
    launch=launch,
)
def wave_all(case: Case) -> str:
    block, wave = case.params["block"], 64 if case.arch.startswith("gfx9") else 32
    if block < wave:
        raise Refused("a block must fill a wave")
    full = "-1" if wave == 64 else "4294967295"
    return f"""target triple = "amdgcn-amd-amdhsa"
declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.amdgcn.ballot.i64(i1)
define amdgpu_kernel void @wave_all(ptr addrspace(1) %values) #0 {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %values, i32 %lane
  %value = load i32, ptr addrspace(1) %at, align 4
  %vote = icmp ne i32 %value, 0
  %ballot = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
  %all = icmp eq i64 %ballot, {full}
  %answer = zext i1 %all to i32
  store i32 %answer, ptr addrspace(1) %at, align 4
  ret void
}}
attributes #0 = {{ "amdgpu-flat-work-group-size"="{block},{block}" }}
"""
