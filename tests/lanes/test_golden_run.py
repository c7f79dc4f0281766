"""The command `golden run`."""

import shlex

import numpy as np
import pytest

from harness.lanes.judging import judge

SCALE = "%x = load i32, in[%id]\n%y = {} i32 %x, %n\nstore i32 %y, out[%id]"
FAMILY = """
from harness import family

@family()
def scale(case):
    return {!r}
"""


def test_arrays_go_in_and_come_out(empty, kernel):
    (empty.root / "k-gfx942.ll").write_text(kernel(SCALE.format("mul")))
    x = np.arange(128, dtype="i4").reshape(2, 64)
    np.savez(empty.root / "in.npz", np.asfortranarray(x), np.zeros((2, 64), ">i4"), 3)
    empty.run("golden", "run", "k-gfx942.ll", "--arguments", "in.npz", "--out", "new/out", code=0)
    with np.load(empty.root / "new/out") as saved:
        assert (saved["arr_1"] == 3 * x).all() and (saved["arr_0"] == x).all() and saved["arr_2"] == 3

    np.savez(empty.root / "in.npz", x, np.zeros(100, "i4"))
    done = empty.run("golden", "run", "k-gfx942.ll", "--arguments", "in.npz", code=1)
    assert "a write out of bounds, at byte 400 of argument 1 (out)" in done.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "names no arch"),
        ("--arch gfx942 --grid two", "whole numbers"),
        ("--arch gfx942 --arguments k.ll", "is not an .npz file"),
        ("--arch gfx942 --arguments named.npz", "has x, and not arr_0"),
        ("--arch gfx942 --arguments damaged.npz", "is not an .npz file"),
        ("--arch gfx942 --arguments doubles.npz", "is float64, and the kernel uses it as f32"),
        ("--arch gfx942 --out k.ll", "would overwrite the IR"),
        ("--arch gfx942 --trial mxed", "Did you mean 'mixed'"),
    ],
)
def test_what_cannot_run_exits_2(empty, kernel, options, message):
    (empty.root / "k.ll").write_text(kernel("store float 1.0, in[%id]"))
    np.savez_compressed(empty.root / "doubles.npz", np.arange(128.0))
    packed = (empty.root / "doubles.npz").read_bytes()
    (empty.root / "damaged.npz").write_bytes(packed[:70] + b"\xff" * 40 + packed[110:])
    np.savez(empty.root / "named.npz", x=np.zeros(3))
    assert message in empty.run("golden", "run", "k.ll", *options.split(), code=2).text


def test_a_verdicts_command_repeats_it_on_either_side(empty, kernel):
    texts = [kernel(SCALE.format(op)) for op in ("mul", "add")]
    found = judge(*texts, "gfx942")
    for text, value in zip(texts, (found.witness.old, found.witness.new), strict=True):
        (empty.root / "k.ll").write_text(text)
        done = empty.run(*shlex.split(found.command("k.ll")), code=0)
        assert f"element {found.witness.element} of argument 1 (out) is {value}\n" in done.text

    racy = kernel(SCALE.format("mul").replace("out[%id]", "out[0]"))
    (empty.root / "k.ll").write_text(racy)
    found = judge(texts[0], racy, "gfx942")
    assert found.detail in empty.run(*shlex.split(found.command("k.ll")), code=1).text


def test_a_case_is_run_as_it_is_or_as_it_was_blessed(blessed, kernel):
    texts, family = [kernel(SCALE.format(op)) for op in ("mul", "add")], blessed.root / "families/scale.py"
    family.write_text(FAMILY.format(texts[0]))
    blessed.bless(reason="A new family")
    family.write_text(FAMILY.format(texts[1]))
    found = judge(*texts, "gfx942")
    command = shlex.split(found.command("scale/gfx942"))
    assert f" is {found.witness.new}\n" in blessed.run(*command, code=0).text
    assert f" is {found.witness.old}\n" in blessed.run(*command, "--blessed", code=0).text
