"""Shards, merged, are one run."""

import json
import zipfile

import pytest

from harness.emit.protocol import Task
from harness.emit.shard import Shard


def shards(project, *arguments, count=2):
    files = [f"../shard-{index}.json" for index in range(1, count + 1)]
    for index, file in enumerate(files, 1):
        project.check("--shard", f"{index}/{count}", "--json", file, "--evidence", "none", *arguments)
    return files


def test_the_split_is_even_and_a_new_case_moves_few():
    tasks = [Task(f"f/-/-/n={n}", "f", "-", "-", f"n={n}", {}) for n in range(1001)]
    before, after = (
        {t.id: i for i in range(1, 8) for t in Shard(i, 7).of(each)} for each in (tasks[1:], tasks)
    )
    assert len(after) == 1001
    assert {list(after.values()).count(index) for index in range(1, 8)} == {143}
    assert sum(after[case] != index for case, index in before.items()) < 7


def test_a_merge_reports_what_one_run_does(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.edit("families/alpha.py", "[1, 2]", "[1, 3]")
    blessed.edit("families/beta.py", "    return", "    assert case.arch == 'gfx942'\n    return")
    files = shards(blessed)
    merged, whole = blessed.run("golden", "merge", *files, "--json", "-", code=1).json, blessed.report(code=1)
    assert set(whole["counts"]) == {"drift", "new", "removed", "error"}
    assert (merged.pop("shards"), bool(whole.pop("cache"))) == (2, True)
    assert merged == whole


def test_only_the_merge_judges_a_removal(blessed):
    blessed.edit("families/alpha.py", "[1, 2]", "[1]")
    files = shards(blessed)
    assert {json.loads((blessed.root / file).read_text())["verdict"] for file in files} == {"pass"}
    assert "2 of 8 cases removed" in blessed.run("golden", "merge", *files, code=1).out


def test_what_is_not_one_whole_run_is_refused(blessed):
    one, two = shards(blessed)

    def refusal(*files):
        return blessed.run("golden", "merge", *files, code=2).err

    assert "8 cases: 8 match" in blessed.run("golden", "merge", two, one, code=0).out
    assert "shard 2/2 is missing" in refusal(one)
    assert "both shard 1/2" in refusal(one, one, two)
    assert "not the whole report of a shard" in refusal(one, "golden.toml")
    assert "--for-review" in refusal(one, two, "--save-run", "../run", "--base", "HEAD")
    blessed.check("alpha", "--shard", "2/2", "--json", "../other.json", code=0)
    assert "patterns" in refusal(one, "../other.json")
    blessed.edit("compiler.py", "add nsw", "add")
    assert "uncommitted edits" in refusal(one, two)
    blessed.commit()
    blessed.check("--shard", "2/2", "--json", "../other.json", code=1)
    assert "commit" in refusal(one, "../other.json")
    assert "golden merge" in blessed.check("--shard", "1/2", "--save-run", "../run", code=2).err
    assert "I from 1 to N" in blessed.check("--shard", "0/2", code=2).err
    assert "Use fewer" in blessed.check("--shard", "1/9", code=2).err


@pytest.mark.parametrize("is_in_git", [False, True])
def test_stale_shards_do_not_pass_where_no_commit_tells(one, is_in_git):
    project = one('open("../emitted", "a").close()\nreturn open("source.txt").read()')
    if is_in_git:
        project.commit()
    project.write("source.txt", "old")
    project.bless()
    for index in (1, 2):
        project.check("--shard", f"{index}/2", "--json", f"{index}.json", code=0)
    (emitted := project.root / "../emitted").unlink()
    project.run("golden", "merge", "1.json", "2.json", code=0)
    assert not emitted.exists()
    project.write("source.txt", "new")
    assert "Run the shards again" in project.run("golden", "merge", "1.json", "2.json", code=1).out


def test_a_merge_puts_up_the_same_review_as_one_run(blessed):
    blessed.edit("families/alpha.py", 'case.params["n"])', "7)")
    blessed.bless()
    blessed.commit()
    files = shards(blessed, "--for-review")
    blessed.run("golden", "merge", *files, "--save-run", "../merged", "--base", "HEAD~", code=0)
    blessed.check("--save-run", "../whole", "--base", "HEAD~", code=0)
    with (
        zipfile.ZipFile(blessed.root / "../merged") as merged,
        zipfile.ZipFile(blessed.root / "../whole") as whole,
    ):
        assert {n: merged.read(n) for n in merged.namelist()} == {n: whole.read(n) for n in whole.namelist()}
