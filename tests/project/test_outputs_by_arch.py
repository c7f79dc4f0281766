"""A family whose outputs differ by arch has exactly those that it declares."""

import pytest

FAMILY = """
import os
from harness import family

@family(outputs=dict.fromkeys(["ir", "amd", "nv"], "text"), output_archs={"amd": ["gfx*"], "nv": ["sm_*"]})
def f(case):
    return {"ir": "shared", "amd" if case.arch.startswith("gfx") else "nv": case.arch}
"""
COMMAND = """
[[command]]
name = "c"
run = ["sh", "-c", "echo 1 > {tmp}/ir; echo 2 > {tmp}/nv"]
outputs = { ir = "text", nv = "text" }
output_archs = { nv = ["sm_90"] }
"""


@pytest.fixture
def vendors(empty):
    empty.write("golden.toml", 'archs = ["gfx942", "sm_90"]\n')
    empty.write("families/f.py", FAMILY)
    return empty


def errors(project):
    return {case["id"]: case["error"] for case in project.report(code=1)["cases"] if "error" in case}


def test_each_arch_pins_its_own_outputs_and_none_can_go_missing(vendors):
    vendors.bless()
    nvidia = ["f/sm_90/-/-#ir", "f/sm_90/-/-#nv"]
    assert list(vendors.statuses(code=0)) == ["f/gfx942/-/-#amd", "f/gfx942/-/-#ir", *nvidia]
    assert vendors.report(code=0)["cache"]["reused"] == 4

    vendors.edit(
        "families/f.py", "    return", '    if case.arch == "sm_90": return {"ir": "shared"}\n    return'
    )
    found = errors(vendors)
    assert list(found) == nvidia and "['ir', 'nv'] on sm_90" in found[nvidia[0]]
    vendors.edit("families/f.py", 'return {"ir": "shared"}', "os.abort()")
    assert list(errors(vendors)) == nvidia


def test_a_list_that_loses_an_output_or_an_arch_is_refused(vendors):
    vendors.edit("families/f.py", "sm_*", "sm-*")
    assert "'nv' of f is for sm-*" in vendors.check(code=2).err
    vendors.edit("families/f.py", '"nv": ["sm-*"]', '"nv": ["gfx*"], "ir": ["gfx*"]')
    assert "no output on sm_90" in vendors.check(code=2).err


def test_a_command_may_not_write_an_output_that_its_arch_lacks(vendors):
    vendors.write("golden.toml", 'archs = ["gfx942", "sm_90"]\n' + COMMAND)
    assert list(errors(vendors)) == ["c/gfx942/-/-#ir"]
