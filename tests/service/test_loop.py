"""The review loop, in either order, with real processes."""

import json

import pytest

ONE = "alpha/gfx942/plain/n=1"


def take_approved(team, project, code=0):
    token = {"GOLDEN_TOKEN": team.tokens["author"]}
    return project.run("rebless", "--approved", "--server", team.url, code=code, env=token)


def test_the_author_blesses_and_then_a_reviewer_approves(team, branch):
    branch.bless()
    branch.commit()
    token = {"GOLDEN_TOKEN": team.tokens["ci"]}
    page = branch.root.parent / "report.html"
    waiting = branch.check("--server", team.url, "--base", "main", "--html", page, code=3, env=token)
    assert "awaiting review" in page.read_text()
    report = team.check(branch, code=3)
    assert report["verdict"] == "pending"
    assert report["review"]["url"] in waiting.out
    assert "nsw" in waiting.out
    (cause,) = report["review"]["causes"]
    assert "nsw" in cause["summary"]
    assert len(cause["cases"]) == 8

    team.decide(report)
    assert team.check(branch, code=0)["verdict"] == "pass"
    team.decide(report, "revoke")
    team.check(branch, code=3)


def test_a_reviewer_approves_drift_and_the_author_takes_exactly_that(team, branch):
    report = team.check(branch, code=1)
    alphas = [case["id"] for case in report["cases"] if case["id"].startswith("alpha")]
    team.decide(report, cases=alphas)
    before = branch.goldens("beta.pins")
    assert "beta/gfx942/plain/n=1" in take_approved(team, branch).out
    assert branch.goldens("beta.pins") == before
    assert branch.statuses("alpha", code=0)
    assert report["review"]["url"] in branch.run("golden", "log", ONE, code=0).out

    team.decide(report)
    take_approved(team, branch)
    branch.commit()
    team.check(branch, code=0)
    records = [json.loads(text) for text in branch.goldens("blessings/*").values()]
    assert sum(record["link"] == report["review"]["url"] for record in records) == 2


def test_an_approval_of_other_output_writes_nothing(team, branch):
    team.decide(team.check(branch, code=1))
    branch.edit("compiler.py", "%sum, 3", "%sum, 4")
    before = branch.goldens()
    take_approved(team, branch, code=1)
    assert branch.goldens() == before


def test_a_rejection_stands_until_its_reviewer_or_an_admin_lifts_it(team, branch):
    branch.bless()
    report = team.check(branch, code=3)
    team.decide(report, "reject", cases=[ONE], comment="It may wrap")
    team.decide(report, who="second")
    assert team.check(branch, code=1)["review"]["rejections"][0]["comment"] == "It may wrap"
    assert team.decide(report, "revoke", who="second", cases=[ONE])["rejected"] == 1
    team.decide(report, "revoke", who="second", cases=[ONE], status=422)
    assert team.decide(report, "revoke", who="admin", cases=[ONE])["verdict"] == "pending"
    assert team.decide(report, cases=[ONE])["verdict"] == "pass"
    actions = [entry["action"] for entry in team.api("viewer", "GET", "/audit").json() if entry["run_id"]]
    assert actions == ["approve", "revoke", "revoke", "approve", "reject"]


def test_a_case_is_approved_only_when_all_its_causes_are(team, branch):
    branch.edit("compiler.py", "%sum, 3", "%sum, {5 if n == 1 else 3}")
    branch.bless()
    report = team.check(branch, code=3)
    rare, common = (cause["id"] for cause in report["review"]["causes"])  # Other results rank first.
    assert team.decide(report, causes=[common])["pending"] == 4
    assert team.decide(report, causes=[rare], who="second")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("how", "database_kind"),
    [("commit", "sqlite"), ("co-author", "postgresql"), ("upload", "postgresql"), ("pull request", "sqlite")],
    indirect=["database_kind"],
)
def test_nobody_approves_their_own_change(team, branch, how, tmp_path):
    branch.bless()
    branch.commit("Pins\n\nCo-authored-by: Second <SECOND@example.com>" if how == "co-author" else "Pins")
    head, env = branch.git("rev-parse", "HEAD"), {}
    if how == "pull request":
        request = {"number": 7, "user": {"login": "Second"}, "head": {"sha": head, "ref": "topic"}}
        event = {"pull_request": request | {"base": {"sha": branch.git("rev-parse", "main")}}}
        (tmp_path / "event.json").write_text(json.dumps(event))
        env = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "pull_request", "GITHUB_SHA": head}
        env["GITHUB_EVENT_PATH"] = str(tmp_path / "event.json")
    elif how == "upload":
        branch.edit("compiler.py", "def lower", "# Uncommitted work.\ndef lower")
    team.check(branch, code=3, who="second" if how == "upload" else "ci", env=env)
    branch.git("checkout", "compiler.py")
    # Another run of the same change, which names the person nowhere, is no way round.
    branch.git("commit", "--amend", "-m", "Pins")
    report = team.check(branch, code=3)
    team.decide(report, who="author" if how == "commit" else "second", status=403)
    team.decide(report, who="ci", status=403)
    assert team.decide(report)["verdict"] == "pass"


@pytest.mark.parametrize("database_kind", ["sqlite"], indirect=True)
def test_without_a_base_a_token_or_a_server_the_gate_cannot_run(team, branch):
    branch.bless()
    assert "--base" in team.check(branch, base=None, code=2)["error"]
    assert "GOLDEN_TOKEN" in team.check(branch, env={"GOLDEN_TOKEN": "wrong"}, code=2)["error"]
    assert "review not checked" in branch.check(code=0).out
    team.kill()
    assert "cannot reach" in team.check(branch, code=2)["error"]
