"""The five verdicts, with nothing declared."""

import json
import subprocess
import sys

import numpy as np
import pytest

from harness.lanes import entries
from harness.lanes.instructions import builder, lowering
from harness.lanes.judging import judge
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import Execution
from harness.lanes.trials import trial
from harness.lanes.verdicts import Behaviour

INTEGER = "%x = load i32, in[%id]\n{}\nstore i32 %y, out[%id]"
FLOAT = "%x = load float, in[%id]\n{}\nstore float %y, out[%id]"
RARE = """%first = icmp eq i32 %id, 4000
    br i1 %first, label %a, label %b
    a:
    {}
    br label %b
    b:
    %y = add i32 %x, {}"""
SUM = """br label %loop
    loop:
    %i = phi i32 [0, %entry], [%next, %loop]
    %sum = phi float [0.0, %entry], [%y, %loop]
    %j = xor i32 %i, {}
    %x = load float, in[%j]
    %y = fadd float %sum, %x
    %next = add i32 %i, {}
    %more = icmp ult i32 %next, 64
    br i1 %more, label %loop, label %done
    done:
    store float %y, out[0]"""
HALVES = """%w = load i32, in[%id]
    %x = bitcast i32 %w to <2 x half>
    %y = {} <2 x half> %x, splat (half {})
    %z = bitcast <2 x half> %y to i32
    store i32 %z, out[%id]"""
FUSED = "%p = fmul contract float %x, %x\n{}\n%y = fadd contract float %{}, 1.0"
OPAQUE = '%q = call float asm "", "=v,0"(float %p)'
NARROW = "%h = fptrunc float %x to half\n%w = fpext half %h to float\n%y = fmul float %w, 3.0"

PAIRS = {
    "a shift for a product": (INTEGER, "%y = mul i32 %x, 8", "%y = shl i32 %x, 3", "same", "same results"),
    "nsw dropped": (INTEGER, "%y = add nsw i32 %x, 9", "%y = add i32 %x, 9", "same", ""),
    "nsw added": (INTEGER, "%y = mul i32 %x, 9", "%y = mul nsw i32 %x, 9", "hazard", "broken `nsw`"),
    "a shift for a division": (INTEGER, "%y = sdiv i32 %x, 8", "%y = ashr i32 %x, 3", "differs", ""),
    "a rare constant": (
        INTEGER + "\n",
        "%c = icmp sgt i32 %x, 77777\n%y = zext i1 %c to i32",
        "%c = icmp sge i32 %x, 77777\n%y = zext i1 %c to i32",
        "differs",
        "was 0 and is 1",
    ),
    "an odd size": (INTEGER, "%y = add i32 %n, 0", "%y = and i32 %n, -4", "differs", ""),
    "poison for zero": (INTEGER, "%y = add i32 0, 0", "%y = add i32 poison, 0", "differs", "is undefined"),
    "an optimization barrier removed": (
        FLOAT,
        FUSED.format(OPAQUE, "q"),
        FUSED.format("", "p"),
        "rounding",
        "1 ULP",
    ),
    "less precision": (FLOAT, "%y = fmul float %x, 3.0", NARROW, "differs", ""),
    "more precision": (FLOAT, NARROW, "%y = fmul float %x, 3.0", "rounding", ""),
    "a low bit flipped in a copy": (
        FLOAT,
        "%y = fneg float %x",
        "%b = bitcast float %x to i32\n%c = xor i32 %b, 2147483649\n%y = bitcast i32 %c to float",
        "differs",
        "",
    ),
    "x - x": (FLOAT, "%y = fsub float %x, %x", "%y = fadd float 0.0, 0.0", "differs", "with special values"),
    "x - x, waived": (FLOAT, "%y = fsub nnan float %x, %x", "%y = fadd float 0.0, 0.0", "same", ""),
    "nnan added": (FLOAT, "%y = fmul float %x, %x", "%y = fmul nnan float %x, %x", "same", ""),
    "the sign of zero": (FLOAT, "%y = fadd float %x, 0.0", "%y = fadd float %x, -0.0", "differs", "special"),
    "a sum in another order": ("{}", SUM.format(0, 1), SUM.format(63, 1), "rounding", "ULP"),
    "a sum with terms lost": ("{}", SUM.format(0, 1), SUM.format(0, 2), "differs", ""),
    "halves in a word": ("{}", HALVES.format("fdiv", 3.0), HALVES.format("fmul", "0xH3555"), "rounding", ""),
    "a store lost": ("{}", "store i32 -5, out[%id]", "", "differs", "is not written"),
    "a change that never runs": (
        INTEGER,
        RARE.format("store i32 1, out[0]", 1),
        RARE.format("store i32 2, out[0]", 1),
        "unknown",
        "never ran, such as `store i32",
    ),
    "an operand changed where nothing runs": (
        INTEGER,
        RARE.format("store i32 %x, out[0]", 1),
        RARE.format("store i32 %id, out[0]", 1),
        "unknown",
        "never ran",
    ),
    "a phi's entry that is never taken": (
        INTEGER,
        *(RARE.format("", "%p").replace("b:", f"b:\n%p = phi i32 [1, %entry], [{n}, %a]") for n in (2, 3)),
        "unknown",
        "coming from",
    ),
    "unchanged code that never runs": (
        INTEGER,
        RARE.format("call void @mystery(i32 %x)", "1"),
        RARE.format("call void @mystery(i32 %x)", "1").replace("add i32 %x, 1", "sub i32 %x, -1"),
        "same",
        "",
    ),
    "an intrinsic that is not modelled": (
        INTEGER,
        "%y = add i32 %x, 0",
        "%y = call i32 @llvm.amdgcn.s.barrier.signal.isfirst(i32 -1)",
        "unknown",
        "`llvm.amdgcn.s.barrier.signal.isfirst`, in @k, is not modelled",
    ),
    "real assembly": (
        INTEGER,
        "%y = add i32 %x, 0",
        '%y = call i32 asm "v_not_b32 $0, $0", "=v,0"(i32 %x)',
        "unknown",
        "v_not_b32",
    ),
    "the old side races": (
        "{}",
        "store i32 %id, out[0]",
        "store i32 0, out[0]",
        "unknown",
        "old side has a race",
    ),
    "invalid IR": (INTEGER, "%y = add i32 %x, 0", "%y = add i32 %x", "unknown", ""),
}


