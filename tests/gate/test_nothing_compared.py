"""The gate never passes without comparing."""

import shutil


def test_no_project_and_no_family(empty):
    assert "no golden.toml" in empty.check(code=2).err
    empty.write("golden.toml", "")
    assert "no family" in empty.check(code=2).err


def test_a_pattern_that_selects_nothing_even_among_good_ones(blessed):
    assert "Did you mean 'beta'" in blessed.check("alpha", "betta", code=2).err
    assert blessed.report("*/gfx90a/*", code=2)["verdict"] == "error"


def test_a_family_whose_every_case_is_refused(one):
    project = one('raise Refused("not yet")')
    assert "test nothing" in project.bless(code=1).out
    assert project.report(code=1)["all_refused"] == ["f"]


def test_a_family_file_that_fails_to_import(blessed):
    blessed.check("--json", "report.json", code=0)
    blessed.write("families/gamma.py", "import absent")
    done = blessed.check("--json", "report.json", code=2)
    assert "families/gamma.py" in done.err and "No module named 'absent'" in done.err
    assert '"verdict": "error"' in (blessed.root / "report.json").read_text()


def test_an_import_that_ends_the_process_with_status_0(blessed):
    blessed.write("families/gamma.py", "import os; os._exit(0)")
    assert "nothing was compared" in blessed.check(code=2).err


def test_new_and_removed_cases_fail(blessed):
    blessed.edit("families/alpha.py", "[1, 2]", "[2, 3]")
    (blessed.root / "families/beta.py").unlink()
    found = blessed.statuses(code=1)
    assert [found[f"alpha/gfx942/plain/n={n}"] for n in (1, 2, 3)] == ["removed", "match", "new"]
    assert found["beta/gfx942/plain/n=1"] == "removed"
    blessed.bless()
    assert list(blessed.goldens("*.pins")) == ["alpha.pins"]
    blessed.check(code=0)


def test_pins_without_their_blessing_fail(blessed):
    shutil.rmtree(blessed.root / "goldens/blessings")
    blessed.check(code=1)
    blessed.bless()
    blessed.check(code=0)
