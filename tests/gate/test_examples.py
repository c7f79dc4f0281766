"""What the READMEs in examples/ promise, on a copy in another folder."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy(name, project):
    ignored = shutil.ignore_patterns(".venv", ".golden", "build")
    shutil.copytree(EXAMPLES / name, project.root, ignore=ignored, dirs_exist_ok=True)
    return project


def drifted(project, *patterns):
    statuses = project.statuses(*patterns, code=1)
    found = {case for case, status in statuses.items() if status not in ("match", "cosmetic")}
    (family,) = {case.partition("/")[0] for case in found}
    assert {status for case, status in statuses.items() if case.startswith(family)} == {"drift"}
    return family


def with_its_environment(name, project):
    """Tests download nothing, so the copy shares the environment that the example built."""
    built = EXAMPLES / name / ".golden/environments"
    if not built.exists():
        pytest.skip(f"{name} is not installed: run check-golden in examples/{name}")
    (copy(name, project).root / ".golden").mkdir()
    (project.root / ".golden/environments").symlink_to(built)
    project.write(".gitignore", ".golden/\n")
    return project


def test_tinygrad(empty):
    project = with_its_environment("tinygrad", empty)
    project.commit()
    project.edit("families/rendered.py", "0.125", "0.25")
    out = project.check("leaky_relu/gfx942", code=1).out
    assert "fmul: 0.125 → 0.25" in out and "results differ" in out and "machine code: " in out


def test_triton(empty):
    project = with_its_environment("triton", empty)
    project.edit("kernels.py", "import tuning\n", "import tuning\n# Every line moves.\n")
    assert len(project.statuses(code=0)) == 36
    project.edit("kernels.py", "0.125", "0.3")
    assert drifted(project, "*/gfx942") == "leaky_relu"
    project.bless("leaky_relu/gfx942", "--evidence", "none")
    project.edit("tuning.py", "1e-5", "1e-6")
    assert drifted(project, "*/gfx942") == "rms_norm"


def test_clang(empty):
    if not shutil.which("clang-22"):
        pytest.skip("clang-22 is not installed")
    project = copy("clang", empty)
    project.edit("reverse.cl", "kernel void", "// Every line moves.\nkernel void")
    project.check(code=0)
    project.edit("vote.cl", "100", "200")
    assert drifted(project) == "vote"
    project.bless("vote")
    project.edit("tuning.h", "64", "128")
    assert drifted(project) == "reverse"
    project.bless()
    project.edit(
        "golden.toml", '"-S"', '"-fno-ident", "-S"'
    )  # As another release would, it moves the version.
    assert set(project.statuses(code=0).values()) == {"cosmetic"}


def test_a_missing_engine_fails_unless_it_is_left_out_by_name(empty):
    project = copy("engines", empty)
    assert "--without-engine c" in project.check(code=1).out
    assert project.report("--without-engine", "c", code=0)["without_engines"] == ["c"]
    project.check("--without-engine", "rust", code=2)
    project.run("make", "check", code=0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("icmp ne", "icmp  ne", "only cosmetic"),
        ("%%value, 0", "%%value, 1", "not cosmetic"),
        ("block < wave", "block <= wave", "refuses a case that the reference emits"),
        ("block < wave", "block < 0", "emits a case that the reference refuses"),
    ],
)
def test_engines_must_agree(empty, old, new, message):
    project = copy("engines", empty)
    project.edit("emit.c", old, new)
    project.run("make", code=0)
    assert message in project.check(code=1).out
    before = project.goldens()
    project.bless(code=1)
    assert project.goldens() == before
