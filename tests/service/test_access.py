"""Every route, and who may call it."""

import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from harness.pins.db.connection import Database
from harness.service import app
from harness.service.models import CredentialRow
from harness.service.settings import Settings

CALLERS = ["nobody", "outsider", "viewer", "ci", "submitter", "reviewer", "admin"]
PAGE = "/p/{project}"
READING = [
    *("", "/cases", "/history", "/texts/{digest}", "/coverage", "/drift", "/audit"),
    *("/runs/{run_id}", "/runs/{run_id}/causes/{cause_id}", "/runs/{run_id}/case"),
]
REFUSALS = ("has no project", "needs the role", "did not come from")
API = "/api/v1/projects/{project}"
# The least of CALLERS who may call each route. A route that is not listed fails the test.
LEAST = {
    "GET /health": "nobody",
    "GET /openapi.json": "nobody",
    "GET /api/v1/projects": "outsider",
    f"GET {API}/runs": "viewer",
    f"GET {API}/runs/{{run_id}}": "viewer",
    f"GET {API}/audit": "viewer",
    f"POST {API}/approvals": "viewer",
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
    **dict.fromkeys(["GET /", "GET /account", "POST /account/tokens"], "outsider"),
    "POST /account/tokens/{token_id}/revoke": "outsider",
    **dict.fromkeys([f"GET {PAGE}{rest}" for rest in READING], "viewer"),
    f"POST {PAGE}/runs/{{run_id}}/decisions": "reviewer",
    f"GET {PAGE}/access": "admin",
    **dict.fromkeys(
        [f"POST {PAGE}/{rest}" for rest in ("members", "tokens", "tokens/{token_id}/revoke")], "admin"
    ),
    "POST /sign-out": "outsider",  # Last, since it ends the sessions.
}


def test_who_may_call_each_route(team):
    routes = iter_route_contexts(app.create(Settings(database=team.database_url, url=team.url)).routes)
    assert {
        f"{method} {each.path}" for each in routes for method in each.methods or () if method != "HEAD"
    } == set(LEAST)

    clients = {name: team.browser(name) for name in CALLERS if name not in ("nobody", "ci")}
    clients |= {name: httpx.Client(base_url=team.url, trust_env=False) for name in ("nobody", "ci")}
    for name, client in clients.items():
        client.headers["Authorization"] = f"Bearer {team.tokens.get(name)}"
    csrf = {
        name: re.findall(r'name="csrf" value="(\w+)"', clients[name].get("/account").text)[:1]
        for name in CALLERS
    }

    def is_refused(name, method, path, **sent):
        answer = clients[name].request(method, path, follow_redirects=False, **sent)
        assert answer.status_code < 500
        return answer.status_code == 401 or any(words in answer.text for words in REFUSALS)

    for route, least in LEAST.items():
        method, path = re.sub(r"{\w+}", "999", route.replace("{project}", "compiler")).split()
        is_api = path.startswith("/api/")
        allowed = set(CALLERS[CALLERS.index(least) :]) - (set() if is_api or least == "nobody" else {"ci"})
        if method == "POST" and not is_api:
            assert all(is_refused(name, method, path, data={"csrf": "forged"}) for name in CALLERS), route
        sent = {name: {"json": {}} if is_api else {"data": {"csrf": csrf[name]}} for name in CALLERS}
        assert {name for name in CALLERS if not is_refused(name, method, path, **sent[name])} == allowed, (
            route
        )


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
        return httpx.get(team.url + path, headers=headers, trust_env=False, timeout=60)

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
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
            browser.get(admin("link", "reviewer", "--url", server.url))
            assert "nsw" in browser.get(run["url"]).text
        admin("revoke", re.search(r"(\d+) +token", admin("tokens"))[1])
        assert "revoked" in branch.check("--server", server.url, "--base", "main", code=2, env=token).err
