"""Every route, and who may call it."""

import re

import httpx2
import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from harness.pins.db.connection import Database
from harness.service import accounts, app
from harness.service.models import CredentialRow
from harness.service.settings import Settings

CALLERS = ["nobody", "outsider", "viewer", "ci", "submitter", "reviewer", "admin"]
PAGE = "/p/{project}"
READING = [
    *("", "/cases", "/history", "/texts/{digest}", "/coverage", "/drift", "/audit"),
    *("/runs/{run_id}", "/runs/{run_id}/causes/{cause_id}", "/runs/{run_id}/case"),
]
NEEDS_A_PROVIDER = ("GET /sign-in/provider", "GET /sign-in/callback")  # This server has none.
BY_LINK = "POST /sign-in/link/{secret}"  # Its secret stands in for the check of the form.
API = "/api/v1/projects/{project}"
# The least of CALLERS who may call each route. A route that is not listed fails the test.
LEAST = {
    "GET /health": "nobody",
    "GET /openapi.json": "nobody",
    "GET /api/v1/projects": "outsider",
    f"GET {API}/runs": "viewer",
    f"GET {API}/runs/{{run_id}}": "viewer",
    f"GET {API}/trunk-commits": "viewer",
    f"GET {API}/audit": "viewer",
    f"POST {API}/approvals": "viewer",
    f"POST {API}/texts/fetch": "viewer",
    f"POST {API}/texts/missing": "ci",
    f"POST {API}/texts": "ci",
    f"POST {API}/runs": "ci",
    f"POST {API}/fork-runs": "ci",
    f"POST {API}/runs/{{run_id}}/decisions": "reviewer",
    f"PUT {API}/members/{{account}}": "admin",
    f"GET {API}/tokens": "admin",
    f"POST {API}/tokens": "admin",
    f"DELETE {API}/tokens/{{token_id}}": "admin",
    **dict.fromkeys(
        [f"GET /sign-in{rest}" for rest in ("", "/provider", "/callback", "/link/{secret}")], "nobody"
    ),
    BY_LINK: "nobody",
    **dict.fromkeys(["GET /", "GET /account", "POST /account/tokens"], "outsider"),
    "POST /account/tokens/{token_id}/revoke": "outsider",
    **dict.fromkeys([f"GET {PAGE}{rest}" for rest in READING], "viewer"),
    f"POST {PAGE}/runs/{{run_id}}/decisions": "reviewer",
    f"POST {PAGE}/runs/{{run_id}}/dismiss": "reviewer",
    f"GET {PAGE}/access": "admin",
    **dict.fromkeys(
        [f"POST {PAGE}/{rest}" for rest in ("members", "tokens", "tokens/{token_id}/revoke")], "admin"
    ),
    "POST /sign-out": "outsider",  # Last, since it ends the sessions.
}


def refusal_for(name, is_api):
    """An outsider is not told that the project exists. CI has a token, and pages take only sessions."""
    if name == "nobody" or (name == "ci" and not is_api):
        return 401
    return 404 if name == "outsider" else 403


