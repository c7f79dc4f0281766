"""An approval covers one change wherever it goes, and nothing else."""

import re
import shutil

import pytest

ONE = "alpha/gfx942/plain/n=1"

pytestmark = pytest.mark.usefixtures("without_evidence")


@pytest.fixture
def database_kind():
    """These concern git. test_loop.py and test_durability.py cover both databases."""
    return "sqlite"


@pytest.fixture
def approved(team, branch):
    branch.bless()
    branch.commit("Pins")
    team.decide(team.check(branch, code=3))
    return branch


def advance_trunk(project):
    project.git("checkout", "-q", "main")
    project.write("notes.txt", "Unrelated")
    return project.commit("Notes")


def waiting(report):
    return {
        case
        for cause in report["review"]["causes"]
        if cause["state"] != "approved"
        for case in cause["cases"]
    }


def test_an_approval_survives_a_merge_queue_a_squash_and_a_rebase(team, approved):
    trunk = advance_trunk(approved)
    approved.git("checkout", "-q", "-b", "queue")
    approved.git("merge", "-q", "--no-ff", "-m", "Queue", "topic")
    team.check(approved, code=0)
    approved.git("checkout", "-q", "-b", "squashed", trunk)
    approved.git("merge", "-q", "--squash", "topic")
    approved.commit("Squashed")
    team.check(approved, code=0)
    approved.git("rebase", "-q", "main", "topic")
    assert team.check(approved, code=0)["review"]["changes"] == 8


def test_a_chain_of_approved_changes_is_approved_even_once_squashed(team, approved):
    approved.edit("compiler.py", "%sum, 3", "%sum, 4")
    approved.commit()
    second = team.check(approved, code=1)
    approved.bless()
    approved.commit()
    team.check(approved, code=3)
    team.decide(second)
    team.check(approved, code=0)
    approved.git("reset", "-q", "--soft", "main")
    approved.commit("Squashed")
    team.check(approved, code=0)
    team.decide(second, "revoke")
    team.check(approved, code=3)


def test_a_chain_squashed_before_it_was_pushed_is_approved(team, approved):
    approved.edit("compiler.py", "%sum, 3", "%sum, 4")
    team.decide(team.check(approved, code=1))
    approved.bless()
    approved.git("reset", "-q", "--soft", "main")
    approved.commit("Straight there")
    team.check(approved, code=0)


def test_a_chain_whose_middle_never_was_between_base_and_head_is_not(team, approved):
    approved.edit("compiler.py", "%sum, 3", "%sum, 4")
    approved.bless()
    approved.commit()
    team.decide(team.check(approved, base="HEAD~", code=3))
    approved.git("reset", "-q", "--soft", "main")
    approved.commit("Straight there")
    team.check(approved, code=3)


@pytest.mark.parametrize(
    "undo", ["git revert", "git revert, off the first parents", "git revert and move", "rebless"]
)
def test_an_approval_cannot_be_replayed_after_a_revert(team, approved, undo):
    start = approved.git("rev-parse", "main")
    approved.git("checkout", "-q", "main")
    approved.git("merge", "-q", "--ff-only", "topic")
    if undo.startswith("git revert"):
        approved.git("revert", "--no-edit", f"{start}..HEAD")
    else:
        approved.git("checkout", start, "--", "compiler.py")
        approved.bless()
        approved.commit()
    if undo.endswith("first parents"):
        approved.git("checkout", "-q", "-b", "behind", start)
        approved.commit("Unrelated")
        approved.git("merge", "-q", "--no-edit", "main")
        approved.git("branch", "-f", "main")
    elif undo.endswith("move"):
        approved.git("mv", "goldens", "pins")
        approved.edit("golden.toml", "flavors", 'goldens = "pins"\nflavors')
        approved.commit()
    approved.git("checkout", "-q", "-b", "again")
    approved.git("checkout", "topic", "--", "compiler.py")
    approved.bless()
    approved.commit()
    team.decide(team.check(approved, code=3))
    team.check(approved, code=0)


