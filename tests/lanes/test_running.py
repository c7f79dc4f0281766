"""Declared launches: hazards, budgets, references and bad arguments."""

import numpy as np
import pytest

from harness.lanes import declared
from harness.lanes.errors import CannotRun
from harness.lanes.launch import Launch
from harness.lanes.running import run, violations

IDS = np.arange(128, dtype="i4")
REVERSE = """
    store i32 %id, lds[%id]
    barrier
    %other = sub i32 127, %id
    %v = load i32, lds[%other]
    store i32 %v, out[%id]
"""
SIGNAL, WAIT = (
    "call void @llvm.amdgcn.s.barrier.signal(i32 -1)",
    "call void @llvm.amdgcn.s.barrier.wait(i16 -1)",
)
FIRST_WAVE = "%first = icmp ult i32 %id, 64\nbr i1 %first, label %a, label %b"
OVERFLOW = "%v = add nsw i32 %id, 2147483600\n"


def launch(grid=1, **more):
    return Launch(grid, None, [IDS, np.zeros(128, "i4"), 5], **more)


HAZARDS = {
    "a read of another wave's write": ("race", REVERSE.replace("barrier", "")),
    "a write after another wave's read": ("race", REVERSE + "store i32 0, lds[%id]"),
    "a read between signal and wait": ("race", REVERSE.replace("barrier", SIGNAL) + WAIT),
    "lanes write different values": ("race", "store i32 %id, out[0]"),
    "an atomic and a plain read": (
        "race",
        "%o = atomicrmw add out[0], i32 1 monotonic\n%v = load i32, out[0]\n%w = add i32 %v, 1",
    ),
    "unwritten LDS is stored": ("uninitialized", "%v = load i32, lds[%id]\nstore i32 %v, out[%id]"),
    "an unwritten alloca is an address": (
        "uninitialized",
        "%p = alloca i32, addrspace(5)\n%v = load i32, ptr addrspace(5) %p\n%w = load i32, in[%v]",
    ),
    "past a buffer": ("bounds", "%i = add i32 %id, 1\nstore i32 1, out[%i]"),
    "before LDS": ("bounds", "%i = sub i32 %id, 1\nstore i32 1, lds[%i]"),
    "past an alloca": (
        "bounds",
        "%p = alloca [4 x i8], addrspace(5)\nstore i64 0, ptr addrspace(5) %p",
    ),
    "null": ("bounds", "store i32 1, ptr null"),
    "misaligned": ("alignment", "%v = load <2 x i32>, in[1], align 8"),
    "a wave skips a barrier": ("barrier", f"{FIRST_WAVE}\na:\nbarrier\nbr label %b\nb:"),
    "a wait with no signal": ("barrier", WAIT),
    "nsw reaches a store": ("promise", OVERFLOW + "store i32 %v, out[%id]"),
    "nsw reaches a store through LDS": (
        "promise",
        OVERFLOW + REVERSE.replace("%v", "%w").replace("i32 %id,", "i32 %v,"),
    ),
    "disjoint reaches an address": ("promise", "%i = or disjoint i32 %id, 1\n%v = load i32, in[%i]"),
    "exact reaches a branch": (
        "promise",
        "%h = lshr exact i32 %id, 1\n%c = icmp eq i32 %h, 0\nbr i1 %c, label %a, label %a\na:",
    ),
    "a shift by too much": ("promise", "%v = shl i32 1, %id\nstore i32 %v, out[%id]"),
    "a division by zero": ("promise", "%v = udiv i32 1, %id"),
    "a false assumption": ("promise", "%c = icmp ult i32 %id, 5\ncall void @llvm.assume(i1 %c)"),
}


@pytest.mark.parametrize(("kind", "body"), HAZARDS.values(), ids=HAZARDS)
def test_a_hazard_is_found(kernel, kind, body):
    hazard = run(kernel(body), "gfx942", launch()).hazards[0]
    assert (hazard.kind, hazard.function) == (kind, "k")
    assert "wave" in hazard.who


