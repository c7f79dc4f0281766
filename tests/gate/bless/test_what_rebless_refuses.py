"""Faults that show only beside another case, or in another output of the same case."""

import pytest

from harness.gate.bless.llvm_verify import MOST_COMPILED

VOTE = '''
from harness import family
from harness.invariants import ballot_fits_wave

@family(params={{"n": range({count})}}, {options})
def vote(case):
    bits = {bits}
    return f"""target triple = "amdgcn-amd-amdhsa"
define i1 @vote{{case.params["n"]}}(i1 %p) {{{{
  %b = call i{{bits}} @llvm.amdgcn.ballot.i{{bits}}(i1 %p)
  %all = icmp eq i{{bits}} %b, 4294967295
  ret i1 %all
}}}}
declare i{{bits}} @llvm.amdgcn.ballot.i{{bits}}(i1)
"""
'''


def test_the_machine_code_of_refused_ir_is_not_blessed(empty):
    empty.write("golden.toml", 'archs = ["gfx1151"]\nflavors = ["llvm22"]')
    options = "machine_code=True, invariants=[ballot_fits_wave]"
    empty.write("families/vote.py", VOTE.format(count=1, bits=64, options=options))
    empty.bless()
    before = empty.goldens()
    empty.edit("families/vote.py", "4294967295", "-1")
    for patterns in ((), ("*#asm",)):
        empty.bless(*patterns, code=1)
        assert empty.goldens() == before


@pytest.mark.parametrize(("bad", "options"), [((99,), ()), ((0, 99), ("--evidence", "sample"))])
def test_every_case_is_compiled_and_with_a_sample_every_case_of_a_family_that_aborts(empty, bad, options):
    empty.write("golden.toml", 'archs = ["gfx942"]\nflavors = ["llvm22"]')
    # Sorted as text, n=99 comes last and so is past the sample.
    bits = f'32 if case.params["n"] in {bad} else 64'
    empty.write("families/vote.py", VOTE.format(count=MOST_COMPILED + 2, bits=bits, options=""))
    empty.bless(*options, code=1)
    assert {case.rpartition("/")[2] for case, s in empty.statuses(code=1).items() if s == "new"} == {
        f"n={n}" for n in bad
    }


@pytest.mark.parametrize(
    ("leak", "first", "then"),
    [
        ('memo.setdefault("arch", case.arch)', "*/gfx942/*", "*/gfx1151/*"),
        (
            'memo.get("last"); memo["last"] = case.params["n"] == 1 or None',
            "*/gfx942/*/n=1",
            "*/gfx942/*/n=2",
        ),
    ],
)
def test_state_from_a_case_that_is_not_being_blessed_is_caught(empty, leak, first, then):
    empty.write("golden.toml", 'archs = ["gfx942", "gfx1151"]')
    source = f"""
        from harness import family
        memo = {{}}

        @family(params={{"n": [1, 2]}}, kind="text")
        def leaky(case):
            seen = {leak}
            return f"{{seen}}"
    """
    empty.write("families/leaky.py", source)
    assert "nondeterministic" in empty.bless(first, code=None).out + empty.bless(then, code=None).out