@pytest.mark.parametrize("undo", ["rebless", "its second half"])
def test_a_squashed_chain_that_is_undone_leaves_no_approved_link(team, approved, undo):
    middle, project = approved.git("rev-parse", "HEAD"), approved
    project.edit("compiler.py", "%sum, 3", "%sum, 4")
    team.decide(team.check(project, code=1))
    project.bless()
    project.commit()
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--squash", "topic")
    project.commit("Squashed")
    if undo == "rebless":
        project.git("checkout", "main~", "--", "compiler.py")
        project.bless()
        project.commit("Undone")
        project.git("checkout", "-q", "-b", "again")
    project.git("checkout", middle, "--", ".")
    project.commit("The middle, with its blessing")
    project.edit("compiler.py", "%sum, 3", "%sum, 4")
    assert len(waiting(team.check(project, code=1))) == 8


def test_the_printed_command_takes_what_was_approved_after_the_trunk_reverted(team, approved):
    project, token = approved, {"GOLDEN_TOKEN": team.tokens["ci"]}
    project.git("checkout", "-q", "-b", "early", "main")
    project.edit("compiler.py", "%sum, 3", "%sum, 4")
    project.commit()
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--squash", "topic")
    project.commit("Squashed")
    project.git("revert", "--no-edit", "HEAD")
    project.git("checkout", "-q", "early")
    printed = project.check("--server", team.url, "--base", "main", code=1, env=token).out
    team.decide({"review": team.api("viewer", "GET", "/runs").json()[0]})
    project.run(*re.search("rebless --approved .*", printed)[0].split(), code=0, env=token)
    team.check(project, code=0)


def test_one_more_changed_case_after_approval_needs_review(team, approved):
    approved.edit("families/beta.py", "[1, 2]", "[1, 2, 3]")
    approved.bless()
    assert waiting(team.check(approved, code=3)) == {"beta/gfx942/plain/n=3", "beta/gfx1151/plain/n=3"}


def test_a_removal_needs_review_and_can_be_approved(team, blessed):
    (blessed.root / "families/beta.py").unlink()
    (blessed.root / "goldens/beta.pins").unlink()
    report = team.check(blessed, code=3)
    assert len(waiting(report)) == 4
    team.decide(report)
    team.check(blessed, code=0)


def test_a_new_family_is_reviewed_with_its_rules(team, blessed):
    blessed.write(
        "families/gamma.py", (blessed.root / "families/beta.py").read_text().replace("beta", "gamma")
    )
    report = team.check(blessed, code=1)
    assert "gamma" in waiting(report)
    team.decide(report)
    blessed.run(
        "rebless", "--approved", "--server", team.url, code=0, env={"GOLDEN_TOKEN": team.tokens["ci"]}
    )
    team.check(blessed, code=0)


def test_a_loosened_rule_needs_review(team, blessed):
    blessed.edit("golden.toml", "flavors", 'scrub = [{ pattern = "volatile " }]\nflavors')
    drift = team.check(blessed, code=1)
    blessed.bless()
    assert waiting(team.check(blessed, code=3)) == {"alpha", "beta"}
    team.decide(drift)
    team.check(blessed, code=0)


def test_a_cosmetic_re_pin_needs_none(team, blessed):
    blessed.edit("compiler.py", "%product", "%triple")
    before = blessed.goldens("*.pins")
    blessed.bless()
    assert blessed.goldens("*.pins") != before
    assert team.check(blessed, code=0)["review"]["changes"] == 0


@pytest.mark.parametrize(("copied", "code"), [(("raw", "canonical"), 3), (("canonical",), 3), (("raw",), 1)])
def test_a_pin_edited_by_hand_does_not_pass(team, blessed, copied, code):
    blessed.edit("compiler.py", "%sum, 3", '%sum, {4 if (name, arch, n) == ("alpha", "gfx942", 1) else 3}')
    (case,) = [case for case in blessed.report(code=1)["cases"] if case["id"] == ONE]
    for digest in copied:
        blessed.edit("goldens/alpha.pins", case["pin"][digest], case[digest])
    assert waiting(team.check(blessed, code=code)) == {ONE}


