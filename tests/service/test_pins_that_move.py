"""Linking or moving the pins gets no change past review."""

import shutil

import pytest


@pytest.fixture
def database_kind():
    return "sqlite"


def test_a_link_to_pins_that_the_trunk_already_holds_needs_review(team, blessed):
    blessed.edit("compiler.py", "%sum, 3", "%sum, 4")
    blessed.bless("--evidence", "none")
    (blessed.root / "goldens").rename(blessed.root / "spare")
    blessed.git("checkout", "--", "goldens")
    blessed.git("add", "spare")
    blessed.git("commit", "-q", "-m", "Pins that nothing uses yet")
    blessed.git("checkout", "-q", "-b", "topic")
    shutil.rmtree(blessed.root / "goldens")
    (blessed.root / "goldens").symlink_to("spare")
    blessed.commit("Change all 8 outputs")
    assert team.check(blessed, "--evidence", "none", code=3)["review"]["pending"] == 8


def test_a_revert_is_remembered_on_the_old_branch_and_after_a_move(team, branch):
    branch.bless("--evidence", "none", reason="Drop it")
    branch.commit("Pins")
    team.decide(team.check(branch, "--evidence", "none", code=3))
    branch.git("checkout", "-q", "main")
    branch.git("merge", "-q", "--squash", "topic")
    branch.commit("Squashed")
    branch.git("revert", "--no-edit", "HEAD")
    branch.git("checkout", "-q", "topic")
    team.check(branch, "--evidence", "none", code=3)

    branch.git("checkout", "-q", "main")
    (branch.root / "sub").mkdir()
    branch.git("mv", "golden.toml", "compiler.py", "families", "goldens", "sub")
    branch.commit("Move the project")
    branch.git("checkout", "-q", "-b", "again")
    moved = branch.at(branch.root / "sub")
    moved.edit("compiler.py", "add nsw", "add")
    moved.bless("--evidence", "none")
    branch.commit("Again")
    assert team.check(moved, "--evidence", "none", code=3)["review"]["pending"] == 8
    assert "First pins" in moved.run("golden", "log", "alpha", code=0).out


def test_a_link_to_another_project_is_refused(team, blessed):
    (blessed.root / "gated").mkdir()
    blessed.git("mv", "golden.toml", "compiler.py", "families", "goldens", "gated")
    gated, spare = (blessed.at(blessed.root / name) for name in ("gated", "spare"))
    shutil.copytree(gated.root, spare.root, dirs_exist_ok=True)
    spare.edit("compiler.py", "%sum, 3", "%sum, 4")
    spare.bless("--evidence", "none")
    blessed.commit("A project that no job checks")
    team.check(gated, "--trunk", base="HEAD", code=0)
    blessed.git("checkout", "-q", "-b", "topic")
    shutil.rmtree(gated.root)
    gated.root.symlink_to("spare")
    blessed.commit("Change all 8 outputs")
    assert "not those that the trunk had" in team.check(gated, code=2)["error"]
