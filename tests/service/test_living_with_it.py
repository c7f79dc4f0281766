"""Nobody is locked out, no decision is lost, and the queue shows what waits."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import update

from harness.pins.db.columns import now
from harness.pins.db.connection import Database
from harness.service.models import RunRow

QUICK = "--evidence", "none"
ONE = "alpha/gfx942/plain/n=1"


@pytest.fixture
def database_kind():
    return "sqlite"


def commit_as(project, name, message="Unrelated"):
    project.git("add", "-A")
    project.git("commit", "-q", "--allow-empty", "-m", message, f"--author={name} <{name}@example.com>")


def page(team, path="/p/compiler", who="viewer"):
    with closing(team.browser(who)) as browser:
        return browser.get(path).raise_for_status().text


def test_whoever_pushes_past_the_trunks_drift_may_approve_its_fix(team, blessed):
    team.check(blessed, "--trunk", *QUICK, base="HEAD", code=0)
    blessed.edit("compiler.py", "add nsw", "add")
    commit_as(blessed, "author", "Drift")
    team.check(blessed, "--trunk", *QUICK, base=None, code=1)
    commit_as(blessed, "second")
    team.check(blessed, "--trunk", *QUICK, base=None, code=1)
    commit_as(blessed, "second", "With no run of the trunk")
    blessed.git("checkout", "-q", "-b", "unrelated")
    commit_as(blessed, "reviewer")
    assert "nherited" in page(team, team.check(blessed, *QUICK, code=1)["review"]["url"])

    blessed.git("checkout", "-q", "main")
    blessed.git("reset", "-q", "HEAD~")
    blessed.bless(*QUICK)
    commit_as(blessed, "admin", "Fix the pins")
    fix = team.check(blessed, "--trunk", *QUICK, base=None, code=3)
    for who, status in (("author", 403), ("admin", 403), ("second", 200), ("reviewer", 200)):
        team.decide(fix, who=who, status=status)


def test_a_change_that_a_crash_hid_on_the_trunk_keeps_its_author(team, blessed):
    team.check(blessed, "--trunk", *QUICK, base="HEAD", code=0)
    blessed.edit("compiler.py", "add nsw", "add{1 / 0}")
    commit_as(blessed, "author", "Drift, and crash")
    team.check(blessed, "--trunk", *QUICK, base=None, code=1)
    blessed.edit("compiler.py", "{1 / 0}", "")
    commit_as(blessed, "second", "Fix the crash")
    drift = team.check(blessed, "--trunk", *QUICK, base=None, code=1)
    for who, status in (("author", 403), ("second", 403), ("reviewer", 200)):
        team.decide(drift, who=who, status=status)


def test_running_the_gate_on_a_colleagues_branch_makes_nobody_an_author(team, branch):
    retried = {"GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "7", "GITLAB_USER_LOGIN": "second"}
    team.check(branch, *QUICK, code=1, env=retried)
    team.check(branch, *QUICK, code=1, who="reviewer")
    branch.edit("compiler.py", "def lower", "# A note of my own.\ndef lower")
    report = team.check(branch, *QUICK, code=1, who="reviewer")
    for who, status in (("author", 403), ("second", 200), ("reviewer", 200)):
        team.decide(report, who=who, status=status)


def test_a_rejected_output_stays_rejected_when_it_is_blessed_or_squashed(team, branch):
    branch.bless(*QUICK)
    branch.commit()
    team.decide(team.check(branch, *QUICK, code=3))
    branch.edit("compiler.py", "%sum, 3", "%sum, 4")
    team.decide(team.check(branch, *QUICK, code=1), "reject", comment="Not four")
    branch.bless(*QUICK)
    branch.git("reset", "-q", "--soft", "main")
    branch.commit("Squashed")
    squashed = team.check(branch, *QUICK, code=1)
    assert [each["comment"] for each in squashed["review"]["rejections"]] == ["Not four"]
    assert "Not four" in page(team, squashed["review"]["url"])
    assert team.decide(squashed, who="second")["verdict"] == "fail"
    assert team.decide(squashed, "revoke")["verdict"] == "pass"


def test_a_revocation_takes_back_one_decision_and_the_log_names_it(team, branch):
    branch.bless(*QUICK)
    report = team.check(branch, *QUICK, code=3)

    def newest():
        return team.api("viewer", "GET", "/audit").json()[0]

    team.decide(report, "reject", cases=[ONE])
    rejection = newest()["id"]
    assert team.decide(report)["rejected"] == 1, "approving all leaves one's own rejection"
    team.decide(report, who="second")
    approval = newest()["id"]
    assert f"second's approval {approval}" in team.decide(report, "revoke", "admin", 422)["detail"]
    team.decide(report, "revoke", "second", 403, decision=rejection)
    assert team.decide(report, "revoke", decision=rejection)["verdict"] == "pass"
    assert newest()["what"].startswith(f"reviewer's rejection {rejection}, on 1 change")
    assert team.decide(report, "revoke", "admin", decision=approval)["verdict"] == "pass"
    assert "does not stand" in team.decide(report, "revoke", "admin", 422, decision=approval)["detail"]
    assert team.decide(report, "revoke", "admin")["pending"] == 8


def test_the_queue_keeps_the_newest_commit_and_drops_what_is_abandoned(team, branch):
    never_run = branch.git("rev-parse", "HEAD")
    branch.bless(*QUICK, reason="Wrapping is fine")
    amended = branch.commit("First try")
    team.check(branch, *QUICK, code=3)
    branch.git("commit", "-q", "--amend", "-m", "Second try")
    newest, tip = team.check(branch, *QUICK, code=3)["review"], branch.git("rev-parse", "HEAD")

    def waiting():
        return page(team).partition('id="waiting"')[2].partition("</section>")[0]

    for older in (amended, never_run):
        branch.git("reset", "-q", "--hard", older)
        team.check(branch, *QUICK)
    assert "1 open" in waiting() and "Second try" in waiting()
    for shown in (waiting(), page(team, newest["url"])):
        assert "by <strong>author</strong>" in shown and "Wrapping is fine" in shown

    with Database(team.database_url).opened() as database, database.write() as connection:
        connection.execute(update(RunRow).values(seen=now() - timedelta(15)))
    assert "0 open" in waiting()
    branch.git("reset", "-q", "--hard", tip)
    team.check(branch, *QUICK, code=3)
    assert "1 open" in waiting()
    with closing(team.browser("reviewer")) as browser:
        csrf = browser.get("/p/compiler").text.partition('name="csrf" value="')[2][:64]
        assert "0 open" in browser.post(f"{newest['url']}/dismiss", data={"csrf": csrf}).text
    assert team.api("viewer", "GET", f"/runs/{newest['id']}").json()["verdict"] == "pending"


@pytest.mark.parametrize("ci", ["GitLab", "one with no number"])
def test_the_queue_follows_a_force_push_back_and_not_a_job_that_is_run_again(team, branch, ci):
    first, second = branch.commit("First"), branch.commit("Second")
    steps = (1, first, first), (2, second, second), (3, first, first), (2, second, first)
    for pipeline, commit, pushed in steps:
        branch.git("reset", "-q", "--hard", commit)
        if ci != "GitLab":
            branch.git("update-ref", "refs/remotes/origin/topic", pushed)
        job = {"GITLAB_CI": "true", "CI_PIPELINE_ID": str(pipeline)} if ci == "GitLab" else {}
        team.check(branch, *QUICK, code=1, env=job)
    waiting = page(team).partition('id="waiting"')[2].partition("</section>")[0]
    assert "1 open" in waiting and "First" in waiting


def test_running_an_older_commit_of_the_trunk_again_does_not_make_it_the_base(team, blessed):
    first = team.check(blessed, "--trunk", base="HEAD", code=0)["review"]["head"]
    second = blessed.commit()
    team.check(blessed, "--trunk", base=None, code=0)
    blessed.git("checkout", "-q", first)
    team.check(blessed, "--trunk", base=None, code=0)
    blessed.git("checkout", "-q", "main")
    blessed.commit()
    assert team.check(blessed, "--trunk", base=None, code=0)["review"]["base"] == second


def test_a_run_that_was_uploaded_while_approved_has_its_evidence_after_a_revocation(team, branch):
    branch.bless(*QUICK)
    team.decide(team.check(branch, *QUICK, code=3))
    branch.commit()
    later = team.check(branch, code=0)
    team.decide(later, "revoke")
    assert 'class="row evidence"' in page(team, later["review"]["url"])
