"""Nothing that one family's emitter leaves behind reaches another family."""

import hashlib

import pytest

# As tinygrad does, it numbers the kernels that would have one name.
COMPILER = """
import itertools, os, pathlib, tempfile
numbers, tempdir = itertools.count(), tempfile.gettempdir()

def kernel():
    folders = (os.environ["TRITON_CACHE_DIR"], os.environ["OWN"], tempfile.gettempdir())
    found = [sorted(os.listdir(folder)) for folder in folders]
    for folder in folders:
        pathlib.Path(folder, "compiled").touch()
    return f"E_{next(numbers)} {found}"
"""


def write(project, body, toml=""):
    project.write("golden.toml", 'env = { OWN = "{tmp}" }\n' + toml)
    project.write("compiler.py", COMPILER)
    for name in "ab":
        head = "import compiler, os\nfrom harness import family\n@family(kind='text')\n"
        project.write(f"families/{name}.py", f"{head}def {name}(case):\n    return {body}\n")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_output_does_not_depend_on_which_family_ran_first(empty, start):
    write(empty, "compiler.once()", f'start_method = "{start}"')
    empty.write("compiler.py", COMPILER + "import functools\nonce = functools.cache(kernel)\n")
    empty.bless("-j1")
    for name in "ab":
        assert empty.run("golden", "show", f"{name}/-/-/-", "--emitted", code=0).out == "E_0 [[], [], []]"
    empty.check("-j1", "--no-cache", code=0)
    if start == "fork":
        assert "2 passed" in empty.run("pytest", "--golden", "-q", "-p", "no:cacheprovider", code=0).out


def test_families_that_use_a_folder_fixed_at_import_run_together(empty):
    write(empty, "str(os.path.exists(compiler.tempdir + '/note'))")
    empty.bless()
    empty.check(code=0)
    assert empty.report(code=0)["cache"]["reused"] == 2
    empty.edit("families/a.py", "    return", "    open(compiler.tempdir + '/note', 'w').close()\n    return")
    report = empty.report("-j1", "--evidence", "none", code=1)
    assert "shares a compiler's cache folder with a" in report["cache"]["ran"]["b"]
    assert [case["status"] for case in report["cases"]] == ["drift", "drift"]


@pytest.mark.parametrize("folder", ["AT_IMPORT", "tempfile.gettempdir()"])
def test_a_scrub_finds_the_workers_own_folder_whenever_it_asks(one, folder):
    top = "import tempfile\nAT_IMPORT = tempfile.gettempdir()\n"
    top += f"def tidy(text): return text.replace({folder}, 'TMP')"
    project = one("return os.environ['TMPDIR']", "scrub=[tidy]", top=top)
    cases = project.report("--evidence", "none", code=1)["cases"]
    assert {case["raw"] for case in cases} == {hashlib.sha256(b"TMP").hexdigest()}
