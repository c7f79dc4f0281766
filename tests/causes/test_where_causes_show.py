"""Through the real commands."""

import json
import os
import pty
import shutil

import pytest

from .drifts import EDITS, editing, kernel
from .test_safety_rule import STRAYS

ALPHA = "alpha/gfx942/plain/n=1"


def causes_of(project):
    return {cause["summary"]: cause for cause in project.report("--evidence", "none", code=1)["causes"]}


def write_sides(project, pairs):
    for name, texts in pairs.items():
        for side, text in zip(("old", "new"), texts, strict=True):
            if text is not None:
                project.write(f"{side}/{name}", text)


def compare(project, *arguments, code=1, env=None):
    return project.run("golden", "compare", "old", "new", *arguments, code=code, env=env)


@pytest.fixture
def with_stray(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    stray = "{4 if (name, arch, n) == ('alpha', 'gfx942', 1) else 3}"
    blessed.edit("compiler.py", "%sum, 3", f"%sum, {stray}")
    return blessed


def test_a_case_is_blessed_only_with_all_of_its_causes(with_stray):
    common, stray = (cause["id"] for cause in causes_of(with_stray).values())
    shown = with_stray.run("golden", "show", common, "--evidence", "none", code=0).out
    assert "add: nsw dropped" in shown
    assert f"{ALPHA}   also {stray}" in shown

    out = with_stray.run("rebless", "--cause", common, "--reason", "It may wrap").out
    assert f"also need --cause {stray}" in out
    assert ALPHA in out
    assert {tuple(cause["cases"]) for cause in causes_of(with_stray).values()} == {(ALPHA,)}
    with_stray.run("rebless", "--cause", common, "--cause", stray, "--reason", "Both", code=0)
    with_stray.check(code=0)


def test_rebless_asks_cause_by_cause_on_a_terminal(with_stray):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\ny\n")  # The stray is the riskier, so it is asked about first.
    with with_stray.start("rebless", "--reason", "It may wrap", stdin=terminal) as process:
        out, err = process.communicate(timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert "Accept cause 2 of 2?" in out + err
    assert [case for case, status in with_stray.statuses().items() if status != "match"] == [ALPHA]


def test_new_removed_and_refused_cases_group(blessed):
    blessed.edit("families/alpha.py", "[1, 2]", "[1, 3]")
    blessed.edit(
        "families/beta.py",
        "    return",
        '    if case.arch == "gfx942":\n        raise Refused("no")\n    return',
    )
    assert {summary: len(cause["cases"]) for summary, cause in causes_of(blessed).items()} == {
        "new cases of alpha": 2,
        "removed cases of alpha": 2,
        "now refused: 'no'": 2,
    }


def test_drift_without_its_old_text_is_one_cause_per_family_that_shows_the_new_text(project):
    project.bless()
    shutil.rmtree(project.root / ".golden")
    project.edit("compiler.py", "add nsw", "add")
    found = causes_of(project)
    assert sorted(found) == ["no baseline for alpha", "no baseline for beta"]
    assert any("%sum = add i32" in line for line in found["no baseline for beta"]["examples"][0]["lines"])


def test_an_own_canonicalizer_keeps_the_kinds_diff_unless_that_would_hide_something(project):
    project.write("forms.py", "def keep(text):\n    return text")
    for name in ("alpha", "beta"):
        project.edit(f"families/{name}.py", "@family(", '@family(canonicalizer="forms:keep", ')
    project.bless()
    project.edit("compiler.py", "add nsw", "add")
    assert list(causes_of(project)) == ["add: nsw dropped"]
    project.edit("compiler.py", "ret void", "ret void ; note")
    assert "note" in " ".join(causes_of(project))


def test_compare_knows_an_own_kind_by_its_suffix(project):
    project.write("forms.py", "def lower(text):\n    return text.lower()")
    with (project.root / "golden.toml").open("a") as file:
        file.write('[kind.log]\ncanonicalizer = "forms:lower"\nsuffixes = [".log"]\n')
    write_sides(project, {"a.log": ("Took 3\n", "TOOK 3\n"), "b.log": ("Took 3\n", "TOOK 4\n")})
    report = compare(project, "--json", "-").json
    assert [case["status"] for case in report["cases"]] == ["cosmetic", "drift"]
    assert report["causes"][0]["summary"].endswith("3 → 4")


def test_compare_folders(empty):
    old = kernel(0)
    write_sides(
        empty,
        {
            "é dir/drift.ll": (old, EDITS["unrolled"](EDITS["lds"](old))),
            "saved.ll": (old, "\ufeff" + old.replace("\n", "\r\n")),
            "same.ll": (old, old),
            "gone.ll": (old, None),
            "come.ll": (None, old),
            "bad.json": ("{}", "{"),
        },
    )
    first, second = (compare(empty, "--json", "-", env={"PYTHONHASHSEED": seed}).json for seed in "12")
    assert [case["status"] for case in first["cases"]] == "error new removed match cosmetic drift".split()
    assert first["causes"] == second["causes"]
    assert "^^" in compare(empty, "--show", "é dir/drift.ll").out
    assert "no cause" in compare(empty, "--show", "abcdef", code=2).err
    empty.run("golden", "compare", "old/saved.ll", "new/saved.ll", code=0)
    assert "two files or two folders" in empty.run("golden", "compare", "old", "new/same.ll", code=2).err


def test_two_empty_files_are_an_error_unless_they_are_plain_text(empty):
    write_sides(empty, {"a.ll": ("", ""), "b.s": ("; one\n", "\n"), "c.txt": ("", "")})
    cases = json.loads(compare(empty, "--json", "-").out)["cases"]
    assert {case["id"] for case in cases if case["status"] == "error"} == {"a.ll", "b.s"}


def test_many_causes_get_a_line_each_with_the_ir_first(empty):
    edits = [*STRAYS.values(), EDITS["barrier"]]
    write_sides(empty, {f"{n}.ll": (kernel(n), edit(kernel(n))) for n, edit in enumerate(edits)})
    write_sides(empty, {f"{n}.s": ("s_nop 0\n", "s_nop 1\n") for n in range(30)})
    out = compare(empty, "--evidence", "none").out
    assert out.index("icmp: ult → ule") < out.index("Assembly: 1 cause") < out.index("s_nop: 0 → 1")
    assert "now called: llvm.amdgcn.s.barrier (1)" in out
    assert len(out.splitlines()) < 40


def chain(line):
    body = "".join(f"  %v{n + 1} = {line(n)}\n" for n in range(50_000))
    return f"define i32 @f(i32 %v0) {{\n{body}  ret i32 %v0\n}}\n"


def table(step):
    return "@t = constant [99999 x i32] [" + ", ".join(f"i32 {n * step}" for n in range(99_999)) + "]\n"


HUGE = {
    "every constant": lambda: (
        chain(lambda n: f"add i32 %v{n}, {n}"),
        chain(lambda n: f"add i32 %v{n}, {-n}"),
    ),
    "one long line": lambda: (kernel(0) + table(1), kernel(0) + table(2)),
    "one long string": lambda: tuple(editing("1,128", "x" * 2**20 + end)(kernel(0)) for end in "ab"),
}


@pytest.mark.parametrize("name", HUGE)
def test_huge_changes_get_a_short_answer(empty, name):
    write_sides(empty, {"huge.ll": HUGE[name]()})
    out = compare(empty).out
    assert "from 1 cause" in out
    assert len(out) < 3000
