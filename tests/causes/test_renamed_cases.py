"""A case with another id is paired with its old self, and assembly follows the IR beside it."""

import pytest

from .test_amdgcn_and_json import ASSEMBLY
from .test_where_causes_show import causes_of

STRAY = "{'sub' if (arch, n) == ('gfx942', 2) and name != 'beta' else 'add'} nsw"


def rename_family(project):
    project.edit("families/alpha.py", "def alpha", "def gamma")


def add_parameter(project):
    project.edit("families/alpha.py", "[1, 2]", '[1, 2], "pad": [0]')


def rename_parameter(project):
    project.edit("families/alpha.py", '{"n"', '{"size"')
    project.edit("families/alpha.py", '["n"]', '["size"]')


@pytest.mark.parametrize(
    ("rename", "how"),
    [
        (rename_family, "family alpha → gamma"),
        (add_parameter, "parameter pad added"),
        (rename_parameter, "parameter n removed, parameter size added"),
    ],
)
def test_a_rename_shows_the_case_that_also_changed(blessed, rename, how):
    rename(blessed)
    blessed.edit("compiler.py", "add nsw", STRAY)
    found = causes_of(blessed)
    assert {summary: len(cause["cases"]) for summary, cause in found.items()} == {
        f"4 renamed, 1 of them also changed: {how}": 8,
        "add → sub": 1,
    }


def test_blessing_a_rename_keeps_the_old_pin_of_the_case_that_also_changed(blessed):
    add_parameter(blessed)
    blessed.edit("compiler.py", "add nsw", STRAY)
    rename = next(cause for summary, cause in causes_of(blessed).items() if "renamed" in summary)
    blessed.run("rebless", "--cause", rename["id"], "--reason", "Padding", "--evidence", "none", code=0)
    assert sorted(causes_of(blessed)) == [
        "1 renamed, 1 of them also changed: parameter pad added",
        "add → sub",
    ]


def test_assembly_has_the_causes_of_its_ir_and_its_own_only_if_the_ir_stayed(empty):
    ir = "define void @axpy(ptr %p) {\n  store volatile i32 1, ptr %p\n  ret void\n}\n"
    empty.write("golden.toml", 'archs = ["gfx942"]\n')
    empty.write(
        "families/k.py",
        'from harness import family\n@family(params={"n": [1, 2]}, outputs={"ir": "llvm", "asm": "amdgcn"})\n'
        "def k(case):\n    n = case.params['n']\n"
        "    return {'ir': open(f'{n}.ll').read(), 'asm': open(f'{n}.s').read()}\n",
    )
    for n in (1, 2):
        empty.write(f"{n}.ll", ir)
        empty.write(f"{n}.s", ASSEMBLY)
    empty.bless()
    empty.write("1.ll", ir.replace("volatile ", ""))
    for n in (1, 2):
        empty.write(f"{n}.s", ASSEMBLY.replace("0x0", f"0x{n}"))
    report = empty.report("--evidence", "none", code=1)
    assert [(cause["summary"], cause["cases"]) for cause in report["causes"]] == [
        ("store: volatile dropped", ["k/gfx942/-/n=1#asm", "k/gfx942/-/n=1#ir"]),
        ("s_load_dword: 0x0 → 0x2", ["k/gfx942/-/n=2#asm"]),
    ]
    assert "volatile dropped from store" in empty.check("--evidence", "none", code=1).out
