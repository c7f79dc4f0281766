"""A cached family runs again when anything that it used changes."""

import os
import sys

import pytest

from harness.emit.worker.trace import family_import

FAST = ("--evidence", "none", "-j1")

# By family: what it returns, and the file whose writing must fail it.
READERS = {
    "opened": ('open("opened/x").read()', "opened/x"),
    "descriptor": ('os.read(os.open("x", 0, dir_fd=os.open("descriptor", 0)), 9)', "descriptor/x"),
    "exists": ('os.path.exists("exists/new")', "exists/new"),
    "is_file": ('Path("is_file/new").is_file()', "is_file/new"),
    "access": ('os.access("access/new", os.R_OK)', "access/new"),
    "size": ('__import__("posix").stat("size/x").st_size', "size/x"),
    "listdir": ('sorted(os.listdir("listdir"))', "listdir/new"),
    "globbed": ('sorted(glob.glob("globbed/**", recursive=True))', "globbed/sub/new"),
    "rglob": ('sorted(map(str, Path("rglob").rglob("*")))', "rglob/new"),
    "entry": ('[each.stat().st_size for each in os.scandir("entry")]', "entry/x"),
    "linked": (
        'os.symlink(Path("linked/x").absolute(), case.tmp / "l") or (case.tmp / "l").read_text()',
        "linked/x",
    ),
    "copied": ('Path(__import__("shutil").copy("copied/x", case.tmp)).read_text()', "copied/x"),
    "beside_bytecode": ('open("beside_bytecode/__pycache__/x").read()', "beside_bytecode/__pycache__/x"),
    "folder_time": ('os.path.getmtime("folder_time")', "folder_time/new"),
    "entry_time": ('[each.stat().st_mtime_ns for each in os.scandir("entry_time")]', "entry_time/sub/new"),
    "repository": ('sorted(os.listdir("repository"))', "repository/.git/new"),
    "walked": ('list(os.walk("walked"))', "walked/__pycache__/new"),
    "link_target": ('[each.is_file() for each in Path("link_target").iterdir()]', "target"),
    "late": ('__import__("late_module").X', "late_module.py"),
    "shadowed": ('getattr(__import__("colorsys"), "X", 0)', "colorsys.py"),
    "optional": (
        'bool(__import__("importlib.util").util.find_spec("optional_module"))',
        "optional_module.py",
    ),
}


def failing(report):
    return {case["id"].partition("/")[0] for case in report["cases"] if case["status"] != "match"}


def warm(project, *arguments):
    """Fills the cache, and gives what a second run made of it."""
    project.check(*FAST, *arguments, code=0)
    return project.report(*FAST, *arguments, code=0)["cache"]


def test_each_way_of_looking_at_files(empty):
    empty.write("golden.toml", "")
    empty.write("late_module.py", "X = 1")
    empty.write("entry_time/sub/x", "")
    empty.write("link_target/x", "").with_name("link").symlink_to("../target")
    empty.write("beside_bytecode/__pycache__/x", "X = 1")
    for name, (body, _) in READERS.items():
        empty.write(f"{name}/x", "X = 1")
        empty.write(
            f"families/f_{name}.py",
            "import glob, os\nfrom pathlib import Path\nfrom harness import family\n"
            f'@family(kind="text")\ndef {name}(case):\n    return repr({body})\n',
        )
    empty.bless()
    assert warm(empty) == {"off": None, "reused": len(READERS), "ran": {}, "not_kept": {}}
    for _, file in READERS.values():
        empty.write(file, "X = 22")
    assert failing(empty.report(*FAST, code=1)) == set(READERS)


