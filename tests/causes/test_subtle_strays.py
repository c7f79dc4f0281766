"""Strays that have the common edit's words, and differ only in a type, an operand or a place."""

import pytest

from harness.causes.diff.findings import diff_texts, findings
from harness.causes.grouping.group import Grouping
from harness.kinds import BUILT_IN

from .drifts import kernel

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


def test_a_store_or_an_atomic_that_moves_is_not_called_arithmetic():
    text = kernel(1)
    moved = text.replace(ATOMIC, "").replace("tail:\n", "tail:\n" + ATOMIC)
    (finding,) = findings(diff_texts(text, moved, BUILT_IN["llvm"]))
    assert finding.signature.title == "atomicrmw moved"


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
