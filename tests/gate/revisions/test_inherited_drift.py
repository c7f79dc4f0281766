import shutil
from xml.etree import ElementTree

import pytest


@pytest.fixture
def branch(knobs):
    """The trunk drifted in `a` and `b` before the branch began."""
    knobs.turn("pool", "ab")
    knobs.git("switch", "-qc", "work")
    return knobs


def inherited(report):
    return {case["id"][0] for case in report["cases"] if case["inherited"]}


def test_someone_elses_drift_is_labelled_and_passes_only_when_allowed(branch, tmp_path):
    assert "0 introduced, 4 inherited" in branch.check("--base", "main", code=1).out
    junit, summary = tmp_path / "junit.xml", tmp_path / "summary.md"
    report = branch.report(
        "--base", "main", "--allow-inherited", "--junit", junit, "--markdown", summary, code=0
    )
    assert (report["verdict"], inherited(report)) == ("pass", {"a", "b"})
    counts = ElementTree.parse(junit).getroot().attrib
    assert (counts["tests"], counts["failures"], counts["skipped"]) == ("16", "0", "4")
    assert summary.read_text().startswith("## Goldens: pass")


def test_a_case_that_both_moved_is_introduced_and_rebless_leaves_the_rest(branch):
    branch.turn("size", "bc")
    report = branch.report("--base", "main", "--allow-inherited", code=1)
    assert (report["verdict"], inherited(report)) == ("fail", {"a"})
    branch.bless("--base", "main")
    assert {case[0] for case, status in branch.statuses(code=1).items() if status != "match"} == {"a"}
    branch.check("--base", "main", "--allow-inherited", code=0)


def test_only_failing_cases_are_emitted_at_the_base_and_once_where_they_were_pinned(branch, tmp_path):
    shutil.rmtree(branch.root / ".golden")  # So that the blessed text must be recovered too.
    branch.check("--base", "main", "c", code=0, env={"EMISSIONS": str(tmp_path / "passing")})
    branch.check("--base", "main", code=1, env={"EMISSIONS": str(tmp_path / "failing")})
    assert [len((tmp_path / name).read_text()) for name in ("passing", "failing")] == [2, 16 + 4 + 4]


def test_a_pin_that_the_branch_deleted_is_its_own_doing(branch):
    (branch.root / "goldens/a.pins").unlink()
    assert inherited(branch.report("--base", "main", "--allow-inherited", code=1)) == {"b"}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("compiler.py", "    lines = [", "    assert name != 'h'\n    lines = ["),
        ("golden.toml", "archs", 'compare = "exact"\narchs'),
        ("families/all.py", 'kind="text"', 'kind="text", engines={"other": lambda case: "x"}'),
    ],
)
def test_errors_and_changed_rules_are_never_inherited(knobs, file, old, new):
    knobs.edit(file, old, new)
    knobs.commit()
    assert inherited(knobs.report("--base", "main", "--allow-inherited", code=1)) == set()


def test_a_compiler_that_reaches_every_revision_makes_nothing_inherited(knobs):
    knobs.edit("compiler.py", "Path(__file__).parent", f"Path({str(knobs.root)!r})")
    knobs.git("commit", "-qa", "--amend", "--no-edit")
    knobs.commit()
    knobs.git("switch", "-qc", "work")
    knobs.turn("pool", "a")
    report = knobs.report("--base", "main", "--allow-inherited", code=1)
    assert not inherited(report) and "`rebless` on the trunk" in report["base_trouble"]


def test_new_and_removed_cases_are_inherited_only_from_the_bases_own_sources(knobs, tmp_path):
    outside, own = knobs.write(tmp_path / "names", "abcdefg"), knobs.write("names", "h")
    knobs.edit("families/all.py", '"abcdefgh"', f"open({str(outside)!r}).read() + open('names').read()")
    knobs.git("add", "-A")
    knobs.git("commit", "-q", "--amend", "--no-edit")
    own.write_text("y")
    knobs.commit()
    options = ("--base", "main", "--allow-inherited")
    assert inherited(knobs.report(*options, code=0)) == {"h", "y"}
    outside.write_text("bcdefgi")
    for family in "ai":
        assert not inherited(knobs.report(*options, family, code=1))


def test_a_base_that_does_not_run_passes_and_blesses_nothing(knobs):
    knobs.edit("compiler.py", "def lower(", "def lower((")
    knobs.turn("pool", "a")
    knobs.edit("compiler.py", "def lower((", "def lower(")
    assert "cannot be judged" in knobs.check("--base", "main", "--allow-inherited", code=1).out
    assert "cannot be judged" in knobs.bless("--base", "main", code=2).err


def test_a_shallow_clone_gives_the_same_verdict_or_the_fetch_to_run(branch, tmp_path):
    branch.commit()
    branch.git("clone", "-q", "--depth", "1", branch.root.as_uri(), tmp_path / "clone")
    clone = branch.at(tmp_path / "clone")
    assert clone.statuses(code=1) == branch.statuses(code=1)
    assert "git fetch --unshallow origin" in clone.run("golden", "blame", code=2).err
    options = ("--base", "origin/main", "--allow-inherited")
    clone.run("sh", "-c", clone.check(*options, code=2).err.partition("run: ")[2], code=0)
    clone.check(*options, code=0)


def test_a_base_that_is_fetched_but_not_joined_asks_for_more_history(branch, tmp_path):
    branch.commit()
    branch.git("clone", "-q", "--depth", "1", "--no-single-branch", branch.root.as_uri(), tmp_path / "clone")
    done = branch.at(tmp_path / "clone").check("--base", "origin/main", code=2)
    assert "git fetch --unshallow origin" in done.err


@pytest.mark.parametrize("revision", ["--all", "", "^main", "main..work", "main:compiler.py"])
def test_what_is_no_commit_is_refused(branch, revision):
    assert "has no commit" in branch.check(f"--base={revision}", code=2).err
