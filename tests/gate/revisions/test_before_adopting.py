"""`golden diff` and `golden blame` on history from before the project had a golden.toml."""

import shutil

import pytest


@pytest.fixture
def history(project, tmp_path):
    """A first commit with no compiler, and three with one. golden.toml and families/ are in none."""
    kept = shutil.move(project.root, tmp_path / "kept")
    project.write("README.md", "A compiler")
    project.commit()
    shutil.copy(kept / "compiler.py", project.root)
    commits = [project.commit()]
    for old, new in (("add nsw", "add"), ("%sum, 3", "%sum, 5")):
        project.edit("compiler.py", old, new)
        commits.append(project.commit(f"Change {old}"))
    shutil.copy(kept / "golden.toml", project.root)
    shutil.copytree(kept / "families", project.root / "families")
    return commits


def test_diff_uses_todays_families_and_writes_both_sides(project, history, tmp_path):
    texts = tmp_path / "texts"
    diff = ("golden", "diff", *history[:2], "--texts", str(texts), "--evidence", "none", "--json", "-")
    report = project.run(*diff, code=1).json
    assert f"{history[0][:10]} has no golden.toml, so it ran with today's" in report["caveats"]
    old, new = ((texts / side / "alpha/gfx942/plain/n=1.ll").read_text() for side in ("old", "new"))
    assert old != new == old.replace("add nsw", "add")
    assert len(list(texts.rglob("*.ll"))) == 16
    assert "is not empty" in project.run(*diff, code=2).err
    assert "no other file" in project.run("golden", "diff", f"{history[0]}^", code=2).err


def test_blame_needs_no_pins(project, history):
    def blamed(*options):
        report = project.run("golden", "blame", "--evidence", "none", "--json", "-", *options, code=0).json
        return [each["commit"] for each in report["commits"]]

    assert blamed() == history[1:]
    assert blamed("--since", "HEAD~") == history[2:]


def test_a_revisions_own_families_are_never_replaced(project):
    settings = (project.root / "golden.toml").read_text()
    (project.root / "golden.toml").unlink()
    project.commit()
    project.write("golden.toml", settings)
    project.edit("families/alpha.py", 'lower("alpha"', 'lower("other"')
    project.run("golden", "diff", "HEAD", "--evidence", "none", code=1)


def test_refusals_on_both_sides_compare_nothing(project):
    project.edit("families/alpha.py", "    return", "    raise Refused('no compiler')\n    return")
    project.commit()
    assert "every case of alpha" in project.run("golden", "diff", "HEAD", code=2).err
    project.run("golden", "diff", "HEAD", "--only", "beta", code=0)


def test_the_text_of_a_file_keeps_its_one_suffix(empty, tmp_path):
    empty.write("golden.toml", '[[files]]\nname = "k"\nglob = "*.txt"')
    empty.write("a.txt", "a")
    empty.run("golden", "diff", empty.commit(), "--texts", str(tmp_path / "texts"), code=0)
    assert (tmp_path / "texts/new/k/-/-/file=a.txt").read_text() == "a"
