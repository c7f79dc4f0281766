"""Upgrading the harness fails no gate, and lets nothing through that the gate stopped before."""

import re
import shutil

import pytest

from harness.pins.upgrades import is_upgrade

from ..upgrading import SOURCE, TODAY

ONE, TWO = (f"kernel/gfx942/plain/n={n}" for n in (1, 2))


def header(project):
    return (project.root / "goldens/kernel.pins").read_text().partition("\n\n")[0]


def test_released_pins_pass_and_rebless_updates_them_without_a_blessing(released):
    before = released.goldens()
    assert set(released.statuses(code=0).values()) == {"match"}
    released.bless("--dry-run")
    assert released.goldens() == before
    released.bless()
    assert released.goldens().keys() == before.keys()
    assert TODAY in header(released) and "rules-blessing 5a717da702e6" in header(released)
    assert "invariant.1 ballot_fits_wave 1\nrule invariant.2 function returns " in header(released)
    assert "Nothing to bless" in released.bless().out
    released.check(code=0)
    released.edit(SOURCE, "built at", "anything")
    assert list(released.report(code=1)["changed_rules"]) == ["kernel"]


@pytest.mark.parametrize(
    ("old", "new", "family"),
    [
        ('sub("", text)', 'sub("", text).lower()', "kernel"),
        ("[returns, ", "[", "kernel"),
        ('without("please ")', 'without("keep ")', "note"),
    ],
)
def test_an_old_header_still_pins_what_it_pinned(released, old, new, family):
    released.edit(SOURCE, old, new)
    assert list(released.report(family, code=1)["changed_rules"]) == [family]


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_pattern_that_an_old_header_does_not_pin_cannot_hide_a_change(released, is_committed):
    released.check(code=0)
    released.edit(SOURCE, "built at .*", "built at .*| nsw")
    released.check(code=0)  # The first release allowed this edit, and it hides nothing yet.
    released.edit(SOURCE, "add i32", "add nsw i32")
    if is_committed:
        released.commit()
    assert list(released.report(code=1)["changed_rules"]) == ["kernel"]
    assert "Blessed" in released.bless().out and "rules-blessing 5a717da702e6" not in header(released)


def test_an_invariant_that_an_old_header_only_names_cannot_be_emptied(released):
    released.edit(SOURCE, 'assert "ret void" in subject.text', "pass")
    released.edit(SOURCE, "  ret void\n}}", "  unreachable\n}}")
    assert list(released.report("--evidence", "none", code=1)["changed_rules"]) == ["kernel"]


def test_a_stricter_invariant_fails_no_pinned_bytes_and_holds_back_the_header(one):
    body = """return f'''@a = addrspace(3) global [{65424 * (n == 1)} x i8] undef, align 16
    @b = addrspace(3) global <16 x float> undef, align 16
    @c = addrspace(3) global [48 x i8] undef, align 16
    define amdgpu_kernel void @f(ptr addrspace(1) %p) {{
      store [3 x ptr addrspace(3)] [ptr addrspace(3) @a, ptr addrspace(3) @b, ptr addrspace(3) @c], ptr %p
      ret void
    }}'''"""
    top = "from harness.invariants import lds_fits"
    project = one(body, "invariants=[]", 'archs = ["gfx942"]', top, kind="")
    project.bless("--evidence", "none")
    project.edit("families/f.py", "[]", "[lds_fits]")
    project.edit("goldens/f.pins", "rule kind", "rule invariants lds_fits\nrule kind")
    before = project.goldens()
    assert "bytes of LDS" in "".join(project.report(code=0)["caveats"])
    project.bless()
    assert project.goldens() == before
    project.edit("families/f.py", "65424", "65425")
    assert project.report("--evidence", "none", code=1)["cases"][0]["violations"]
    project.edit("families/f.py", "65425", "64")
    project.bless("--evidence", "none")
    assert b"invariant.1 lds_fits 2" in project.goldens()["f.pins"]


