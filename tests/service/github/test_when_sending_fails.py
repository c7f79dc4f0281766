import threading
import time
from contextlib import closing

import pytest

from harness.service import accounts, outbox
from harness.service.github.answers import CommitStatus
from harness.service.github.rest import GitHub, GitHubError, RateLimited
from harness.service.settings import GitHubAccess


def test_a_kill_between_posting_and_recording_neither_loses_nor_repeats(forge):
    team, github, head = forge.serve(), forge.github, forge.repin()
    for _ in range(120):
        github.add_comment(7, "On an earlier page", "someone")
    posted, killed = threading.Semaphore(0), threading.Semaphore(0)

    def hang(method, path):
        if method == "POST":
            posted.release()
            killed.acquire(timeout=60)

    def kill_after_a_post():
        assert posted.acquire(timeout=60)
        team.kill()
        killed.release()

    github.after = hang
    report = forge.check(forge.pull_request(), 3)
    kill_after_a_post()
    team.start()
    kill_after_a_post()
    github.after = lambda *_: None
    forge.let_time_pass()
    team.start()
    forge.settle()
    assert github.states(head) == ["pending"] and len(github.comments) == 121

    # A success that arrived unrecorded must be undone, though the last recorded status is the wanted one.
    github.after = lambda method, path: "statuses" in path and hang(method, path)
    team.decide(report)
    forge.until(lambda: "success" in github.states(head))
    team.decide(report, "revoke")
    kill_after_a_post()
    github.after = lambda *_: None
    forge.let_time_pass()
    team.start()
    forge.settle()
    assert github.states(head) == ["pending", "success", "pending"]


def test_limits_are_waited_out_and_lasting_errors_reach_the_operator(forge):
    team, github, head = forge.serve(), forge.github, forge.repin()

    def errors():
        return [e["comment"] for e in team.api("viewer", "GET", "/audit").json() if e["action"] == "not sent"]

    github.before = lambda *_: (403, {"message": "Slow down"}, {"retry-after": 600})
    report = forge.check(forge.pull_request(), 3)
    forge.until(lambda: any(row.error for row in forge.outbox()))
    assert outbox.claim(forge.database) is None and len(github.requests) == 1 and not errors()

    github.before, github.may_write = lambda *_: None, False
    forge.let_time_pass()
    forge.until(lambda: all(row.attempts >= 2 for row in forge.outbox()))
    assert len(errors()) == 2 and all("403" in each and "GOLDEN_GITHUB_TOKEN" in each for each in errors())
    assert team.log.read_text().count("was not sent") == 2

    github.may_write = True
    forge.settle()
    assert github.states(head) == ["pending"] and len(github.comments) == 1

    github.statuses[head] *= 1000
    team.decide(report)
    forge.settle()
    assert "maximum number of statuses" in errors()[0]
    assert team.env["GOLDEN_GITHUB_TOKEN"] not in team.log.read_text() + str(errors())


def test_githubs_answers_are_told_apart_and_the_token_stays_with_it(forge):
    github, other, token = forge.github, forge.another_host(), "github_pat_stand_in"
    head = forge.project.git("rev-parse", "HEAD")
    status = {"context": "golden", "state": "success", "description": "", "target_url": None}

    def post(*answer):
        github.before = lambda _, path: path.startswith("/repos/") and answer
        with closing(GitHub(GitHubAccess(api=github.url, token=token))) as client:
            client.send(CommitStatus, "POST", f"/repos/acme/compiler/statuses/{head}", status)

    spent = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 10**6}
    for code, message, headers, seconds in [
        (429, "", {"retry-after": 7}, 7),
        (403, "", spent, 3600),
        (429, "", {}, 60),
        (403, "You have exceeded a secondary rate limit", {}, 60),
    ]:
        with pytest.raises(RateLimited) as limit:
            post(code, {"message": message}, headers)
        assert limit.value.seconds == seconds
    with pytest.raises(GitHubError, match=r"403: No use for \[token\]"):
        post(403, {"message": f"No use for {token}"})
    with pytest.raises(GitHubError, match="not one of GitHub's"):
        post(200, "A proxy's page")
    with pytest.raises(GitHubError, match="another host"):
        post(307, {}, {"location": f"{other.url}/repositories/1/statuses/{head}"})
    assert not other.requests
    post(301, {}, {"location": f"{github.url}/repositories/1/statuses/{head}"})
    assert github.states(head) == ["success"]


def test_an_outage_is_reported_once_it_lasts_and_projects_keep_apart(forge):
    team, github = forge.serve(), forge.github
    with forge.database.write() as connection:
        accounts.set_project(connection, "test", "other", "acme/compiler")
    github.before = lambda *_: (502, "Bad gateway")
    head = forge.check(forge.job("push", {}), 0, base="HEAD")["review"]["head"]
    for attempts in range(1, 6):
        forge.until(lambda attempts=attempts: forge.outbox()[0].attempts >= attempts)
        [row] = forge.outbox()
        assert bool(row.error) == (row.attempts >= 5)
        if attempts == 5:
            github.before = lambda *_: None
        forge.let_time_pass()
    forge.settle()
    assert "502" in team.log.read_text()
    assert [each["context"] for each in github.statuses[head]] == ["golden/compiler"]


@pytest.mark.parametrize(("token", "api"), [("sec\nret", "https://localhost"), ("secret", "ftp://localhost")])
def test_settings_that_would_leak_the_token_stop_the_server(empty, token, api):
    env = {"GOLDEN_GITHUB_TOKEN": token, "GOLDEN_GITHUB_API": api}
    done = empty.run("golden", "serve", "--team", "--port", "0", env=env, code=2, timeout=60)
    assert "GOLDEN_GITHUB_" in done.err and token not in done.text