def test_what_an_earlier_family_made_a_module_remember(pair):
    memo = "import functools\n@functools.cache\ndef get():\n    return open('x').read()\n"
    call = '__import__("memo").get()'
    project = pair(call, top="import memo", other=call, files={"memo.py": memo, "x": "1"})
    assert warm(project)["reused"] == 4
    before = (project.root / "x").stat()
    project.write("x", "2")
    os.utime(project.root / "x", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert failing(project.report(*FAST, code=1)) == {"a", "b"}


def test_one_edit_runs_one_family_and_no_edit_imports_nothing(pair):
    top = "import lib\nHERE = Path(__file__).resolve()\nK = 1\ndef tidy(text):\n    return text"
    lib = "open('imported', 'a').write('.')"
    project = pair("K", top=top, options="scrub=[tidy]", files={"lib.py": lib})
    project.check(code=0)
    (project.root / "imported").unlink()
    project.write("unrelated.py", "")
    assert "4 cases reused" in project.check(code=0).out
    assert not (project.root / "imported").exists()
    project.edit("families/a.py", "K = 1", "K = int(1)")
    project.write(
        "families/c.py", 'from harness import family\n@family(kind="text")\ndef c(case): return "c"'
    )
    assert project.report(*FAST, code=1)["cache"]["ran"] == {
        "a": "families/a.py changed",
        "c": "it is not cached yet",
    }


@pytest.mark.parametrize(
    ("top", "other"),
    [
        ("import lib\nK = 1\nlib.X = K", '__import__("lib").X'),
        (
            "import lib\nK = 1\ndef get():\n    return K\nlib.hooks.append(get)",
            '__import__("lib").hooks[0]()',
        ),
        ("K = 1", 'sys.modules["families.a"].K'),
    ],
)
def test_an_edit_that_reaches_another_family(pair, top, other):
    project = pair('"a"', top=top, other=other, files={"lib.py": "hooks = []"})
    project.check(code=0)
    project.edit("families/a.py", "K = 1", "K = 2")
    assert failing(project.report(*FAST, code=1)) == {"b"}


def test_only_installers_may_run_code_at_start_up(tmp_path):
    hooks = {
        "paths.pth": "/src",
        "tuning.pth": "/src\nimport tuning",
        "tuning.start": "tuning:apply",
        "__editable__.a-1.pth": "import finder",
    }
    for name, text in hooks.items():
        (tmp_path / name).write_text(text)
    unknown = [name for name in hooks if family_import._runs_unknown_code(tmp_path / name)]
    assert unknown == ["tuning.pth", "tuning.start"]


def test_inputs_only_add(pair):
    project = pair('open("x").read()', options='inputs=["dta"]', files={"x": "1", "data/y": "1"})
    assert "the input dta names is empty" in project.check("--why", code=0).out
    project.edit("families/a.py", "dta", "data")
    assert warm(project)["reused"] == 4
    project.write("data/y", "2")
    assert project.report(*FAST, code=0)["cache"]["ran"] == {"a": "data/y changed"}
    project.write("x", "2")
    assert failing(project.report(*FAST, code=1)) == {"a"}


def test_a_cosmetic_case_is_reused_only_against_the_same_pin(blessed):
    blessed.edit("compiler.py", "%sum", "%total")
    first = blessed.report(*FAST, code=0)
    again = blessed.report(*FAST, code=0)
    assert again["cache"]["reused"] == 8 and again["cases"] == first["cases"]
    assert {case["status"] for case in again["cases"]} == {"cosmetic"}
    pins = next(name for name in blessed.goldens() if name.startswith("alpha"))
    blessed.edit(f"goldens/{pins}", first["cases"][0]["canonical"], "0" * 64)
    assert failing(blessed.report(*FAST, "alpha", code=1)) == {"alpha"}


def test_a_file_edited_during_the_run(pair):
    editing = 'os.path.exists("go") and Path("x").write_text("2") and False'
    project = pair('open("x").read()', other=editing, files={"x": "1"})
    project.write("go", "")
    assert "x changed during the run" in project.report(*FAST, code=0)["cache"]["not_kept"]["a"]
    assert failing(project.report(*FAST, code=1)) == {"a"}


def test_the_environment_and_when_the_cache_is_off(pair):
    project = pair('os.environ.get("LEVEL")', toml='pass_env = ["LEVEL"]')
    project.check(code=0)
    assert "CI is set" in project.check("--why", env={"CI": "true"}, code=0).out
    assert "reused" in project.check("--cache", env={"CI": "true"}, code=0).out
    assert "reused" not in project.check("--no-cache", code=0).out
    file = project.root / ".golden/cache/digests"
    file.write_bytes(file.read_bytes().replace(b"a/-", b"b/-"))
    assert "the cache is damaged" in project.check("--why", code=0).out
    assert "the variable LEVEL changed" in project.check("--why", *FAST, env={"LEVEL": "s3cret"}, code=1).out
    assert b"s3cret" not in file.read_bytes()


def test_a_broken_invariant_is_never_reused(pair):
    top = "def holds(subject):\n    return [] if open('x').read() == '1' else ['broken']"
    project = pair("1", top=top, options="invariants=[holds]", files={"x": "1"})
    project.check(code=0)
    project.write("x", "2")
    for _ in range(2):
        assert "broken" in project.check(code=1).out


def test_spawned_workers_are_watched_too(pair):
    project = pair('open("x").read()', toml='start_method = "spawn"', files={"x": "1"})
    assert warm(project)["reused"] == 4
    project.write("x", "2")
    assert failing(project.report(*FAST, code=1)) == {"a"}


def test_machine_code_depends_on_the_toolchain(project):
    project.write("golden.toml", 'archs = ["gfx942"]\nflavors = ["plain"]\ntoolchain = "tools/python"')
    project.write("tools/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    project.edit("families/alpha.py", "@family(", "@family(machine_code=True, ")
    project.bless()
    assert warm(project)["reused"] == 6
    project.write("tools/python", "#!/bin/sh\nexit 1\n")
    assert project.report(*FAST, code=1)["cache"]["ran"]["alpha"] == "the toolchain of plain changed"


@pytest.mark.parametrize("setting", ['python = "./start"', 'env = { PYTHONPATH = "hooks" }'])
def test_what_runs_before_the_watch_keeps_families_out_of_the_cache(one, setting):
    project = one('return os.environ["LEVEL"]', toml=setting)
    project.write("start", f'#!/bin/sh\nLEVEL=$(cat level) exec {sys.executable} "$@"\n').chmod(0o755)
    project.write("hooks/sitecustomize.py", 'import os\nos.environ["LEVEL"] = open("level").read()\n')
    project.write("level", "1")
    project.bless()
    assert "cannot be watched" in project.report(*FAST, code=0)["cache"]["not_kept"]["f"]
    project.write("level", "2")
    project.check(*FAST, code=1)


def test_a_lazy_import_gives_every_family_a_submodule(pair):
    files = {"pkg/__init__.py": "", "pkg/sub.py": ""}
    project = pair("1", "lazy import pkg.sub", files=files, other='hasattr(__import__("pkg"), "sub")')
    project.check(code=0)
    project.edit("families/a.py", "lazy import pkg.sub", "")
    assert failing(project.report(*FAST, code=1)) == {"b"}


def test_a_lazy_import_that_reading_a_rule_resolves(pair):
    top = "lazy import lib\ndef tidy(text):\n    return lib.same(text)"
    files = {"lib.py": "X = open('x').read()\ndef same(text): return text", "x": "1"}
    project = pair("1", top, "scrub=[tidy]", files=files, other='__import__("lib").X')
    assert warm(project)["reused"] == 4
    project.write("x", "2")
    assert "b" in failing(project.report(*FAST, code=1))
