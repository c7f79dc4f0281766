"""Changes that show only if two pointer arguments are one buffer."""

import pytest

from harness.lanes.judging import judge

PLAIN = "ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n"
APART = PLAIN.replace("%in", "noalias %in")
STORE, REST = "store i32 %n, out[%id]", "%far = add i32 %id, 4096\nstore i32 %x, out[%far]"


@pytest.mark.parametrize("load", ["%x = load i32, in[%id]", "%x = load i32, in[0]"])
def test_a_load_that_crosses_a_store_is_the_same_only_under_noalias(kernel, load):
    sides = f"{STORE}\n{load}\n{REST}", f"{load}\n{STORE}\n{REST}"
    for old, new in (sides, sides[::-1]):
        found = judge(kernel(old), kernel(new), "gfx942")
        assert found.verdict == "unknown"
        assert "argument 0 (in) and argument 1 (out) of @k are one buffer" in found.detail
        assert judge(kernel(old, parameters=APART), kernel(new, parameters=APART), "gfx942").verdict == "same"


def test_two_stores_that_change_places(kernel):
    other = "store i32 7, in[%id]"
    assert "one buffer" in judge(kernel(f"{STORE}\n{other}"), kernel(f"{other}\n{STORE}"), "gfx942").detail


def test_an_edit_that_keeps_the_order_is_the_same(kernel):
    body = f"{STORE}\n%y = load i32, in[0]\n%x = {{}}\n{REST}"
    old, new = (kernel(body.format(each)) for each in ("mul i32 %y, 2", "shl i32 %y, 1"))
    assert judge(old, new, "gfx942").verdict == "same"


def test_noalias_may_be_dropped_but_not_added(kernel):
    body = "%x = load i32, in[%id]\nstore i32 %x, out[%id]"
    plain, apart = kernel(body), kernel(body, parameters=APART)
    assert judge(apart, plain, "gfx942").verdict == "same"
    found = judge(plain, apart, "gfx942")
    assert (found.verdict, "only the new side rules out" in found.detail) == ("unknown", True)
    invariant = kernel(body.replace("in[%id]", "in[%id] , !invariant.load !0"), rest="!0 = !{}")
    assert "now has `!invariant.load`" in judge(plain, invariant, "gfx942").detail