@pytest.mark.parametrize(("frame", "old", "new", "verdict", "detail"), PAIRS.values(), ids=PAIRS)
def test_verdicts(kernel, frame, old, new, verdict, detail):
    found = judge(kernel(frame.format(old)), kernel(frame.format(new)), "gfx942")
    assert (found.verdict, detail in found.detail) == (verdict, True), found.detail
    assert Behaviour.from_json(json.loads(json.dumps(found.to_json(), allow_nan=False))) == found


def test_a_witness_names_the_elements_and_their_lanes(kernel):
    body = "%c = icmp ugt i32 %id, {}\n%y = zext i1 %c to i32\nstore i32 %y, out[%id]"
    old, new = kernel(body.format(69)), kernel(body.format(71))
    found = judge(old, new, "gfx942")
    witness = found.witness
    assert (witness.argument, witness.name, witness.type) == (1, "argument 1 (out)", "i32")
    assert (witness.element, witness.old, witness.new) == (70, "1", "0")
    assert (witness.differing, witness.written, witness.span) == (2, 128, (0, 127))
    assert [(each.element, each.lane) for each in witness.differences] == [(70, 70), (71, 71)]
    assert judge(old, new, "gfx942") == found


def test_a_removed_barrier_races_only_between_waves(kernel):
    body = "store i32 %id, lds[%id]\n{}\n%o = xor i32 %id, 32\n%y = load i32, lds[%o]\nstore i32 %y, out[%id]"
    old, new = kernel(body.format("barrier")), kernel(body.format(""))
    assert judge(old, new, "gfx1201").hazards[0].kind == "race"
    assert judge(old, new, "gfx942").verdict == "same"


def test_no_end_is_a_hazard_only_on_the_new_side(kernel, monkeypatch):
    monkeypatch.setattr(trial, "BUDGET", 30_000)
    old, new = kernel("store i32 1, out[%id]"), kernel("br label %a\na:\nbr label %a\nb:")
    assert judge(old, new, "gfx942").hazards[0].kind == "endless"
    assert "budget is spent" in judge(new, old, "gfx942").detail


def test_no_end_is_told_from_a_slow_old_side(kernel, monkeypatch):
    monkeypatch.setattr(trial, "BUDGET", 400_000)
    body = """br label %a
        a:
        %i = phi i32 [0, %entry], [%next, %a]
        store i32 %i, out[%id]
        %next = {}
        %more = icmp ult i32 %i, %n
        br i1 %more, label %a, label %b
        b:"""
    old, new = (kernel(body.format(step), block=64) for step in ("add i32 %i, 1", "and i32 %i, 1"))
    assert judge(old, new, "gfx942").hazards[0].kind == "endless"


