"""Strays that have the common edit's words, and differ only in a type, an operand or a place."""

import re

import pytest

from harness.causes.diff.findings import diff_texts, findings
from harness.causes.grouping.group import Grouping
from harness.kinds import BUILT_IN

from .drifts import causes, kernel

STORE = "  store half %narrow, ptr addrspace(1) %to, align 2\n"
ATOMIC = '  %old = atomicrmw add ptr addrspace(3) @lds, i32 %tid syncscope("agent") monotonic, align 4\n'
FENCE = "  fence release\n"


def inserting(line):
    return STORE, STORE + f"  {line}\n"


@pytest.mark.parametrize(
    ("common", "stray"),
    [
        (inserting("%t = trunc i32 %n to i16"), inserting("%t = trunc i32 %n to i8")),
        (
            inserting("store i32 0, ptr addrspace(1) %in, align 4"),
            inserting("store i32 0, ptr addrspace(1) %in, align 64"),
        ),
        (inserting("%t = freeze i32 %n"), inserting("%t = freeze i32 %m")),
        ((STORE, STORE + FENCE), (STORE, FENCE + STORE)),
        (("%base, %tid", "%base, %n"), ("%base, %tid", "%base, %m")),
        (("i32 %i, 1", "i32 %i, %n"), ("i32 %i, 1", "i32 %i, %at")),
    ],
    ids=["type", "alignment", "operand", "place", "argument", "constant to value"],
)
def test_one_among_many_is_a_cause_of_its_own(common, stray):
    grouping = Grouping()
    for seed in range(40):
        text = kernel(seed)
        edited = text.replace(*(stray if seed == 7 else common))
        grouping.add(str(seed), findings(diff_texts(text, edited, BUILT_IN["llvm"])))
    assert sorted(len(cause.cases) for cause in grouping.causes()) == [1, 39]


@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize(
    ("common", "stray"),
    [
        (inserting("%t = trunc i32 %n to i16"), inserting("%t = trunc i32 %n to i8")),
        (inserting("%t = freeze i32 %x1"), inserting("%t = freeze i32 %x2")),
        (inserting("%t = freeze i32 %n"), (STORE, "  %t = freeze i32 %n\n" + STORE)),
        (("%base, %tid", "%base, %n"), ("%base, %tid", "%base, %m")),
        (("add nsw", "add"), ("%base = shl nsw", "%base = shl")),
        (("%x1 = and", "%x1 = or"), ("%x2 = and", "%x2 = or")),
    ],
    ids=["type", "operand", "place", "argument", "flag", "line"],
)
def test_among_few_a_stray_is_set_apart_or_is_a_variant(common, stray, count):
    text = re.sub(r"(%x[12] = )\w+ i32 (%\w+), .*", r"\1and i32 \2, 9", kernel(0))
    found = causes({f"k{n}": (text, text.replace(*(stray if n == 1 else common))) for n in range(count)})
    assert ("k1",) in [cases for cause in found for cases in (cause.cases, *cause.variants.values())]


def exchange(*steps, tile=1):
    lines = {
        "store": "store i32 1, ptr addrspace(3) %a\n" * tile,
        "load": "%v = load i32, ptr addrspace(3) %b\n",
        "other": "%w = load i32, ptr addrspace(1) %o\n",
        "barrier": "call void @llvm.amdgcn.s.barrier()\n",
        "extra": "store i16 2, ptr addrspace(3) %b\n",
    }
    body = "".join(map(lines.get, steps))
    arguments = "ptr addrspace(3) %a, ptr addrspace(3) %b, ptr addrspace(1) %o"
    return f"define void @f({arguments}) {{\n{body}ret void\n}}\n"


@pytest.mark.parametrize("count", [2, 3, 24])
@pytest.mark.parametrize(
    ("old", "common", "stray"),
    [
        ("store load other", "store barrier load other", "store load barrier other"),
        ("store barrier load", "store extra barrier load", "store barrier extra load"),
        ("store barrier other load", "store barrier load other", "store load barrier other"),
        ("store barrier load barrier other", "store barrier load other", "store load barrier other"),
    ],
    ids=["barrier inserted", "store inserted", "load moved", "barrier removed"],
)
def test_a_case_on_the_other_side_of_a_barrier_is_set_apart_at_any_count(old, common, stray, count):
    sides = {n: (old, stray if n == 1 else common) for n in range(count)}
    found = causes({n: [exchange(*side.split(), tile=n + 1) for side in both] for n, both in sides.items()})
    assert sorted(cause.cases for cause in found) == [(0, *range(2, count)), (1,)]


def test_a_move_across_a_barrier_shows_the_access_and_the_barrier():
    (cause,) = causes({"k": (exchange("store", "barrier", "load"), exchange("store", "load", "barrier"))})
    assert cause.summary == "shared load moved up across a barrier"
    shown = " ".join(row.text for row in cause.samples[0].example.rows)
    assert "%v = load" in shown and "s.barrier" in shown


def test_a_store_or_an_atomic_that_moves_is_not_called_arithmetic():
    text = kernel(1)
    moved = text.replace(ATOMIC, "").replace("tail:\n", "tail:\n" + ATOMIC)
    (finding,) = findings(diff_texts(text, moved, BUILT_IN["llvm"]))
    assert finding.signature.title == "atomic and store changed order"


def test_the_common_causes_id_never_takes_the_stray(project):
    project.edit("families/alpha.py", "[1, 2]", "range(20)")
    project.bless("alpha")
    stray = "alpha/gfx942/plain/n=7"
    project.edit(
        "compiler.py", "i32 %product, ptr", 'i32 {"%x" if (arch, n) == ("gfx942", 7) else "%sum"}, ptr'
    )
    common, _ = project.report("alpha", code=1)["causes"]
    project.run("rebless", stray, "--cause", common["id"], "--reason", "One at a time", code=2)
    for code in (0, 2):
        project.run("rebless", "alpha", "--cause", common["id"], "--reason", "Intended", code=code)
    (left,) = project.report("alpha", code=1)["causes"]
    assert left["cases"] == [stray]
    project.run("rebless", "alpha", "--cause", left["id"], "--reason", "Seen now", code=0)
    project.check("alpha", code=0)
