"""Real changes that plain trials do not show. None may be `same`."""

import pytest

from harness.lanes.judging import judge

INTEGER = "%x = load i32, in[%id]\n{}\nstore i32 %y, out[%id]"
RARE = INTEGER.format("%h = mul i32 %x, %x\n%rare = icmp eq i32 %h, 3\n{}")  # No square is 3.
BRANCH = (
    "{}\nbr i1 %rare, label %{}, label %b\na:\nstore i32 %v, out[-1]\nbr label %b\nb:\n%y = add i32 %x, 1"
)
TWO_WAYS = """%k = icmp slt i32 %x, 9
    br i1 %k, label %c, label %d
    d:
    br i1 %rare, label %{}, label %b
    c:
    store i32 1, out[-1]
    br label %b
    e:
    br label %b
    b:
    %y = add i32 %x, 1"""
GROUP = "%g = and i32 %group, {}\n%b = mul i32 %group, 128\n%i = add i32 %b, %id\nstore i32 %g, out[%i]"

EDITS = {
    "an arm that is never chosen": (
        RARE.format("%y = select i1 %rare, i32 {}, i32 %x"),
        (5, 6),
        "unknown",
        "never ran with a true condition",
    ),
    "a value for such an arm": (
        RARE.format("%v = add i32 %x, {}\n%y = select i1 %rare, i32 %v, i32 %x"),
        (5, 6),
        "unknown",
        "never ran to any effect",
    ),
    "a value for a block that never runs": (
        RARE.format(BRANCH.format("%v = add i32 %x, {}", "a")),
        (5, 6),
        "unknown",
        "never ran to any effect",
    ),
    "a comparison that is never true": (
        INTEGER.format("%h = mul i32 %x, %x\n%c = icmp eq i32 %h, {}\n%y = zext i1 %c to i32"),
        (3, 7),
        "unknown",
        "never ran with a true condition",
    ),
    "a target that is never taken": (RARE.format(TWO_WAYS), ("c", "b"), "unknown", "to its target 1"),
    "later workgroups": (GROUP + "\nstore i32 %n, in[0]", (7, 3), "differs", "was 4 and is 0"),
    "later workgroups, with no size to allow them": (GROUP, (7, 3), "unknown", "but not on more"),
    "a negative parameter": (INTEGER.format("%y = {} i32 %n, 1"), ("ashr", "lshr"), "differs", "special"),
    "results that are always NaN": (
        "%x = load float, in[%id]\n%d = fsub float %x, 1000.0\n%r = call float @llvm.sqrt.f32(float %d)\n"
        "%y = fmul float %r, {}\nstore float %y, out[%id]",
        (2.0, 3.0),
        "unknown",
        "only NaN",
    ),
    "a flag in such an arm, which is harmless": (
        RARE.format("%v = add {} i32 %x, 5\n%y = select i1 %rare, i32 %v, i32 %x"),
        ("nsw", ""),
        "same",
        "",
    ),
    "a comparison of the lane's id, which trials exhaust": (
        INTEGER.format("%c = icmp ult i32 %id, {}\n%y = select i1 %c, i32 %x, i32 0"),
        (500, 600),
        "same",
        "",
    ),
}


@pytest.mark.parametrize(("body", "sides", "verdict", "detail"), EDITS.values(), ids=EDITS)
def test_an_edit_must_have_had_a_chance_to_show(kernel, body, sides, verdict, detail):
    found = judge(*(kernel(body.format(each)) for each in sides), "gfx942")
    assert (found.verdict, detail in found.detail) == (verdict, True), found.detail


@pytest.mark.parametrize(
    ("read", "new", "verdict", "detail"),
    [
        ("@t", "@t = constant [3 x i32] [i32 1, i32 2, i32 4]", "unknown", "byte 8 of @t changed"),
        ("@u", "@u = constant [3 x i32] [i32 1, i32 2, i32 4]", "unknown", "byte 8 of @u changed"),
        ("@t", "@t = constant [3 x i32] [i32 9, i32 2, i32 3]", "differs", "was 1 and is 9"),
        ("@t", "@t = constant [3 x i32] [i32 1, i32 2, i32 3], align 16", "same", ""),
    ],
)
def test_a_changed_initial_value_must_be_read(kernel, read, new, verdict, detail):
    body, old = (
        "%y = load i32, ptr {}\nstore i32 %y, out[%id]",
        "@t = constant [3 x i32] [i32 1, i32 2, i32 3]",
    )
    found = judge(kernel(body.format("@t"), rest=old), kernel(body.format(read), rest=new), "gfx942")
    assert (found.verdict, detail in found.detail) == (verdict, True), found.detail


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("global i32 1", "global i32 2", "@version changed"),
        ('#0 = { "', '#0 = { "denormal-fp-math-f32"="preserve-sign" "', "flushes denormals"),
        ("amdgpu_kernel ", "", "kernel on only one side"),
        ("type { i32, i32 }", "type { i64, i32 }", "never ran"),
    ],
)
def test_changes_outside_the_instructions(kernel, old, new, detail):
    block = "%p = getelementptr %pair, ptr addrspace(1) %out, i32 0, i32 1\nstore i32 1, ptr addrspace(1) %p"
    body = RARE.format(f"br i1 %rare, label %a, label %b\na:\n{block}\nbr label %b\nb:\n%y = add i32 %x, 1")
    text = kernel(body, rest="@version = global i32 1\n%pair = type { i32, i32 }")
    found = judge(text, text.replace(old, new), "gfx942")
    assert (found.verdict, detail in found.detail) == ("unknown", True), found.detail


def test_what_a_function_leaves_in_lds_is_not_the_same(kernel):
    old, new = (kernel(f"store i32 {n}, lds[%id]").replace("amdgpu_kernel ", "") for n in (1, 2))
    assert "LDS, which is not compared" in judge(old, new, "gfx942").detail
