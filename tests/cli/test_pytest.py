"""`pytest --golden`."""

import sys

import pytest


def run(project, *options, code):
    return project.run(sys.executable, "-m", "pytest", "--golden", "-rA", *options, code=code).out


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_pytest_runs_the_gate_as_one_test_per_family(blessed, options):
    assert "2 passed" in run(blessed, *options, code=0)
    blessed.edit("families/beta.py", 'case.params["n"]', "7")
    out = run(blessed, *options, code=1)
    assert "PASSED golden.toml::alpha" in out
    assert "FAILED golden.toml::beta" in out
    assert "+ %sum = add nsw i32 %x, 7" in out
    blessed.write("families/broken.py", "import absent")
    assert "absent" in run(blessed, *options, code=1 if options else 2)


def test_without_the_option_pytest_loads_no_gate(blessed):
    blessed.write("test_mine.py", 'import sys\ndef test():\n    assert "harness.gate" not in sys.modules\n')
    assert "1 passed" in blessed.run(sys.executable, "-m", "pytest", code=0).out


@pytest.mark.parametrize("options", [(), ("-n", "1")])
@pytest.mark.parametrize(("place", "alpha"), [(0, "FAILED"), (1, "PASSED")])
def test_a_compiler_that_another_test_rebuilt_is_the_one_checked(blessed, options, place, alpha):
    blessed.write(
        "test_build.py",
        """
        import pathlib, psutil
        def test():
            assert not psutil.Process().children()
            file = pathlib.Path("compiler.py")
            file.write_text(file.read_text().replace("add nsw", "add"))
        """,
    )
    blessed.write(
        "conftest.py", f"def pytest_collection_modifyitems(items): items.insert({place}, items.pop(0))"
    )
    out = run(blessed, *options, code=1)
    assert "PASSED test_build.py::test" in out
    assert f"{alpha} golden.toml::alpha" in out
    assert "FAILED golden.toml::beta" in out


def test_an_import_that_another_test_broke_fails_every_family_with_the_cause(blessed):
    blessed.write("test_build.py", "def test(): open('compiler.py', 'w').write('import absent')")
    out = run(blessed, "-rN", code=1)
    assert "2 failed" in out
    assert out.count("No module named 'absent'") == 2


@pytest.mark.parametrize("fault", ["rules", "record", "refusals"])
def test_a_family_fails_though_each_of_its_cases_matches(project, fault):
    project.edit(
        "families/beta.py", "    return", '    if case.params["n"] == 1: raise Refused("no")\n    return'
    )
    project.bless("beta")
    (record,) = project.root.glob("goldens/blessings/*")
    project.bless("alpha")
    if fault == "rules":
        project.edit("families/beta.py", "@family(", '@family(compare="exact", ')
    elif fault == "record":
        record.unlink()
    else:
        project.edit("families/beta.py", "[1, 2]", "[1]")
        pins = project.root / "goldens/beta.pins"
        pins.write_text("".join(line for line in pins.read_text().splitlines(True) if "n=2" not in line))
    assert set(project.statuses(code=1).values()) == {"match"}
    out = run(project, code=1)
    assert "PASSED golden.toml::alpha" in out
    assert "FAILED golden.toml::beta" in out