def test_a_rule_that_reads_what_is_not_pinned_passes_under_its_old_header(released):
    released.edit("golden.toml", "archs", 'pass_env = ["NOISE"]\narchs')
    released.edit(SOURCE, 'assert "ret void"', 'assert __import__("os").getenv("NOISE", "ret void")')
    released.git("commit", "-q", "--amend", "-am", "Start")
    assert "the variable NOISE" in "".join(released.report(code=0)["caveats"])
    released.bless()
    assert TODAY not in header(released)


def test_an_old_header_may_hold_the_source_of_another_pythons_function(one):
    project = one('return "x"', 'scrub=[functools.partial(re.sub, "a", "b")]', top="import functools, re")
    project.bless()
    rule = re.search("function sub .*", project.goldens()["f.pins"].decode())[0]
    project.edit("goldens/f.pins", rule, 'function sub 74d5aa45d93c with ["a", "b"]')  # Under Python 3.11.
    project.check(code=0)
    project.edit("families/f.py", '"a"', '"c"')
    assert list(project.report(code=1)["changed_rules"]) == ["f"]


def test_a_rebless_that_refuses_everything_updates_no_header(released):
    before = released.goldens()
    released.edit(SOURCE, "  ret void\n}}", "  unreachable\n}}")
    released.bless(code=1)
    assert released.goldens() == before


def test_a_header_stays_as_it_is_if_the_new_one_would_differ_by_run(released):
    released.edit(SOURCE, 'r"; built at .*"', '__import__("os").urandom(8).hex()')
    before = header(released)
    assert "differs by run" in released.bless(code=1).out and header(released) == before
    released.check(code=0)


@pytest.mark.parametrize("has_database", [True, False])
def test_a_cosmetic_case_stays_cosmetic_and_a_real_change_has_its_diff(recanonicalized, has_database):
    project = recanonicalized
    if not has_database:
        shutil.rmtree(project.root / ".golden")
    project.edit(SOURCE, "%sum", "%total")
    assert project.statuses("kernel", code=0) == {ONE: "cosmetic", TWO: "cosmetic"}
    project.edit(SOURCE, "add i32", "add nsw i32")
    [cause] = project.report("--evidence", "none", code=1)["causes"]
    assert "nsw" in cause["summary"] and cause["cases"] == [ONE, TWO]


def test_a_header_waits_for_the_last_of_its_pins(recanonicalized):
    project = recanonicalized
    project.edit(SOURCE, "add i32", "add nsw i32")
    project.bless(ONE)
    assert "llvm 0" in header(project)
    assert project.statuses("kernel", code=1) == {ONE: "match", TWO: "drift"}
    project.edit(SOURCE, "add nsw", '{"add nsw" if case.params["n"] == 1 else "add"}')
    assert "up to date" in project.bless().out and TODAY in header(project)
    shutil.rmtree(project.root / ".golden")  # Only the new digests can show that this is cosmetic.
    project.edit(SOURCE, "%sum", "%total")
    assert set(project.statuses("kernel", code=0).values()) == {"cosmetic"}


@pytest.mark.parametrize(
    ("pinned", "expected"),
    [
        ({"canonicalizer": "llvm 1"}, True),
        ({"invariant.1": "lds_fits 1"}, True),
        ({}, False),
        ({"canonicalizer": "llvm 3"}, False),
        ({"canonicalizer": "text 1"}, False),
        ({"invariant.1": "ballot_fits_wave 1"}, False),
        ({"canonicalizer": "llvm 1", "compare": "exact"}, False),
        ({"canonicalizer": "llvm 1", "engine.c": "must agree"}, False),
        ({"triple": "a 1"}, False),
    ],
)
def test_only_an_older_version_of_a_shipped_rule_is_an_upgrade(pinned, expected):
    today = {"canonicalizer": "llvm 2", "compare": "canonical", "invariant.1": "lds_fits 2", "triple": "a 2"}
    assert is_upgrade(today | pinned, today) is expected
