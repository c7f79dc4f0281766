"""Accounts, roles and tokens, and the log of them."""

import pytest

from harness.errors import GoldenError
from harness.pins.db.connection import Database
from harness.service import accounts

NOT_ONE_ADDRESS = [
    "a@x,b@x",
    "a@x b@x",
    "a@x;b@x",
    "",
    "name",
    "A <a@x>",
    "<a@x>",
    "'a@x'",
    "mailto:a@x",
    "a@x.",
]


def test_an_identity_that_no_commit_could_match_is_refused(new_database):
    wrong = [*(f"email:{each}" for each in NOT_ONE_ADDRESS), "login:@a", "login:a,b", "login:"]
    right = ["email:O'Neil+x@x.example", "email:1+a[bot]@users.noreply.github.com", "login:a-b"]
    with Database(new_database("sqlite")).opened() as database, database.write() as connection:
        for identity in wrong:
            with pytest.raises(GoldenError, match="is not one plain"):
                accounts.add_account(connection, "test", "a", [identity])
        accounts.add_account(connection, "test", "a", right)
        assert accounts.listed(connection) == {"a": sorted([*map(str.lower, right), "login:a[bot]"])}


def test_an_operator_removes_addresses_and_accounts_and_reads_the_log(team, branch):
    def admin(*arguments, code=0):
        return branch.run("golden", "admin", *arguments, "--database", team.database_url, code=code).text

    report = team.check(branch, "--evidence", "none", code=1)
    team.decide(report, "reject", who="second", comment="No\nforged entry")
    assert "no email address" in admin("account", "second", "--remove-email", "second@example.com", code=2)
    admin("account", "second", "--remove-email", "Second@example.com", "--email", "new@example.com")
    assert "second  email:new@example.com  login:second\n" in admin("accounts")
    admin("remove-account", "second")
    assert team.api("second", "GET", "/runs").status_code == 401 and "second" not in admin("accounts")
    assert team.decide(report)["rejected"] == 8, "a decision outlives its reviewer's account"
    assert (
        team.decide(
            report, "revoke", who="admin", decision=team.api("viewer", "GET", "/audit").json()[2]["id"]
        )["rejected"]
        == 0
    )

    team.browser("reviewer").close()
    log = admin("log")
    assert (
        "without email:second@example.com" in log
        and "remove account: second" in log
        and "\nforged" not in log
    )
    for who, reads_of_accounts in (("admin", True), ("viewer", False)):
        entries = team.api(who, "GET", "/audit").json()
        actions = {entry["action"] for entry in entries}
        assert ({"issue sign-in link", "sign in", "set account"} <= actions) == reads_of_accounts
        assert any("(laptop) for reviewer" in entry["what"] for entry in entries) == reads_of_accounts
        assert not any("outsider" in entry["what"] for entry in entries)


def test_a_stale_revoke_ends_no_other_token_and_a_project_keeps_an_admin(team):
    first = team.api("admin", "POST", "/tokens", {"label": "first"}).json()
    team.api("admin", "DELETE", f"/tokens/{first['id']}")
    team.api("admin", "POST", "/tokens", {"label": "second"})
    assert team.api("admin", "DELETE", f"/tokens/{first['id']}").status_code == 404

    for role in ("viewer", None):
        assert "last admin" in team.api("admin", "PUT", "/members/admin", {"role": role}).text
    team.api("admin", "PUT", "/members/second", {"role": "admin"}).raise_for_status()
    team.api("admin", "PUT", "/members/admin", {"role": None}).raise_for_status()
