import json

import pytest

from harness.history.replay import replayed


def test_two_hundred_commits_take_a_tenth_of_the_emissions(knobs, tmp_path):
    def idle_until(count):
        missing = count - int(knobs.git("rev-list", "--count", "HEAD"))
        script = (
            f"for n in $(seq {missing}); do echo {count} $n > notes; git add notes; git commit -qm Idle; done"
        )
        knobs.run("sh", "-ec", script, code=0)

    idle_until(16)
    pool = knobs.turn("pool", "abc", "Share the pool (#11)")
    idle_until(40)
    undone = knobs.turn("undo", "cdh")
    idle_until(58)
    decl = knobs.turn("decl", "cd")
    idle_until(77)
    knobs.git("revert", "--no-edit", undone)
    idle_until(95)
    knobs.git("switch", "-qc", "side")
    idle_until(99)
    size = knobs.turn("size", "be")
    idle_until(103)
    knobs.git("switch", "-q", "main")
    wrap = knobs.turn("wrap", "ef")
    knobs.git("merge", "--no-ff", "-m", "Merge pull request #12 from fork/side", "side")
    idle_until(127)
    knobs.edit("compiler.py", "def lower(", "def lower((")
    broken = knobs.commit("Break the build")
    knobs.edit("compiler.py", "def lower((", "def lower(")
    mask = knobs.turn("mask", "g")
    idle_until(181)
    sync = knobs.turn("sync", "af")
    idle_until(200)

    log = tmp_path / "emissions"
    report = knobs.run("golden", "blame", "--json", "-", code=0, env={"EMISSIONS": str(log)}).json

    expected = {
        "a": [pool, sync], "b": [pool, size], "c": [pool, decl], "d": [decl],
        "e": [size, wrap], "f": [wrap, sync], "g": [mask], "h": [],
    }  # fmt: skip
    assert len(report["cases"]) == 16
    for case in report["cases"]:
        commits = expected[case["id"][0]]
        assert sorted(case.get("commits", [])) == sorted(commits), case["id"]
        assert case.get("commit") in (commits or [None])
        assert case.get("skipped", []) == [broken] * (commits == [mask])
    by_commit = {each["commit"]: each for each in report["commits"]}
    assert (by_commit[pool]["pull_request"], by_commit[size]["pull_request"]) == (11, 12)
    assert [len(each["causes"]) for each in by_commit.values()] == [1] * 6
    assert "SyntaxError" in by_commit[mask]["why_skipped"][broken]
    assert len(report["causes"]) == 6
    assert len(log.read_text()) == report["emissions"] + 16 <= 200 * 16 / 10


def test_a_line_moved_twice_and_then_edited_names_all_three(knobs):
    first, second = knobs.turn("pool", "a"), knobs.turn("pool", "a", word="more")
    knobs.write("knobs/size", "on a b")
    found = knobs.blame()
    assert (found["a"]["commits"], found["a"]["commit"]) == ([first, second], second)
    assert found["a"]["uncommitted"] and found["b"]["uncommitted"] and found["b"]["commit"] is None
    text = knobs.run("golden", "blame", "a", code=0).out
    assert "uncommitted edits" in text and first[:10] in text and "Author <author@example.com>" in text


def test_a_change_that_was_reverted_and_made_again_is_the_later_commits(knobs):
    first = knobs.turn("pool", "a")
    knobs.git("revert", "--no-edit", first)
    again = knobs.turn("pool", "a")
    assert knobs.blame()["a"]["commits"] == [again]


def test_a_partial_revert_leaves_the_commit_to_blame(knobs):
    knobs.write("knobs/size", "on a")
    both = knobs.turn("pool", "a")
    between = knobs.turn("wrap", "a")
    partial = knobs.turn("size", "", f"Revert a part\n\nThis reverts commit {both}.", word="off")
    assert knobs.blame("a")["a"]["commits"] == [both, between, partial]


def test_a_whole_revert_drops_out_even_from_a_line_that_another_commit_changed(knobs):
    knobs.edit("compiler.py", '"\\n".join', '" ".join')
    knobs.bless("a")
    knobs.commit()
    undone, lasting = knobs.turn("pool", "a"), knobs.turn("size", "a")
    knobs.git("revert", "--no-edit", undone)
    assert knobs.blame("a")["a"]["commits"] == [lasting]


def test_an_edit_is_undone_only_in_its_own_place():
    assert replayed("xByBz", "xAyBz", onto="wxByBz") == list("wxAyBz")
    assert replayed("xy", "xAy", onto="wxyz") == list("wxAyz")
    assert replayed("xBy", "xAy", onto="xCy") is None


