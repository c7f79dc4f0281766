"""Kernels to edit, and the causes of their drift."""

import random
import re

from harness.causes.diff.findings import diff_texts, findings
from harness.causes.grouping.cause import ranked
from harness.causes.grouping.group import Grouping
from harness.kinds import BUILT_IN

TEMPLATE = """\
target triple = "amdgcn-amd-amdhsa"
@lds = internal addrspace(3) global [{lds} x i32] undef, align 16

define amdgpu_kernel void @{name}(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n, i32 %m) #0 {{
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %gid = call i32 @llvm.amdgcn.workgroup.id.x()
  %base = shl nsw i32 %gid, {shift}
  %x0 = add nsw i32 %base, %tid
{arithmetic}
  %scale = uitofp i32 %m to float
  %inside = icmp slt i32 %x{depth}, %n
  br i1 %inside, label %loop, label %done
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %acc = phi float [ 0.0, %entry ], [ %sum, %loop ]
  %at = sub i32 %x{depth}, %i
  %from = getelementptr float, ptr addrspace(1) %in, i32 %at
  %value = load float, ptr addrspace(1) %from, align 4, !tbaa !0
  %term = {combine} float %value, %scale
  %sum = fadd float %acc, %term
  %next = add nuw i32 %i, 1
  %again = icmp ult i32 %next, {trips}
  br i1 %again, label %loop, label %tail
tail:
  %narrow = fptrunc float %sum to half
  %to = getelementptr half, ptr addrspace(1) %out, i32 %x0
  store half %narrow, ptr addrspace(1) %to, align 2
  %old = atomicrmw add ptr addrspace(3) @lds, i32 %tid syncscope("agent") monotonic, align 4
  br label %done
done:
  ret void
}}
declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workgroup.id.x()
attributes #0 = {{ nounwind "amdgpu-flat-work-group-size"="1,128" }}
!0 = !{{!1, !1, i64 0}}
!1 = !{{!"float", !2, i64 0}}
!2 = !{{!"root"}}
"""


def kernel(seed):
    """Kernels differ in name, constants and arithmetic, but have the same named lines to edit."""
    rng = random.Random(seed)
    depth = rng.randrange(4, 14)
    arithmetic = [
        f"  %x{n + 1} = {rng.choice(['xor', 'or', 'and', 'mul', 'lshr'])} i32 %x{n}, "
        + rng.choice([str(rng.randrange(2, 30)), "%tid", f"%x{rng.randrange(n + 1)}"])
        for n in range(depth)
    ]
    return TEMPLATE.format(
        name=f"kernel{seed}",
        lds=64 * (seed + 1),
        shift=rng.randrange(5, 9),
        arithmetic="\n".join(arithmetic),
        depth=depth,
        combine=rng.choice(["fmul", "fdiv"]),
        trips=rng.choice([16, 32, 64]),
    )


def swap(text, *pairs):
    """Replaces each regex by what follows it, once."""
    for pattern, replacement in zip(pairs[::2], pairs[1::2], strict=True):
        text, count = re.subn(pattern, replacement, text, count=1)
        assert count, pattern
    return text


def move(text, name, before):
    line = re.search(rf"  {name} = .*\n", text)[0]
    return swap(text.replace(line, ""), rf"(?=  {before})", line)


def numbered(text):
    """As LLVM prints unnamed values, so that one insertion renumbers all that follows."""
    names = [a or b for a, b in re.findall(r"%(\w+)(?= = |[,)].* #0 \{)|^(\w+):", text, re.M)]
    numbers = {name: str(number) for number, name in enumerate(names)}
    return re.sub(r"(?<=%)\w+|^\w+(?=:)", lambda match: numbers[match[0]], text, flags=re.M)


def unroll(text):
    body = re.search(r"  %at = .*%next = [^\n]*\n", text, re.S)[0]
    copy = re.sub(r"%(at|from|value|term|sum|next)\b", r"%\g<1>2", body)
    copy = copy.replace("%i\n", "%next\n").replace("%i,", "%next,").replace("%acc", "%sum")
    head, _, tail = text.partition(body)
    head, tail = (re.sub(r"%(sum|next)\b", r"%\g<1>2", part) for part in (head, tail))
    return head + body + copy + tail


def editing(*pairs):
    return lambda text: swap(text, *pairs)


BARRIER = "  call void @llvm.amdgcn.s.barrier()\n"
DECLARED = "declare void @llvm.amdgcn.s.barrier()\n"

# Any of these can be applied on top of any other.
EDITS = {
    "flag": editing("shl nsw", "shl"),
    "attribute": editing('"1,128"', '"1,64"'),
    "scope": editing(r' syncscope\("agent"\)', ""),
    "freeze": editing(r"(  %base = .*)%gid", r"  %frozen = freeze i32 %gid\n\1%frozen"),
    "barrier": editing("(?=  %old)", BARRIER, "(?=attributes)", DECLARED),
    "moved": lambda text: move(text, "%scale", "%base"),
    "unrolled": unroll,
    "type": lambda text: text.replace("half", "bfloat"),
    "lds": editing(r"\[(\d+) x i32", lambda match: f"[{int(match[1]) + 8} x i32"),
    "targets": editing("label %loop, label %done", "label %done, label %loop"),
    "argument": editing("i32 %n,", "i32 %extra, i32 %n,"),
}


def diff(old, new, kind="llvm"):
    return diff_texts(old, new, BUILT_IN[kind])


def rows(found):
    return [row for entry in range(found.size) for row in found.rows(entry)]


def changed(old, new, kind="llvm"):
    return [f"{row.sign} {row.text}" for row in rows(diff(old, new, kind)) if row.sign != " "]


def causes(pairs, kind="llvm"):
    """`pairs` gives each case's two texts."""
    grouping = Grouping()
    for case, (old, new) in pairs.items():
        grouping.add(case, findings(diff(old, new, kind)))
    return ranked(grouping.causes())


def summaries(old, new, kind="llvm"):
    return [cause.summary for cause in causes({"case": (old, new)}, kind)]


def drifted(edit, count=12):
    return {f"k{seed}": (kernel(seed), edit(kernel(seed))) for seed in range(count)}
