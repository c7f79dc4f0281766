import random
import re
from collections.abc import Callable
from dataclasses import replace

import pytest

from harness.invariants import Subject, lds_fits
from harness.llvm import archs
from harness.llvm.machine import measure

Make = Callable[..., Subject]
HEAD = 'target triple = "amdgcn-amd-amdhsa"\n%pair = type { i8, double }\n'


def variable(name: str, written: str) -> str:
    kind, comma, alignment = written.partition(", align")
    return f"@{name} = addrspace(3) global {kind} poison{comma}{alignment}\n"


def function(name: str, *lines: str) -> str:
    convention = "amdgpu_kernel" if name.startswith("kernel") else ""
    return f"define {convention} void @{name}(ptr %f) {{\n" + "\n".join(lines) + "\nret void\n}\n"


def use(name: str) -> str:
    return f"store volatile i8 1, ptr addrspace(3) @{name}"


def module(*types: str) -> str:
    names = [f"v{n}" for n in range(len(types))]
    return HEAD + "".join(map(variable, names, types, strict=True)) + function("kernel", *map(use, names))


@pytest.mark.parametrize(("arch", "size"), [("gfx942", 65536), ("gfx950", 163840), ("gfx1250", 327680)])
def test_the_last_byte_fits_and_the_next_does_not(subject: Make, arch: str, size: int) -> None:
    assert lds_fits(subject(module(f"[{size} x i8]"), arch)) == []
    (message,) = lds_fits(subject(module(f"[{size} x i8]", "i8"), arch))
    assert message.startswith(f"@kernel needs {size + 1:,} bytes of LDS, but {arch} has {size:,} (@v0 ")


@pytest.mark.parametrize(
    "types",
    [
        ["[10 x %pair]"],
        ["[10 x <{ i8, double }>]"],
        ["[7 x <3 x float>]", "[3 x [5 x bfloat]]"],
        ["[5 x { i1, <4 x half>, ptr addrspace(3) }]"],
        ["[3 x ptr]", "[3 x ptr addrspace(5)]", "[3 x ptr addrspace(8)]"],
        ["[3 x i24]", "[3 x { i8, i128 }]", "[2 x <16 x i1>]"],
        ["[3 x i8], align 256", "[5 x i8], align 256", "[100 x float]", "i16"],
        ["[17 x i8]", "[17 x i8]", "[3 x i8]", "double"],
        ["[65296 x i8], align 16", "<16 x float>, align 16", "[48 x i8], align 16"],
    ],
    ids=" ".join,
)
def test_sizes_are_those_of_llvm(subject: Make, monkeypatch: pytest.MonkeyPatch, types: list[str]) -> None:
    made = subject(module(*types), "gfx942", "llvm22")
    monkeypatch.setitem(archs.ARCHS, "gfx942", replace(archs.ARCHS["gfx942"], lds_bytes=0))
    assert f"needs {measure(made.assembly).values['LDS bytes']:,} bytes" in lds_fits(made)[0]


def random_module(rng):
    types = ["[{} x i8]", "[{} x float]", "[{} x %pair]", "<16 x float>", "[{} x <8 x i32>]", "<3 x half>"]
    names = [f"v{n}" for n in range(rng.randint(2, 5))]
    alignments = ["", "", ", align 1", ", align 16", ", align 32", ", align 128"]
    text = HEAD + "".join(
        variable(name, rng.choice(types).format(rng.randint(1, 40)) + rng.choice(alignments))
        for name in names
    )
    wide = "store volatile <16 x float> zeroinitializer, ptr addrspace(3) @{}, align 4"
    uses = [wide.format(name) if rng.random() < 0.1 else use(name) for name in names]
    text = text.replace("= addrspace", rng.choice(["= addrspace", "= internal addrspace"]))
    for number, line in enumerate(uses):
        text += function(f"callee{number}", line).replace(") {", ") noinline {", 1)
    steps = [*uses, *(f"call void @callee{n}(ptr %f)" for n in range(len(uses)))]
    kernels = range(rng.choice([1, 1, 3, 4]))
    return text + "".join(function(f"kernel{n}", *rng.sample(steps, rng.randint(2, 4))) for n in kernels)


@pytest.mark.parametrize(("flavor", "count"), [("llvm22", 25), ("llvm20", 5)])
def test_it_never_counts_less_than_llvm(subject, monkeypatch, flavor, count):
    monkeypatch.setitem(archs.ARCHS, "gfx942", replace(archs.ARCHS["gfx942"], lds_bytes=0))
    for seed in range(count):
        made = subject(random_module(random.Random(seed)), "gfx942", flavor)
        ours = [int(re.findall(r"(\d+) bytes", each.replace(",", ""))[0]) for each in lds_fits(made)]
        theirs = list(map(int, re.findall(r"amdhsa_group_segment_fixed_size (\d+)", made.assembly)))
        assert all(a >= b for a, b in zip(ours, theirs, strict=True)), (ours, theirs, made.text)


TWO = HEAD + variable("a", "[40000 x i8]") + variable("b", "[40000 x i8]")


def test_each_kernel_has_the_whole_lds(subject: Make) -> None:
    assert (
        lds_fits(subject(TWO + function("kernel1", use("a")) + function("kernel2", use("b")), "gfx942")) == []
    )


@pytest.mark.parametrize(
    ("call", "more", "fires"),
    [
        (
            "call void @outer(ptr %f)",
            function("outer", "call void @inner(ptr %f)", "call void @outer(ptr %f)"),
            True,
        ),
        ("call void %f(ptr %f)", "@table = constant [1 x ptr] [ptr @inner]\n", True),
        ("call void %f(ptr %f)", function("outer", "call void @inner(ptr %f)"), False),
    ],
    ids=["callee", "indirect callee", "never reached"],
)
def test_what_callees_use_counts(subject: Make, call: str, more: str, fires: bool) -> None:
    text = TWO + function("inner", use("b")) + more + function("kernel", use("a"), call)
    assert bool(lds_fits(subject(text, "gfx1151"))) == fires


def test_what_is_not_known_fails_closed(subject: Make) -> None:
    assert "cannot tell the LDS size of gfx9999" in lds_fits(subject(module("i8"), "gfx9999"))[0]
    assert "%missing is not known" in lds_fits(subject(module("[2 x %missing]"), "gfx942"))[0]
