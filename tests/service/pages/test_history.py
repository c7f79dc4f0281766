"""A case's history and the map of the trunk say what git and the runs say, and no more."""

import re
from datetime import timedelta

import pytest

from harness.history.git import Repository
from harness.history.line import pin_line
from harness.pins.db.columns import now
from harness.service.pages.page import ago

from .conftest import Visitor

ROOT, CASE = "/p/compiler", "alpha/gfx942/plain/n=2"
QUICK = ("--evidence", "none")


def change(project, old, new, reason, file="compiler.py"):
    project.edit(file, old, new)
    project.bless(*QUICK, reason=reason)
    return project.commit(f"Commit of {reason.lower()}")


def entries(page):
    """The words of each entry: those of the line, and those of branches."""
    line, _, rest = re.split(r"Newest first\.", page.words)[1].partition("Blessed on a")
    return [part.split("What changed")[:-1] for part in (line, rest)]


def cells(page):
    return {found["aria-label"] for tag, found in page.elements if " at " in found.get("title", "")}


def test_history_is_the_trunks_line_with_branches_apart(team, blessed, visit):
    change(blessed, "%sum, 3", "%sum, 4", "Before the server")
    team.check(blessed, "--trunk", *QUICK, base="HEAD", code=0)

    blessed.git("checkout", "-q", "-b", "merged")
    change(blessed, "%sum, 4", "%sum, 5", "Held by no run")
    change(blessed, "%sum, 5", "%sum, 6", "Six")
    team.decide(team.check(blessed, *QUICK, code=3))
    blessed.git("checkout", "-q", "main")
    blessed.git("merge", "-q", "--no-ff", "-m", "Merge six", "merged")
    team.check(blessed, "--trunk", *QUICK, base=None, code=0)
    blessed.git("revert", "--no-edit", "-m1", "HEAD")

    blessed.git("checkout", "-q", "-b", "unwanted")
    change(blessed, "%sum, 4", "%sum, 7", "Seven")
    team.decide(team.check(blessed, *QUICK, code=3), "reject", comment="Not seven")
    blessed.git("checkout", "-q", "main")
    team.check(blessed, "--trunk", *QUICK, base=None, code=3)

    viewer = visit(team, "viewer")
    page = viewer.open(f"{ROOT}/history", case=CASE)
    (revert, six, unheld, before, first), [seven] = entries(page)
    assert (
        "Reverted to: Before the server" in revert and "Pinned now" in revert and "Nobody approved" in revert
    )
    assert "Merge six" in six and "Approved by reviewer" in six
    assert "Held by no run" in unheld and "Nobody approved" in unheld
    assert "Before the server" in before and "First pins" in first
    assert "Seven" in seven and "on unwanted" in seven and "Rejected by reviewer" in seven
    assert re.findall(r'<mark><span class="num">(\d)', page.source) == ["6", "4"]

    removal = change(blessed, "[1, 2]", "[1]", "One is enough", "families/alpha.py")
    blessed.edit("families/beta.py", "return compiler", "return 1 // 0 or compiler")
    blessed.edit("compiler.py", "add nsw", "add")
    broken = blessed.commit("Break beta")
    for _ in range(2):  # A job that runs again adds nothing.
        team.check(blessed, "--trunk", *QUICK, base=None, code=1)
    (removed, *earlier), _ = entries(viewer.open(f"{ROOT}/history", case=CASE))
    assert "Removed: One is enough" in removed and "No pin now" in removed and len(earlier) == 5

    told = cells(viewer.open(f"{ROOT}/drift"))
    assert {
        f"alpha at {removal[:10]}: 2 re-pinned",
        f"alpha at {broken[:10]}: 2 drifted",
        f"beta at {broken[:10]}: 4 with a fault",
    } <= told
    assert not any(f"beta at {removal[:10]}" in each for each in told)


def test_only_a_whole_family_that_did_not_crash_counts_as_checked(one_team, blessed, visit):
    viewer = visit(one_team, "viewer")
    one_team.check(blessed, CASE, code=0)
    assert viewer.open(f"{ROOT}/drift").words.count("Never") == 2
    blessed.edit("families/beta.py", "return compiler", "return 1 // 0 or compiler")
    one_team.check(blessed, "alpha/*", "beta", *QUICK, code=1)
    assert re.search(r"beta\s*Never alpha\s*just now", viewer.open(f"{ROOT}/drift").words)


def test_a_line_goes_on_only_from_a_first_parent(blessed):
    start = blessed.git("rev-parse", "HEAD")
    blessed.git("checkout", "-q", "-b", "side")
    side = change(blessed, "%sum, 3", "%sum, 4", "Four")
    blessed.git("checkout", "-q", "main")
    blessed.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    line = pin_line(Repository.required(blessed.root), {start, side})
    assert line.since == start and [(each.title, len(each.moves)) for each in line.commits] == [("Merge", 8)]
    assert [record.reason for record in line.records] == ["Four"]


def test_a_laptop_charts_creep_and_marks_what_is_not_committed(project, serving):
    project.edit("golden.toml", "plain", "llvm22")
    project.edit("compiler.py", "store i32", "store volatile i32")  # So that no later store replaces it.
    case = "alpha/gfx942/llvm22/n=1"
    project.bless(case, *QUICK, reason="First pins")
    project.commit("Start")
    with serving(project) as server, server.client(follow_redirects=True) as client:
        client.get(server.link)
        laptop = Visitor(client)
        for number in (1, 2):
            if number == 2:
                project.commit("So far")
            project.edit(
                "compiler.py",
                "  ret void",
                f"  store volatile i32 {number}, ptr addrspace(1) %out\n  ret void",
            )
            project.check(case, "--evidence", "all", code=1)
            laptop.open("/")
            project.bless(case, reason=f"Store {number}")

        page = laptop.open("/p/local/history", case=case)
        (newest, older, _), _ = entries(page)
        assert "Store 2" in newest and "Not committed" in newest and "Not committed" not in older
        assert "Results of the cases that it blessed in this family: 1 " in newest
        for shown in (page, laptop.open("/p/local/drift")):
            [counts] = re.findall(r'aria-label="instructions: (\d+), (\d+), (\d+)"', shown.source)
            assert int(counts[0]) < int(counts[1]) < int(counts[2])
            assert "3 of 3 pins measured" in shown.words

        project.git("checkout", "-q", "HEAD~", "--", "goldens")
        (newest, *_), _ = entries(laptop.open("/p/local/history", case=case))
        assert "Reverted to: First pins" in newest and "Not committed" in newest


@pytest.mark.parametrize(("age", "words"), [(timedelta(15), "15 days ago"), (timedelta(1), "1 day ago")])
def test_ages(age, words):
    assert ago(now() - age) == words
