"""The deployment: two workers on PostgreSQL behind Caddy. And the gate, when a proxy fails it."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import httpx2
import pytest

from harness.errors import GoldenError
from harness.gate.review import bundle, client

CADDYFILE = Path(__file__).parents[2] / "ci/server/Caddyfile"
ONLY_ON_LOOPBACK = "{\n admin off\n auto_https off\n persist_config off\n default_bind 127.0.0.1\n}\n"
QUICK = "--evidence", "none"


@contextmanager
def caddy(program, folder, upstream, until):
    """Runs the shipped Caddyfile, and gives the proxy's URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    shipped = CADDYFILE.read_text().replace("server:8377", f"127.0.0.1:{upstream}")
    (folder / "Caddyfile").write_text(ONLY_ON_LOOPBACK + shipped)
    env = {"GOLDEN_HOST": url, "HOME": str(folder)}

    def is_up():
        assert process.poll() is None
        with suppress(httpx2.ConnectError):
            return httpx2.get(f"{url}/health", trust_env=False, verify=False, timeout=60).is_success

    with subprocess.Popen([program, "run", "--config", "Caddyfile"], cwd=folder, env=env) as process:
        try:
            until(is_up)
            yield url
        finally:
            process.kill()


def test_two_workers_on_postgresql_behind_caddy(installed, new_team, new_database, branch, tmp_path, until):
    program = installed("caddy/bin/caddy")
    with (
        new_team(branch, new_database("postgresql"), "--workers", "2") as team,
        caddy(program, tmp_path, team.port, until) as team.url,
        closing(HTTPConnection("127.0.0.1", team.port)) as idle,
    ):
        idle.request("GET", "/health")
        idle.getresponse().read()
        since = time.monotonic()

        branch.bless(*QUICK)
        branch.commit()
        report = team.check(branch, *QUICK, code=3)
        cases = report["review"]["causes"][0]["cases"]
        with ThreadPoolExecutor(len(cases)) as pool:
            list(pool.map(lambda case: team.decide(report, cases=[case]), cases))
        team.check(branch, *QUICK, code=0)
        with closing(team.browser("viewer")) as browser:
            page = browser.get(f"/p/compiler/runs/{report['review']['id']}")
        assert "nsw" in page.text and "strict-transport-security" in page.headers

        time.sleep(max(0, since + 5.5 - time.monotonic()))  # By default uvicorn hangs up after 5 seconds.
        idle.request("GET", "/health")
        assert json.load(idle.getresponse()) == {"status": "ok"}


@pytest.mark.parametrize("database_kind", ["sqlite"], indirect=True)
def test_the_gate_repeats_a_request_whose_answer_was_lost(team, branch, tmp_path, monkeypatch):
    branch.check("--save-run", tmp_path / "run", "--base", "main", *QUICK, code=1)
    monkeypatch.setenv("GOLDEN_TOKEN", team.tokens["ci"])
    monkeypatch.setattr(client, "_RETRY_SECONDS", (0, 0))
    deliver, statuses = httpx2.HTTPTransport.handle_request, []

    def lose_answers(transport, request):
        """The server gets every request."""
        answer = deliver(transport, request)
        if not (request.url.path.endswith("/runs") and request.method == "POST" and statuses):
            return answer
        answer.close()
        if status := statuses.pop(0):
            return httpx2.Response(status)
        raise httpx2.ReadError("reset")

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lose_answers)
    with bundle.opened(tmp_path / "run") as saved:
        statuses += [502, None]
        run = client.Client(team.url).upload(saved)
        for lost, left in (([502, 503, 504, 502], [502]), ([413, 502], [502])):
            statuses[:] = lost
            with pytest.raises(GoldenError, match=f"answered {lost[-2]}"):
                client.Client(team.url).upload(saved)
            assert statuses == left
    assert [each["id"] for each in team.api("viewer", "GET", "/runs").json()] == [run.id]