SOUND = {
    "a barrier": (REVERSE, IDS[::-1]),
    "a split barrier": (REVERSE.replace("barrier", f"{SIGNAL}\n{WAIT}"), IDS[::-1]),
    "barriers at different places": (
        REVERSE.replace("barrier", f"{FIRST_WAVE}\na:\nbarrier\nbr label %c\nb:\nbarrier\nbr label %c\nc:"),
        IDS[::-1],
    ),
    "lanes of one wave": (REVERSE.replace("barrier", "").replace("sub i32 127,", "xor i32 1,"), IDS ^ 1),
    "one value from every lane": ("store i32 7, lds[0]\n%v = load i32, lds[0]\nstore i32 %v, out[%id]", 7),
    "poison that is not chosen": (
        OVERFLOW + "%c = icmp ult i32 %id, 9\n%w = select i1 %c, i32 %v, i32 0\nstore i32 %w, out[%id]",
        np.where(IDS < 9, IDS.astype("i8") + 2147483600, 0),
    ),
    "unwritten bytes that are masked off": (
        "store i8 3, lds[%id]\n%v = load i32, lds[%id]\n%w = and i32 %v, 255\nstore i32 %w, out[%id]",
        3,
    ),
    "atomics": ("%i = and i32 %id, 1\n%o = atomicrmw add out[%i], i32 2 monotonic", 128 * (IDS < 2)),
}


@pytest.mark.parametrize(("body", "expected"), SOUND.values(), ids=SOUND)
def test_a_sound_kernel_has_no_hazard(kernel, body, expected):
    assert violations(kernel(body), "gfx942", launch(expect={1: expected})) == []


def test_a_barrier_does_not_order_workgroups(kernel):
    body = "store i32 1, out[%group]\nbarrier\n%other = xor i32 %group, 1\n%v = load i32, out[%other]"
    (hazard,) = run(kernel(body), "gfx942", launch(2)).hazards
    assert "workgroup 0 reads it" in hazard.who and "workgroup 1 writes it" in hazard.who


def test_workgroups_take_turns_at_a_lock(kernel):
    body = """br label %spin
        spin:
        %old = atomicrmw xchg out[0], i32 1 acquire
        %held = icmp ne i32 %old, 0
        br i1 %held, label %spin, label %inside
        inside:
        %v = load i32, out[1]
        %w = add i32 %v, 1
        store i32 %w, out[1]
        store atomic i32 0, out[0] release, align 4"""
    assert violations(kernel(body, block=1), "gfx942", launch(5, expect={1: 5 * (IDS == 1)})) == []


def test_a_large_grid_runs_in_batches(kernel):
    body = "%first = mul i32 %group, 128\n%i = add i32 %first, %id\n" + REVERSE.replace("out[%id]", "out[%i]")
    wide = Launch(300, None, [IDS, np.zeros(300 * 128, "i4")], {1: np.tile(IDS[::-1], 300)})
    assert violations(kernel(body), "gfx942", wide) == []


def test_a_loop_with_no_end_is_stopped(kernel, monkeypatch):
    monkeypatch.setattr(declared, "BUDGET", 20_000)
    (hazard,) = run(kernel("br label %a\na:\nbr label %a\nb:"), "gfx942", launch()).hazards
    assert hazard.kind == "endless"


@pytest.mark.parametrize(
    ("body", "grid", "message"),
    [
        ("", [10**6] * 3, "the launch has"),
        ("call void @llvm.memset.p1.i64(ptr addrspace(1) %out, i8 0, i64 99999999999, i1 0)", 1, "too long"),
        ("%p = alloca [100000 x i32], addrspace(5)\n"
         "%q = getelementptr i32, ptr addrspace(5) %p, i32 %id\n"
         "%r = getelementptr i32, ptr addrspace(5) %q, i32 99000\n"
         "store i32 0, ptr addrspace(5) %r", 1, "MiB"),
    ],
)  # fmt: skip
def test_what_is_too_large_is_refused(kernel, body, grid, message):
    with pytest.raises(CannotRun, match=f"budget is spent.*{message}"):
        run(kernel(body), "gfx942", launch(grid))


def test_a_wrong_result_is_named_and_the_inputs_are_kept(kernel):
    given = launch(expect={1: IDS})
    (sentence,) = violations(kernel(REVERSE), "gfx942", given)
    assert "element 0 of argument 1 is 127, but should be 0, and 127 more" in sentence
    assert not given.arguments[1].any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (Launch(arguments=[IDS, IDS, 1, 2]), "takes 3"),
        (Launch(arguments=[3]), r"argument 0 \(in\) is a pointer"),
        (Launch(arguments=[IDS, IDS, IDS]), "is a scalar"),
        (Launch(arguments=[IDS, IDS, 1.5]), "cannot hold 1.5"),
        (Launch(grid=0), "positive whole numbers"),
        (Launch(block=64), "allows 128"),
        (Launch(kernel="j"), "no kernel 'j'"),
        (launch(expect={2: 5}), "is no array"),
        (launch(expect={1: IDS[:5]}), "Give the whole array"),
    ],
)
def test_a_bad_launch_is_explained(kernel, given, message):
    with pytest.raises(CannotRun, match=message):
        violations(kernel(""), "gfx942", given)
