def changed(project, *arguments, code=1):
    report = project.run("golden", "diff", *arguments, "--json", "-", code=code).json
    return {case["id"][0] for case in report["cases"] if case["status"] != "match"}


def test_two_revisions_or_the_working_tree_need_no_pins(project):
    project.commit()
    project.edit("compiler.py", "add nsw", "add")
    assert "nsw" in project.run("golden", "diff", "HEAD", code=1).out
    project.commit()
    assert changed(project, "HEAD", code=0) == set()
    assert changed(project, "HEAD~", "HEAD", "--only", "beta") == {"b"}


def test_merge_shows_only_what_the_branch_would_add(knobs):
    knobs.git("switch", "-qc", "work")
    knobs.write("goldens/a.pins", "A conflict among the pins does not matter.")
    knobs.turn("pool", "a")
    knobs.git("switch", "-q", "main")
    knobs.write("goldens/a.pins", "Nor does this side of it.")
    knobs.turn("size", "b")
    assert changed(knobs, "main", "work") == {"a", "b"}
    assert changed(knobs, "main", "work", "--merge") == {"a"}
    assert changed(knobs, "..work") == {"a", "b"}
    assert changed(knobs, "main...work") == {"a"}
    assert "Leave out" in knobs.run("golden", "diff", "main..work", "work", code=2).err
    knobs.turn("pool", "c")
    assert "conflicts in knobs/pool" in knobs.run("golden", "diff", "main", "work", "--merge", code=2).err


def test_an_error_at_the_base_is_no_refusal(knobs):
    knobs.edit("compiler.py", "    lines = [", "    assert name != 'h'\n    lines = [")
    knobs.commit()
    report = knobs.run("golden", "diff", "HEAD", "HEAD~", "--json", "-", code=1).json
    assert [cause["summary"].partition(":")[0] for cause in report["causes"]] == ["no longer fails"]
    assert [case.get("pin") for case in report["cases"] if case["status"] == "drift"] == [None, None]


def test_a_revision_that_does_not_run_is_named(project):
    project.write("families/gamma.py", "import missing")
    commit = project.commit()
    assert f"does not run at {commit[:10]}" in project.run("golden", "diff", "HEAD", code=2).err


def test_each_revision_compiles_with_its_own_pipeline(project):
    project.write("golden.toml", 'archs = ["gfx942"]\nflavors = ["llvm22"]\n')
    project.edit("families/alpha.py", "[1, 2]}", "[1]}, machine_code=True")
    project.commit()
    project.edit("golden.toml", "archs", "opt_level = 0\narchs")
    assert changed(project, "HEAD", "--only", "alpha", "--evidence", "none") == {"a"}
