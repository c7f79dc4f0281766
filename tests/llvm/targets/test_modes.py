from collections.abc import Callable
from dataclasses import replace

import pytest

from harness.invariants import Subject, mode_attributes_agree
from harness.llvm.machine import measure

Make = Callable[..., Subject]
OFF = '"amdgpu-ieee"="false"'


def module(kernel: str = "", callee: str = "", site: str = "", through: str | None = None) -> str:
    first = "leaf" if through is None else "middle"
    middle = f"define internal void @middle(ptr %p) {through} {{\n call void @leaf(ptr %p)\n ret void\n}}"
    return f"""target triple = "amdgcn-amd-amdhsa"
    define linkonce_odr void @"leaf"(ptr %p) {callee} {{ store float 1.0, ptr %p  ret void }}
    {"" if through is None else middle}
    define amdgpu_kernel void @kernel(ptr %p) #7 {{
      call void @{first}(ptr %p) {site}
      ret void
    }}
    attributes #7 = {{ nounwind {kernel} }}
    """


CASES = {
    "kernel only": (module(OFF), "gfx942", True),
    "callee only": (module(callee=OFF), "gfx1151", True),
    "clamp": (module('"amdgpu-dx10-clamp" = "false"'), "gfx90a", True),
    "both": (module(OFF, OFF), "gfx942", False),
    "absent is true": (module('"amdgpu-ieee"="true"'), "gfx942", False),
    "no mode bits": (module(OFF), "gfx1201", False),
    "alwaysinline": (module(OFF, "alwaysinline"), "gfx942", False),
    "alwaysinline call": (module(OFF, site="alwaysinline"), "gfx942", False),
    "behind alwaysinline": (module(OFF, through="alwaysinline"), "gfx942", True),
    "alike behind alwaysinline": (module(OFF, OFF, through="alwaysinline"), "gfx942", False),
}


# In LLVM 23 `alwaysinline` no longer overrides the modes.
@pytest.mark.parametrize("flavor", ["llvm20", "llvm22", "llvm23"])
@pytest.mark.parametrize("name", CASES)
def test_it_fires_exactly_when_llvm_leaves_a_call(subject: Make, name: str, flavor: str) -> None:
    text, arch, fires = CASES[name]
    fires = fires or (flavor == "llvm23" and "alwaysinline" in name)
    made = subject(text, arch, flavor)
    assert bool(mode_attributes_agree(made)) == fires
    assert bool(measure(made.assembly).values["calls"]) == fires


@pytest.mark.parametrize(("toolchain", "fires"), [("llvm22", False), ("llvm23", True), ("-", True)])
def test_a_flavor_with_no_version_in_its_name_is_asked(subject: Make, toolchain: str, fires: bool) -> None:
    made = subject(module(OFF, "alwaysinline"), "gfx942", toolchain)
    assert bool(mode_attributes_agree(replace(made, case=replace(made.case, flavor="nightly")))) == fires


def test_the_message_names_both_functions_and_values(subject: Make) -> None:
    (message,) = mode_attributes_agree(subject(module(OFF), "gfx942"))
    assert message.startswith('@kernel calls @leaf, but "amdgpu-ieee" is "false" on the one and absent')


def test_gfx1250_ignores_the_modes(subject: Make) -> None:
    assert mode_attributes_agree(subject(module(OFF), "gfx1250")) == []


def test_modules_are_judged_apart(subject: Make) -> None:
    assert mode_attributes_agree(subject(module(OFF, OFF) + module(), "gfx942")) == []
    assert mode_attributes_agree(subject(module(OFF) + module(OFF, OFF), "gfx942"))


def test_an_unknown_arch_fails_only_where_it_matters(subject: Make) -> None:
    (message,) = mode_attributes_agree(subject(module(OFF), "gfx9999"))
    assert "cannot tell the mode bits of gfx9999" in message
    assert mode_attributes_agree(subject(module(OFF, OFF), "gfx9999")) == []