@pytest.mark.parametrize("conflicts", [False, True])
def test_a_merge_is_named_beside_both_sides_where_it_made_an_edit_of_its_own(knobs, conflicts):
    knobs.git("switch", "-qc", "side")
    if conflicts:
        knobs.edit("compiler.py", "import os", "import os  # Theirs.")
    side = knobs.turn("size", "ab")
    knobs.git("switch", "-q", "main")
    if conflicts:
        knobs.edit("compiler.py", "import os", "import os  # Ours.")
    trunk = knobs.turn("pool", "ab")
    knobs.run("git", "merge", "--no-commit", "side", code=int(conflicts))
    knobs.git("checkout", "HEAD", "compiler.py")
    merge = knobs.turn("wrap", "a")
    found = {name: set(case["commits"]) for name, case in knobs.blame().items()}
    assert found == {"a": {side, trunk, merge}, "b": {side, trunk}}


def test_a_project_is_followed_through_a_move(knobs):
    first = knobs.turn("pool", "a")
    inner = knobs.at(knobs.root / "sub é")
    knobs.git("mv", *knobs.git("ls-tree", "--name-only", "HEAD").split(), inner.root)
    inner.run("golden", "diff", "HEAD", "--only", "a", code=0)
    knobs.commit()
    inner.write("knobs/size", "on a")
    second = knobs.commit()
    case = inner.run("golden", "blame", "a", "--json", "-", code=0).json["cases"][0]
    assert (case["commits"], case["untraced"]) == ([first, second], None)
    knobs.git("switch", "-q", "--detach", first)
    assert "size_on" in knobs.run("golden", "diff", "HEAD", "main", "--only", "a", code=1).out


def test_skipped_commits_come_with_the_reason(knobs):
    knobs.write(".gitignore", "generated.py")
    knobs.write("generated.py", "")
    knobs.edit("compiler.py", "import os", "import os, generated")
    knobs.turn("pool", "a")
    text = knobs.run("golden", "blame", "a", code=0).out
    assert "No module named 'generated'" in text and "`setup`" in text


def test_new_and_removed_cases_are_traced(knobs):
    knobs.edit("families/all.py", "abcdefgh", "bcdefghi")
    commit = knobs.commit()
    knobs.commit()
    assert {name: case["commit"] for name, case in knobs.blame().items()} == {"a": commit, "i": commit}


def test_a_pin_from_a_merged_branch_is_traced_from_there(knobs):
    knobs.git("switch", "-qc", "side")
    knobs.turn("pool", "a")
    knobs.bless()
    knobs.commit()
    knobs.git("switch", "-q", "main")
    trunk = knobs.turn("size", "a")
    knobs.git("merge", "--no-edit", "side")
    assert knobs.blame()["a"]["commits"] == [trunk]


def test_drift_from_outside_git_blames_nobody(knobs, tmp_path):
    knobs.write(tmp_path / "tool/version.py", "WORD = 'old'")
    knobs.write("golden.toml", 'archs = ["gfx942"]\npythonpath = [".", "../tool"]\n')
    knobs.edit("compiler.py", 'f"kernel', '__import__("version").WORD, f"kernel')
    knobs.bless()
    knobs.commit()
    knobs.commit()
    knobs.write(tmp_path / "tool/version.py", "WORD = 'new'")
    case = knobs.blame("a")["a"]
    assert case["commit"] is None and "already differs" in case["untraced"]


def test_from_blame_records_a_blessing_for_each_commit(knobs):
    first = knobs.turn("pool", "ab", "Share the pool (#7)")
    knobs.write("knobs/size", "on b c")
    knobs.git("commit", "-qam", "Resize", "--author", "Other <other@example.com>")
    second = knobs.git("rev-parse", "HEAD")
    knobs.write("knobs/wrap", "on d")
    before = knobs.goldens("blessings/*")

    assert "no commit accounts" in knobs.run("rebless", "--from-blame", "--yes", code=1).out
    new = [json.loads(text) for name, text in knobs.goldens("blessings/*").items() if name not in before]
    records = {record["commit"]: record for record in new}
    assert len(new) == 2
    assert set(records[first]["changes"]) == {"a", "b"} and "#7" in records[first]["reason"]
    assert records[second]["author"] == "Other <other@example.com>"
    assert knobs.goldens()["b.pins"].decode().endswith(f" {records[second]['id']}\n")
    assert {case[0] for case, status in knobs.statuses(code=1).items() if status == "drift"} == {"d"}

    knobs.bless("--from-blame", reason="Still at work")
    knobs.check(code=0)


def test_rebless_emits_no_commit_again_for_a_case_that_blame_traced(knobs, tmp_path):
    log = tmp_path / "emissions"
    knobs.env["EMISSIONS"] = str(log)

    def blessed_from_blame(family):
        log.write_text("")
        knobs.run("rebless", family, "--from-blame", "--yes", code=0)
        return len(log.read_text())

    commits = [knobs.turn("pool", "ab"), knobs.turn("size", "ab")]
    knobs.blame("a")
    assert blessed_from_blame("a") == 2 + 2 < blessed_from_blame("b")  # Its two cases, afresh and twice.
    records = [json.loads(text) for text in knobs.goldens("blessings/*").values()]
    assert sorted(each["commit"] for each in records if each["commit"]) == sorted(commits * 2)