def test_a_raw_digest_planted_earlier_lets_no_change_through(team, blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    for case in blessed.report(code=1)["cases"]:
        blessed.edit(f"goldens/{case['id'].partition('/')[0]}.pins", case["pin"]["raw"], case["raw"])
    blessed.git("commit", "-q", "-m", "Looks cosmetic", "goldens")
    assert len(waiting(team.check(blessed, code=1))) == 8


def test_pointing_at_another_folder_of_pins_needs_review(team, blessed):
    blessed.edit("golden.toml", "flavors", 'goldens = "spare"\nflavors')
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.bless()
    blessed.git("add", "spare")
    blessed.git("commit", "-q", "-m", "Pins that nothing uses yet")
    assert len(waiting(team.check(blessed, code=3))) == 8


def test_an_own_canonicalizers_text_is_what_is_reviewed(team, project):
    project.write("own.py", "def upper(text):\n    return text.upper()\n")
    project.edit("families/alpha.py", "@family(", '@family(canonicalizer="own:upper", ')
    project.bless()
    project.commit()
    project.edit("compiler.py", "add nsw", "add")
    project.bless("alpha")
    (cause,) = team.check(project, "alpha", code=3)["review"]["causes"]
    assert "NSW" in cause["summary"]


def test_on_the_trunk_the_base_is_the_last_commit_that_passed(team, blessed):
    assert "--trunk --base" in team.check(blessed, "--trunk", base=None, code=2)["error"]
    start = team.check(blessed, "--trunk", base="HEAD", code=0)["review"]["head"]
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.bless()
    blessed.commit("Pushed straight to the trunk")
    team.check(blessed, "--trunk", base=None, code=3)
    unreviewed = blessed.commit("Something else")
    # Once the trunk has passed, it cannot choose a base that waves the change through.
    team.check(blessed, "--trunk", base="HEAD", code=3)
    report = team.check(blessed, "--trunk", base=None, code=3)
    assert report["review"]["base"] == start
    team.decide(report)
    blessed.commit("Later")
    assert team.check(blessed, "--trunk", base=None, code=0)["review"]["base"] == unreviewed

    blessed.git("checkout", "-q", "--orphan", "rewritten")
    blessed.commit("Another history")
    assert "restart-trunk" in team.check(blessed, "--trunk", base="HEAD", code=2)["error"]
    blessed.run("golden", "admin", "restart-trunk", "compiler", "--database", team.database_url, code=0)
    team.check(blessed, "--trunk", base="HEAD", code=0)
    assert [entry["action"] for entry in team.api("viewer", "GET", "/audit").json()[:2]] == [
        "start trunk",
        "restart trunk",
    ]


@pytest.mark.parametrize("comment", ["", "; built elsewhere"])
def test_the_trunk_gives_the_server_the_text_that_a_compiler_upgrade_needs(team, project, tmp_path, comment):
    installed = tmp_path / "installed.py"
    installed.write_text((project.root / "compiler.py").read_text())
    project.write("compiler.py", f"exec(open({str(installed)!r}).read())")
    project.bless()
    project.commit()
    shutil.rmtree(project.root / ".golden")
    installed.write_text(installed.read_text().replace("ret void", f"ret void {comment}"))
    team.check(project, "--trunk", base="HEAD", code=0)
    installed.write_text(installed.read_text().replace("add nsw", "add"))
    assert [cause["summary"] for cause in team.check(project, code=1)["review"]["causes"]] == [
        "add: nsw dropped"
    ]


def test_whoever_writes_a_change_inside_a_merge_cannot_approve_it(team, blessed):
    blessed.git("checkout", "-q", "-b", "side")
    blessed.commit("Nothing")
    blessed.git("checkout", "-q", "-b", "topic", "main")
    blessed.git("merge", "-q", "--no-ff", "--no-commit", "side")
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.bless()
    blessed.git("add", "-A")
    blessed.git("commit", "-q", "-m", "Merge", "--author", "Second <second@example.com>")
    team.decide(team.check(blessed, code=3), who="second", status=403)


def test_a_shallow_clone_names_the_fetch(team, approved, tmp_path):
    approved.git("branch", "-f", "main", "main")
    approved.git("clone", "-q", "--depth", "1", f"file://{approved.root}", str(tmp_path / "clone"))
    error = team.check(approved.at(tmp_path / "clone"), base="origin/main", code=2)["error"]
    assert re.search(r"git fetch --unshallow", error)
