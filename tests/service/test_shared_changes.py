"""One change in several runs."""

from contextlib import closing

from sqlalchemy import update

from harness.pins.db.connection import Database
from harness.service.models import CauseRow, RunChangeRow


def test_an_author_of_some_of_the_changes_may_approve_only_the_rest(team, blessed):
    def run(who, *families):
        blessed.git("checkout", "-q", "-b", who, "main")
        for family in families:
            blessed.edit(f"families/{family}.py", 'case.params["n"]', "7")
        blessed.env |= {f"GIT_{role}_EMAIL": f"{who}@example.com" for role in ("AUTHOR", "COMMITTER")}
        blessed.commit()
        return team.check(blessed, code=1)

    both = run("second", "alpha", "beta")
    for who, own, other in (("author", "alpha", "beta"), ("admin", "beta", "alpha")):
        run(who, own)
        team.decide(both, who=who, status=403)
        team.decide(both, who=who, cases=[c["id"] for c in both["cases"] if c["id"].startswith(other)])


def test_a_decision_holds_where_its_changes_are_grouped_otherwise(team, branch):
    branch.bless()
    first = team.check(branch, code=3)
    branch.commit("Another run")
    second = team.check(branch, code=3)
    run = second["review"]["id"]
    with Database(team.database_url).opened() as database, database.write() as connection:
        connection.execute(update(CauseRow).where(CauseRow.run_id == run).values(id="abcdef"))
        connection.execute(update(RunChangeRow).where(RunChangeRow.run_id == run).values(causes="abcdef"))

    def states():
        return [cause["state"] for cause in team.api("viewer", "GET", f"/runs/{run}").json()["causes"]]

    for action, state in (("approve", "approved"), ("reject", "rejected")):
        team.decide(first, action, comment=f"Said to {action}")
        assert states() == [state]
        with closing(team.browser("viewer")) as browser:
            assert f"Said to {action}" in browser.get(second["review"]["url"]).text
        team.decide(second, "revoke")
        assert states() == ["pending"]
        team.check(branch, code=3)
