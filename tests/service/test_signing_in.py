"""Links, and a local provider that speaks OpenID Connect and GitHub's OAuth."""

import base64
import hashlib
import json
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest


class Provider(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        state, address = self.server, urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        if address.path == "/.well-known/openid-configuration":
            names = {"authorization": "authorize", "token": "access_token", "userinfo": "userinfo"}
            endpoints = {f"{name}_endpoint": f"{state.url}/{path}" for name, path in names.items()}
            self.answer(endpoints | {"issuer": state.url})
        elif address.path.endswith("/authorize"):
            state.challenge = query["code_challenge"]
            self.answer(
                {},
                302,
                Location=f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}",
            )
        elif self.headers["Authorization"] != "Bearer granted":
            self.answer({}, 401)
        elif address.path == "/api/v3/user/emails":
            self.answer([{"email": state.email, "verified": state.verified}])
        else:
            self.answer({"sub": "1", "email": state.email, "email_verified": state.verified})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()
        is_client = (
            form.get("client_secret") == "secret" or self.headers["Authorization"] == "Basic aWQ6c2VjcmV0"
        )
        if is_client and form["code"] == "c" and proof.rstrip("=") == self.server.challenge:
            claims = base64.urlsafe_b64encode(json.dumps(self.server.claims).encode()).decode().rstrip("=")
            self.answer({"access_token": "granted", "token_type": "bearer", "id_token": f"e30.{claims}."})
        else:
            self.answer({"error": "invalid_grant"}, 400)


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url, server.claims = f"http://127.0.0.1:{server.server_port}", {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def visit(url):
    with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
        return browser.get(url)


@pytest.mark.parametrize("variable", ["GOLDEN_OIDC_ISSUER", "GOLDEN_GITHUB_URL"])
def test_a_provider_signs_in_only_a_listed_and_verified_address(
    new_team, new_database, empty, provider, variable
):
    env = {variable: provider.url, "GOLDEN_CLIENT_ID": "id", "GOLDEN_CLIENT_SECRET": "secret"}
    with new_team(empty, new_database("sqlite"), env=env) as team:
        start = f"{team.url}/sign-in/provider?next=/p/compiler"
        for provider.email, provider.verified in (
            ("reviewer@example.com", False),
            ("nobody@example.com", True),
        ):
            assert visit(start).status_code == 403
        provider.email = "Reviewer@example.com"
        page = visit(start)
        assert (page.status_code, page.url.path) == (200, "/p/compiler")
        assert visit(f"{team.url}/sign-in/callback?code=c&state=forged").status_code == 403

        # As Entra ID does, it now vouches for the address in the ID token alone.
        provider.verified = None
        claims = {"iss": provider.url, "aud": "id", "email": provider.email, "xms_edov": True}
        for other in ({"xms_edov": False}, {"xms_edov": "0"}, {"iss": "another tenant"}, {"aud": "another"}):
            provider.claims = claims | other
            assert visit(start).status_code == 403
        provider.claims = claims
        assert visit(start).status_code == (200 if variable == "GOLDEN_OIDC_ISSUER" else 403)


def test_signing_in_through_a_provider_that_others_wrote(installed, new_team, new_database, empty):
    argv = (
        "node",
        Path(__file__).with_name("openid_provider.mjs"),
        installed("openid/node_modules/oidc-provider"),
    )
    with empty.start(*argv, stdin=subprocess.PIPE, stderr=None) as provider, ExitStack() as stack:
        stack.callback(provider.kill)
        issuer = provider.stdout.readline().strip()
        env = {"GOLDEN_OIDC_ISSUER": issuer, "GOLDEN_CLIENT_ID": "id", "GOLDEN_CLIENT_SECRET": "secret"}
        team = stack.enter_context(new_team(empty, new_database("sqlite"), env=env))
        print(f"{team.url}/sign-in/callback", file=provider.stdin, flush=True)
        assert "ready\n" in provider.stdout
        for claims, status in [
            ({"email_verified": True}, 200),
            ({"email_verified": False}, 403),
            ({"xms_edov": True}, 200),
            ({"xms_edov": False}, 403),
            ({"preferred_username": "reviewer@example.com"}, 403),
        ]:
            login = json.dumps({"email": "reviewer@example.com"} | claims)
            with team.client(follow_redirects=True) as browser:
                page = browser.get("/sign-in/provider?next=/account")
                for form in ({"prompt": "login", "login": login}, {"prompt": "consent"}):
                    page = browser.post(page.raise_for_status().url, data=form)
            assert page.status_code == status, page.text
            assert ("reviewer@example.com" if status == 200 else "no verified address") in page.text


def test_a_link_works_once_and_leads_to_no_other_site(team):
    link = team.sign_in_link("viewer")
    for _ in range(2):  # A chat's preview, and then the person.
        offered = visit(f"{link}?next=/p/compiler")
        assert "Sign in as viewer" in offered.text and "set-cookie" not in offered.headers
    assert f'method="post" action="{link.removeprefix(team.url)}?next=/p/compiler"' in offered.text
    with team.client() as client:
        first = client.post(f"{link}?next=//127.0.0.1:1/elsewhere")
        assert (first.status_code, first.headers["location"]) == (303, "/")
        assert "HttpOnly" in first.headers["set-cookie"]
        for spent in (link, f"{team.url}/sign-in/link/{team.tokens['viewer']}"):
            assert client.get(spent).status_code == client.post(spent).status_code == 403
