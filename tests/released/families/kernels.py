"""Its pins, record and database were written by the first release. Do not reformat it or bless it again."""

import re

from harness import family
from harness.invariants import ballot_fits_wave

NOISE = re.compile(r"; built at .*")


def tidy(text):
    return NOISE.sub("", text)


def returns(subject):
    assert "ret void" in subject.text


def without(word):
    return lambda text: text.replace(word, "")


@family(params={"n": [1, 2]}, scrub=[tidy], invariants=[returns, ballot_fits_wave])
def kernel(case):
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @kernel(ptr addrspace(1) %out, i32 %x) {{
  %sum = add i32 %x, {case.params["n"]}
  store i32 %sum, ptr addrspace(1) %out, align 4
  ret void
}}
"""


@family(kind="text", canonicalizer=without("please "))
def note(case):
    return "please keep this"
