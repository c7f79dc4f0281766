from collections.abc import Callable, Iterator
from dataclasses import replace

import pytest

from harness import invariants
from harness.errors import GoldenError
from harness.invariants import Subject, violations

Make = Callable[..., Subject]


def test_assembly_is_compiled_once_and_only_for_ir(subject: Make) -> None:
    ir = replace(subject("", "gfx942"), compile=iter(["first", "second"]).__next__)
    assert [ir.assembly, ir.assembly] == ["first", "first"]
    assert subject("s_endpgm", "gfx942", kind="amdgcn").assembly == "s_endpgm"


def test_each_way_to_report_a_violation(subject: Make) -> None:
    def several(_: Subject) -> Iterator[str]:
        yield "one"
        raise AssertionError("two")

    made = subject("", "gfx942")
    assert violations(lambda _: None, made) == []
    assert violations(lambda _: "one", made) == ["one"]
    assert violations(several, made) == ["one", "two"]


@pytest.mark.parametrize("given", [False, True, "", [None]])
def test_an_answer_that_is_no_message_is_an_error(subject: Make, given: str) -> None:
    with pytest.raises(GoldenError, match="Give a message"):
        violations(lambda _: given, subject("", "gfx942"))


@pytest.mark.parametrize(
    "name", ["ballot_fits_wave", "d16_safe_under_ecc", "lds_fits", "mode_attributes_agree"]
)
def test_other_kinds_are_skipped(subject: Make, name: str) -> None:
    notes = 'amdgpu-ieee, llvm.amdgcn.ballot, addrspace(3), d16 and a " that never closes'
    assert getattr(invariants, name)(subject(notes, "gfx942", kind="text")) == []
