"""A commit's pins are those that a checkout of it would have, and their history follows every move."""

import shutil

import pytest

from harness.gate.review.base import returns
from harness.history.git import Repository
from harness.history.pins import pin_edits, pins_at
from harness.outcomes import Digests
from harness.pins import file
from harness.pins.changes import Change, Proposal
from harness.pins.file import FamilyPins, Pin

CASE = "f/-/-/-"
SETTINGS = 'archs = ["gfx942", "gfx950", "gfx1151"]\n'


def pins(letter):
    pin = Pin(Digests(letter * 64, letter * 64), letter * 12)
    return file.render("f", FamilyPins({"kind": "text"}, "0" * 12, {CASE: pin}))


def pin(project, letter, path="p/goldens/f.pins"):
    project.write(path, pins(letter))
    return project.commit(f"Pin {letter}")


def history(repository):
    edits = pin_edits(repository, ["f"], [repository.head])
    return "".join(new.blessing[0] if new else "-" for edit in edits for _, _, new in edit.cases())


def reverts(project, tip="HEAD"):
    proposal = Proposal(Change(CASE, "", "", ""), True)
    repository = Repository.of(project.root / "p")
    return returns(repository, project.git("rev-parse", tip), [proposal], {}).get(CASE, 0)


@pytest.fixture
def start(empty):
    empty.write("p/golden.toml", SETTINGS)
    empty.write("spare/f.pins", pins("e"))
    return pin(empty, "a")


def test_files_read_as_clean_ones(empty):
    empty.write("golden.toml", '\ufeffgoldens = "a b"\r\n')
    for name in ("a b/é.pins", "a b/other.txt", "a b/.hidden.pins", "a b/deeper/b.pins"):
        empty.write(name, "").write_bytes("\ufeffé\r\nb\r\n".encode())
    commit = empty.commit()
    assert pins_at(Repository.of(empty.root), commit) == {"é": "é\nb\n"}


@pytest.mark.parametrize("how", ["folder link", "absolute link", "file link", "setting"])
def test_each_commit_is_read_through_its_own_links_and_settings(empty, start, how):
    goldens = empty.root / "p/goldens"
    shutil.rmtree(goldens)
    if how == "setting":
        empty.write("p/golden.toml", 'goldens = "../spare"')
    elif how == "file link":
        goldens.mkdir()
        (goldens / "f.pins").symlink_to("../../spare/f.pins")
    else:
        goldens.symlink_to("./../spare" if how == "folder link" else empty.root / "spare")
    linked = empty.commit()
    pin(empty, "b", "spare/f.pins")
    repository = Repository.of(empty.root / "p")
    assert [pins_at(repository, commit) for commit in (start, linked)] == [{"f": pins(x)} for x in "ae"]
    assert history(repository) == "aeb"


@pytest.mark.parametrize("target", ["goldens", "../../spare", "/spare"])
def test_a_link_that_loops_or_leaves_the_repository_has_no_pins(empty, start, target):
    shutil.rmtree(empty.root / "p/goldens")
    (empty.root / "p/goldens").symlink_to(target)
    commit = empty.commit()
    assert pins_at(Repository.of(empty.root / "p"), commit) == {}


@pytest.mark.parametrize("how", ["renamed", "rewritten", "copied, then deleted"])
def test_history_follows_a_move_of_the_project(empty, start, how):
    pin(empty, "b")
    shutil.copytree(empty.root / "p", empty.root / "q")
    if how == "rewritten":
        empty.write("q/golden.toml", "flavors = []\n")
    elif how != "renamed":
        empty.commit()
    shutil.rmtree(empty.root / "p")
    empty.commit()
    pin(empty, "c", "q/goldens/f.pins")
    repository = Repository.of(empty.root / "q")
    assert pins_at(repository, start) == {"f": pins("a")}
    assert history(repository) == "abc"


def test_only_a_real_revert_counts_as_one(empty, start):
    empty.git("branch", "long")
    pin(empty, "b")
    empty.git("switch", "-q", "long")
    empty.commit("Unrelated")
    empty.git("merge", "-q", "--no-edit", "main")
    empty.git("switch", "-q", "main")
    pin(empty, "c")
    empty.git("merge", "-q", "--no-edit", "long")
    assert reverts(empty) == 0, "a branch that caught up with the trunk brought no pin back"
    pin(empty, "b")
    assert reverts(empty) == 1


def test_a_merge_that_drops_an_edit_reverts_it(empty, start):
    pin(empty, "b")
    empty.git("switch", "-q", "-c", "behind", start)
    empty.git("merge", "-q", "--no-edit", "-s", "ours", "main")
    assert (reverts(empty, "main"), reverts(empty)) == (0, 1)
