"""The kinds ptx and mlir in a project, and beside what a project defined before they were built in."""

from pathlib import Path

KERNELS = Path(__file__).parents[1] / "kinds"
PTX, MLIR = ((KERNELS / f"kernel.{suffix}").read_text() for suffix in ("ptx", "mlir"))


def statuses(project, code):
    return {case["id"].partition("/")[0]: case["status"] for case in project.report(code=code)["cases"]}


def test_files_get_their_kind_from_their_suffix_unless_they_hold_llvm_ir(empty):
    texts = {"a.ptx": PTX, "b.s": PTX, "c.ttir": MLIR, "d.mlir": "define void @f(i1 %r10) { ret void }\n"}
    empty.write("golden.toml", "".join(f'[[files]]\nname = "{n[0]}"\nglob = "{n}"\n' for n in texts))
    for name, text in texts.items():
        empty.write(name, text)
    empty.bless()
    for name, text in texts.items():
        empty.write(name, text.replace("%r10", "%r9").replace("/src", "/other"))
    assert statuses(empty, 0) == dict.fromkeys("abcd", "cosmetic")


def test_a_projects_own_kind_replaces_the_built_in_one(empty):
    own = '[kind.ptx]\ncanonicalizer = "tidy:lower"\nsuffixes = [".ptx"]\n'
    empty.write("golden.toml", f'pythonpath = ["."]\n{own}[[files]]\nname = "a"\nglob = "a.ptx"\n')
    empty.write("tidy.py", "def lower(text):\n    return text.lower()\n")
    empty.write("a.ptx", PTX)
    empty.bless()
    assert empty.run("golden", "canon", "a.ptx", code=0).out == PTX.lower()
    empty.write("a.ptx", PTX.replace("%r10", "%r9"))
    assert statuses(empty, 1) == {"a": "drift"}