def test_who_may_call_each_route(team, branch):
    """Every path names things that exist, so a 404 can only be a refusal. A 422 is for the empty body."""
    routes = iter_route_contexts(app.create(Settings(database=team.database_url, url=team.url)).routes)
    assert {
        f"{method} {each.path}" for each in routes for method in each.methods or () if method != "HEAD"
    } == set(LEAST)

    report = team.check(branch, "--evidence", "none", code=1)
    existing = {
        "project": "compiler",
        "account": "second",
        "run_id": report["review"]["id"],
        "cause_id": report["review"]["causes"][0]["id"],
        "digest": report["cases"][0]["raw"],
    }
    clients = {name: team.client() if name in ("nobody", "ci") else team.browser(name) for name in CALLERS}
    for name, client in clients.items():
        client.headers["Authorization"] = f"Bearer {team.tokens.get(name)}"
    csrf = {
        name: re.findall(r'name="csrf" value="(\w+)"', clients[name].get("/account").text)[:1]
        for name in CALLERS
    }

    def status(name, route, **sent):
        method, path = route.split()
        if "{token_id}" in path:
            is_own = path.startswith("/account") and name not in ("nobody", "ci")
            holder = {"account": name} if is_own else {"project": "compiler"}
            with Database(team.database_url).opened() as database, database.write() as connection:
                existing["token_id"] = accounts.issue_token(connection, "test", "spare", **holder)[0]
        if "{secret}" in path:
            existing["secret"] = team.sign_in_link("viewer").rpartition("/")[2]
        client, cookies = clients[name], httpx2.Cookies(clients[name].cookies)
        answer = client.request(method, path.format(**existing), follow_redirects=False, **sent)
        client.cookies = cookies  # Signing in must not change who the caller is.
        return answer.status_code

    for route, least in LEAST.items():
        is_api = " /api/" in route
        allowed = set(CALLERS[CALLERS.index(least) :]) - (set() if is_api or least == "nobody" else {"ci"})
        for name in CALLERS:
            if route.startswith("POST") and not is_api and route != BY_LINK:
                forged = status(name, route, data={"csrf": "forged"})
                assert forged == (401 if name in ("nobody", "ci") else 403), (route, name)
            got = status(name, route, **({"json": {}} if is_api else {"data": {"csrf": csrf[name]}}))
            if route in NEEDS_A_PROVIDER:
                assert got == 404, (route, name)
            elif name in allowed:
                assert got < 400 or got == 422, (route, name)
            else:
                assert got == refusal_for(name, is_api), (route, name)


def test_secrets_are_stored_hashed_and_can_be_revoked(team):
    made = team.api("admin", "POST", "/tokens", {"label": "new"}).json()
    team.tokens["new"] = made["secret"]
    assert team.api("new", "GET", "/runs").status_code == 200
    with Database(team.database_url).opened() as database, database.read() as connection:
        stored = repr(connection.execute(select(CredentialRow)).all())
    assert not any(secret in stored for secret in team.tokens.values())
    assert team.api("admin", "DELETE", f"/tokens/{made['id']}").status_code == 204
    assert team.api("new", "GET", "/runs").status_code == 401


def test_the_host_header_is_checked_and_headers_are_strict(team):
    def get(path, **headers):
        return httpx2.get(team.url + path, headers=headers, trust_env=False, timeout=60)

    assert get("/openapi.json", Host="rebound.example.com").status_code == 400
    assert get("/health", Host="balancer.example.com").json() == {"status": "ok"}
    assert "default-src 'none'" in get("/").headers["content-security-policy"]
    assert team.browser("admin").get("/api/v1/projects").status_code == 401


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (("--host", "0.0.0.0"), "--team"),
        (("--team", "--host", "0.0.0.0"), "--url"),
        (("--team", "--url", "http://golden.example.com"), "https"),
        (("--database", "mysql://user:hunter2@127.0.0.1/golden"), "postgresql://"),
    ],
)
def test_an_unsafe_start_is_refused(project, options, advice):
    done = project.run("golden", "serve", "--port", "0", *options, code=2, timeout=60)
    assert advice in done.err
    assert "hunter2" not in done.text


def test_an_operator_sets_a_server_up_with_no_database_to_prepare(branch, serving):
    def admin(*arguments):
        return branch.run("golden", "admin", *arguments, code=0).out.strip()

    admin("project", "compiler")
    admin("account", "reviewer", "--email", "reviewer@example.com")
    admin("role", "compiler", "reviewer", "reviewer")
    token = {"GOLDEN_TOKEN": admin("token", "--project", "compiler")}
    with serving(branch, "--team") as server:
        run = branch.check("--server", server.url, "--base", "main", "--json", "-", code=1, env=token).json[
            "review"
        ]
        with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
            browser.post(admin("link", "reviewer", "--url", server.url))
            assert "nsw" in browser.get(run["url"]).text
        admin("revoke", re.search(r"(\d+) +token", admin("tokens"))[1])
        assert "revoked" in branch.check("--server", server.url, "--base", "main", code=2, env=token).err
