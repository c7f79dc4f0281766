"""What is said in words of a dangerous change, and of a harmless one."""

import llvmlite.binding as llvm
import pytest

from .drifts import causes, diff, editing, move, swap

KERNEL = """\
@tile = internal addrspace(3) global [256 x float] poison
define amdgpu_kernel void @flip(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n, i32 %m) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr float, ptr addrspace(3) @tile, i32 %t
  %theirs = getelementptr float, ptr addrspace(3) @tile, i32 %m
  %x = load volatile float, ptr addrspace(1) %in
  store float %x, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %y = load float, ptr addrspace(3) %theirs
  %z = call float @shuffle(float %y)
  call void @llvm.amdgcn.s.waitcnt(i32 0)
  %count = atomicrmw add ptr addrspace(1) %in, i32 1 syncscope("agent") acq_rel
  %wide = sext i32 %t to i64
  %index = mul i64 %wide, 4096
  %to = getelementptr float, ptr addrspace(1) %out, i64 %index
  %low = icmp slt i32 %t, %n
  %high = icmp sgt i32 %t, %m
  %inside = and i1 %low, %high
  br i1 %inside, label %write, label %done
write:
  store float %z, ptr addrspace(1) %to
  br label %done
done:
  %offset = select i1 %low, i32 %t, i32 -2147483648
  call void @buffer.store(i32 %count, ptr addrspace(8) null, i32 %offset)
  ret void
}
declare float @shuffle(float) convergent nounwind
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
declare void @llvm.amdgcn.s.waitcnt(i32)
declare void @buffer.store(i32, ptr addrspace(8), i32)
"""
BARRIER = r"  call void @llvm.amdgcn.s.barrier\(\)\n"

DANGEROUS = {
    "1 barrier lost (1 → 0)": editing(BARRIER, ""),
    "1 barrier added or duplicated (1 → 2)": editing(f"({BARRIER})", r"\1\1"),
    "1 fence lost (2 → 1)": editing("  fence .* release\n", ""),
    "1 wait lost (1 → 0)": editing("  call .*waitcnt.*\n", ""),
    "wait changed, and may be weaker: 0 → 63": editing(r"waitcnt\(i32 0", "waitcnt(i32 63"),
    "atomic scope weakened: agent → workgroup": editing("agent", "workgroup"),
    "fence scope weakened: workgroup → workgroup-one-as, which need not wait "
    "for other address spaces": editing('"workgroup"', '"workgroup-one-as"'),
    "atomic ordering weakened: acq_rel → monotonic": editing("acq_rel", "monotonic"),
    "volatile dropped from load": editing("volatile ", ""),
    "convergent dropped from a function": editing("convergent ", ""),
    "shared load moved up across a barrier": lambda text: move(text, "%y", "fence .* release"),
    "store lost its guard": editing("br i1 %inside, label %write, label %done", "br label %write"),
    "store lost one of its guards": editing("br i1 %inside", "br i1 %high"),
    "address arithmetic narrowed from 64 to 32 bits": editing(
        "%wide = .*\n.*", "%narrow = mul i32 %t, 4096\n  %index = sext i32 %narrow to i64"
    ),
}
HARMLESS = {
    "wider scope": editing(r' syncscope\("agent"\)', ""),
    "stronger ordering": editing("acq_rel", "seq_cst"),
    "another condition": editing("slt", "ult"),
    "inverted branch": editing(
        "br i1 %inside, .*", "%no = xor i1 %inside, true\n  br i1 %no, label %done, label %write"
    ),
    "arithmetic across the barrier": lambda text: move(text, "%wide", "%x ="),
    "strength reduction": editing("mul i64 %wide, 4096", "shl i64 %wide, 12"),
    "blocks in another order": editing(r"(?s)(write:.*?)(done:.*?)\}", r"\2\1}"),
}


def said(old, new):
    llvm.parse_assembly(new).verify()
    return [each.sentence for found in diff(old, new).dangers().values() for each in found]


def padded(text, operations):
    """With a long chain of other arithmetic, so that two such texts have little in common."""
    steps = [
        f"  %p{n + 1} = {operations[n * n % 5]} i32 %p{n // 2}, {n + len(operations[0])}\n"
        for n in range(120)
    ]
    return swap(text, "(?=  %mine)", "  %p0 = freeze i32 %t\n" + "".join(steps))


@pytest.mark.parametrize("sentence", DANGEROUS)
def test_each_danger_is_said_and_belongs_to_a_cause(sentence):
    new = DANGEROUS[sentence](KERNEL)
    assert said(KERNEL, new) == [sentence]
    assert [len(cause.dangers["k"]) for cause in causes({"k": (KERNEL, new)}) if cause.dangers] == [1]


@pytest.mark.parametrize("sentence", DANGEROUS)
def test_each_danger_is_said_of_a_rewritten_kernel(sentence):
    old = padded(KERNEL, ["add", "mul", "xor", "sub", "or"])
    new = padded(DANGEROUS[sentence](KERNEL), ["udiv", "shl", "and", "lshr", "urem"]).replace(
        "@flip", "@turn"
    )
    assert said(old, new) == [sentence]
    assert not all(cause.has_pattern for cause in causes({"k": (old, new)}))


@pytest.mark.parametrize("name", HARMLESS)
def test_nothing_is_said_of_a_harmless_change(name):
    assert said(KERNEL, HARMLESS[name](KERNEL)) == []


@pytest.mark.parametrize("pair", [("i32 %offset)", "i32 %t)"), ("br i1 %inside", "br i1 true")])
def test_a_guard_may_be_a_mask_or_become_a_constant(pair):
    assert said(KERNEL, KERNEL.replace(*pair)) == ["store lost its guard"]


def test_one_of_several_barriers_that_moves_past_an_access():
    old = swap(KERNEL, "(?=  %wide)", "  call void @llvm.amdgcn.s.barrier()\n")
    new = swap(old, BARRIER, "", "(?=  store float %x)", "  call void @llvm.amdgcn.s.barrier()\n")
    assert said(old, new) == ["shared store moved down across a barrier"]


def test_a_danger_names_the_cause_that_made_it():
    new = swap(KERNEL, "slt", "ult", "volatile ", "")
    found = {cause.summary: bool(cause.dangers) for cause in causes({"k": (KERNEL, new)})}
    assert found == {"icmp: slt → ult": False, "load: volatile dropped": True}
