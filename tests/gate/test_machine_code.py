"""Evidence, invariants and verification through the commands, with real LLVMs."""

import json

import pytest

KERNEL = """
target triple = "amdgcn-amd-amdhsa"
define linkonce_odr void @step(ptr %p, float %a) "amdgpu-ieee"="false" {
  %x = load float, ptr %p
  %product = fmul contract float %x, %a
  %rounded = call float asm "", "=v,0"(float %product)
  %sum = fadd contract float %rounded, 1.0
  store float %sum, ptr %p
  ret void
}
define amdgpu_kernel void @kernel(ptr addrspace(1) %p, float %a) "amdgpu-ieee"="false" {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %p, i32 %lane
  %flat = addrspacecast ptr addrspace(1) %at to ptr
  call void @step(ptr %flat, float %a)
  ret void
}
"""
BALLOT = """
target triple = "amdgcn-amd-amdhsa"
define i1 @all(i1 %p) {
  %ballot = call i64 @llvm.amdgcn.ballot.i64(i1 %p)
  %all = icmp eq i64 %ballot, -1
  ret i1 %all
}
"""
BARRIER = ('call float asm "", "=v,0"(float %product)', "bitcast float %product to float")


@pytest.fixture
def kernel(one):
    def kernel(text=KERNEL, options="", flavors=("llvm22",), archs=("gfx942",)):
        toml = f"archs = {json.dumps(archs)}\nflavors = {json.dumps(flavors)}"
        top = "from harness.invariants import *"
        project = one('return open("kernel.ll").read()', options, toml, top, "llvm", [1])
        project.write("kernel.ll", text)
        return project

    return kernel


@pytest.fixture(params=["llvm20", "llvm22", "llvm23"])
def flavor(request, empty):
    listed = empty.run("golden", "toolchains", code=0).out.splitlines()
    if any(line.startswith(request.param) and "not verified" in line for line in listed):
        pytest.skip(f"{request.param} is not installed")
    return request.param


def test_evidence_names_what_an_edit_does(kernel, flavor):
    project = kernel(flavors=[flavor])
    project.bless()
    (record,) = project.goldens("blessings/*").values()
    assert f" {flavor[4:]}." in json.loads(record)["verified"][flavor]["toolchain"]
    for edit, expected in [
        (BARRIER, ["v_fma_f32 0 → 1"]),
        (
            ('(ptr %p, float %a) "amdgpu-ieee"="false"', "(ptr %p, float %a)"),
            ["global_* 2 → 0", "flat_* 0 → 2", "calls 0 → 1"],
        ),
        (("  %sum =", "  %dead = add i32 1, 1\n  %sum ="), ["identical"]),
    ]:
        project.write("kernel.ll", KERNEL.replace(*edit))
        out = project.check(code=1).out
        assert all(each in out for each in expected), out


def test_ir_that_aborts_llvm_costs_one_case(kernel, flavor):
    project = kernel(BALLOT.replace("i64", "i32"), flavors=[flavor], archs=["gfx942", "gfx1151"])
    assert "rejects the IR" in project.bless(code=1).out
    assert list(project.statuses(code=1).values()) == ["match", "new"]


def test_the_old_wave32_ballot_cannot_be_blessed(kernel):
    project = kernel(BALLOT, "invariants=[ballot_fits_wave]", archs=["gfx942", "gfx1151"])
    assert "4294967295" in project.bless(code=1).out
    wave32, wave64 = project.report(code=1)["cases"]
    assert (wave32["status"], wave32["violations"][0]["name"]) == ("new", "ballot_fits_wave")
    assert wave64["status"] == "match"


def test_an_invariant_fails_output_that_matches_its_pin(one):
    project = one(
        'return "x"', "invariants=[holds]", top='def holds(subject): assert "y" not in subject.text'
    )
    project.bless()
    project.edit("families/f.py", '"y" not', '"x" not')
    assert set(project.statuses(code=1).values()) == {"match"}
    project.bless(code=1)


def test_a_missing_toolchain_is_said_and_decides_nothing(kernel):
    project = kernel(flavors=["llvm99"])
    assert "not verified" in project.bless().out
    project.check(code=0)
    project.edit("kernel.ll", *BARRIER)
    assert "not verified" in project.check(code=1).out
    project.run("golden", "toolchains", "--require", code=2)


@pytest.mark.parametrize("option", ["machine_code=True", "invariants=[d16_safe_under_ecc]"])
def test_a_family_that_needs_a_missing_toolchain_is_in_error(kernel, option):
    case = kernel(options=option, flavors=["llvm99"]).report(code=1)["cases"][0]
    assert case["status"] == "error" and "needs machine code" in case["error"]


def test_pinned_machine_code(kernel):
    project = kernel(options="machine_code=True")
    project.bless()
    project.edit("kernel.ll", "  %sum =", "  %dead = add i32 1, 1\n  %sum =")
    assert project.statuses(code=1) == {"f/gfx942/llvm22/n=1#asm": "match", "f/gfx942/llvm22/n=1#ir": "drift"}
    project.edit("kernel.ll", *BARRIER)
    assert set(project.statuses(code=1).values()) == {"drift"}
    assert "v_fma_f32" in project.run("golden", "show", "f/*#ir", "--asm", code=0).out


def test_evidence_compiles_the_unscrubbed_text(kernel):
    project = kernel(options='scrub=[Scrub("ret void", "no IR")]')
    project.bless()
    project.edit("kernel.ll", *BARRIER)
    assert "v_fma_f32 0 → 1" in project.check(code=1).out


def test_assembly_that_the_emitter_pins_is_the_evidence_of_its_ir(one):
    returned = 'return {"ir": open("kernel.ll").read(), "asm": open("kernel.s").read()}'
    toml = 'archs = ["gfx942"]\nflavors = ["llvm99"]'
    project = one(returned, 'outputs={"ir": "llvm", "asm": "amdgcn"}', toml, "", None, [1])
    project.write("kernel.ll", KERNEL)
    project.write("kernel.s", "kernel:\n\ts_barrier\n\ts_endpgm\n")
    project.bless()
    project.edit("kernel.ll", "  %sum =", "  %dead = add i32 1, 1\n  %sum =")
    assert [case.get("risk") for case in project.report(code=1)["cases"]] == [
        None,
        "same-results",
    ]  # The assembly may be stale.
    project.edit("kernel.s", "\ts_barrier\n", "")
    assert [case["risk"] for case in project.report(code=1)["cases"]] == ["synchronization"] * 2