def test_a_difference_that_cannot_be_weighed_against_noise_is_unknown(kernel, monkeypatch):
    old, new = kernel(FLOAT.format("%y = fmul float %x, 3.0")), kernel(FLOAT.format(NARROW))
    run = Execution.run

    def give_up_if_shaken(self, arguments):
        run(self, arguments)
        if self.is_shaken:
            self.unfinished = dict.fromkeys(range(len(self.geometries)))

    monkeypatch.setattr(Execution, "run", give_up_if_shaken)
    assert "budget is spent" in judge(old, new, "gfx942").detail


def test_writing_everywhere_is_bounded(kernel):
    body = """br label %a
        a:
        %i = phi i32 [%id, %entry], [%next, %a]
        %far = mul i32 %i, 4099
        store i32 1, out[%far]
        %next = add i32 %i, 128
        br label %a
        b:"""
    found = judge(kernel("store i32 1, out[%id]"), kernel(body), "gfx942")
    assert found.verdict == "unknown" and "MiB of argument 1" in found.detail


def test_many_kernels_that_are_too_large_are_bounded(kernel, monkeypatch):
    tried = []
    monkeypatch.setattr(builder, "MOST_STEPS", 2)
    monkeypatch.setattr(entries, "lower", lambda *given: tried.append(1) or lowering.lower(*given))
    old, new = (kernel(f"store i32 {n}, out[%id]") * 40 for n in (1, 2))
    assert "budget is spent" in judge(old, new, "gfx942").detail
    assert len(tried) < 10


def test_a_declared_launch_reaches_what_inferred_ones_do_not(kernel):
    body = f"%h = mul i32 %n, 7919\n%c = icmp eq i32 %h, {7919 * 12345}\nbr i1 %c, label %a, label %b\n"
    body += "a:\nstore i32 {}, out[%id]\nbr label %b\nb:"
    old, new = kernel(body.format(1)), kernel(body.format(2))
    launch = Launch(arguments=[0, np.zeros(128, "i4"), 12345])
    assert judge(old, new, "gfx942").verdict == "unknown"
    assert judge(old, new, "gfx942", [launch]).options == ("--launch", "1")


def test_functions_are_called_where_there_is_no_kernel():
    function = "define i32 @f(i32 %a, i32 %b) {{\n%r = {}\nret i32 %r\n}}\n"
    old = function.format("sub i32 %a, %b")
    assert judge(old, function.format("sub i32 %b, %a"), "gfx942").witness.name == "the return value"
    assert judge(function.format("sub nsw i32 %a, %b"), old, "gfx942").verdict == "same"


def test_the_shape_of_a_block_is_found_from_its_size(kernel):
    body = (
        "%y = call i32 @llvm.amdgcn.workitem.id.y()\n%row = {}\n%i = add i32 %row, %id\nstore i32 %y, out[%i]"
    )
    old, new = (kernel(body.format(row), block=64) for row in ("mul i32 %y, 2", "shl i32 %y, 1"))
    assert judge(old, new, "gfx942").verdict == "same"


def test_every_module_is_judged_and_a_new_kernel_is_not_the_same(kernel):
    one, two = kernel("store i32 1, out[%id]"), kernel("store i32 2, out[%id]")
    assert "k#2" in judge(one + one, one + two, "gfx942").options
    assert "is new" in judge(one, one + one, "gfx942").detail


@pytest.mark.parametrize(
    ("edit", "arch", "detail"),
    [
        (lambda text: text.replace("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"), "gfx942", "only AMD"),
        (lambda text: text, None, "names no arch"),
        (lambda text: text.replace("i32 %n", "float %n"), "gfx942", "signature"),
        (lambda text: text[:150], "gfx942", ""),
        (lambda text: "", "gfx942", "no function"),
    ],
)
def test_what_cannot_be_compared_is_unknown(kernel, edit, arch, detail):
    text = kernel("store i32 1, out[%id]")
    found = judge(text, edit(text), arch)
    assert found.verdict == "unknown" and detail in found.detail


def test_verdicts_and_launches_need_no_numpy():
    code = "import sys, harness.lanes.verdicts, harness.lanes.launch; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
