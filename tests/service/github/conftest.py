"""A stand-in for GitHub on loopback, with its limits, and a real server that talks to it."""

import base64
import itertools
import json
import re
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from sqlalchemy import select, update

from harness.pins.db.columns import now
from harness.pins.db.connection import Database
from harness.service.models import OutboxRow

TOKEN = "github_pat_stand_in"
REPOSITORY = {"full_name": "acme/compiler", "default_branch": "main"}
MISSING = 404, {"message": "Not Found"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        status, answer, *own = self.server.answer(self.command, self.path, self.headers, body)
        data = json.dumps(answer).encode()
        # As on GitHub, even a refusal for permissions says when the limit resets.
        usual = {"x-ratelimit-remaining": 4999, "x-ratelimit-reset": int(time.time()) + 3600}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (usual | dict(*own) | {"content-length": len(data)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Serves a git repository. `before(method, path)` may answer instead; `after` precedes the reply."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.statuses, self.comments, self.pulls, self.requests = defaultdict(list), {}, {}, []
        self.may_write, self.ids = True, itertools.count(2**32)
        self.before = self.after = lambda method, path: None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def states(self, commit):
        return [status["state"] for status in self.statuses[commit]]

    def add_comment(self, number, body, login="golden-bot"):
        comment = {"id": next(self.ids), "body": body, "user": {"login": login}, "number": int(number)}
        self.comments[comment["id"]] = comment
        return comment

    def answer(self, method, url, headers, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        self.requests.append((method, path))
        if headers["authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        if instead := self.before(method, path):
            return instead
        if method != "GET" and not self.may_write:
            return 403, {"message": "Resource not accessible by personal access token"}
        inside = re.sub("^/repos/acme/compiler|^/repositories/1", "", path).strip("/").split("/")
        try:
            status, answer = self.route(method, inside, query, body)
        except subprocess.CalledProcessError:
            return MISSING
        self.after(method, path)
        if not isinstance(answer, list):
            return status, answer
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = {"link": f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return status, answer[(page - 1) * size : page * size], link if len(answer) > page * size else {}

    def route(self, method, path, query, body):
        if body and (len(body.get("description", "")) > 140 or len(body.get("body", "")) > 65_536):
            return 422, {"message": "Validation Failed", "errors": ["is too long"]}
        match method, *path:
            case "GET", "user":
                return 200, {"login": "golden-bot"}
            case "POST", "statuses", commit:
                assert body["state"] in ("error", "failure", "pending", "success")
                self.git("cat-file", "commit", commit)
                if sum(each["context"] == body["context"] for each in self.statuses[commit]) >= 1000:
                    return 422, {"message": "Validation Failed", "errors": ["maximum number of statuses"]}
                self.statuses[commit].append(body)
                return 201, body
            case "GET", "commits", commit, "statuses":
                return 200, self.statuses[commit][::-1]
            case _, "issues", "comments", number if comment := self.comments.get(int(number)):
                comment.update(body or {})  # Whoever may write can edit anyone's comment.
                return 200, comment
            case "GET", "issues", number, "comments":
                return 200, [each for each in self.comments.values() if each["number"] == int(number)]
            case "POST", "issues", number, "comments":
                return 201, self.add_comment(number, body["body"])
            case "GET", "pulls":
                return 200, [each for each in self.pulls.values() if each["head"]["label"] == query["head"]]
            case "GET", "compare", both:
                base, head = both.split("...")
                commits = [self.commit(sha) for sha in self.words("rev-list", "--reverse", f"{base}..{head}")]
                return 200, {
                    "merge_base_commit": {"sha": self.words("merge-base", base, head)[0]},
                    "commits": [
                        {"commit": c, "author": None, "sha": c["sha"], "parents": c["parents"]}
                        for c in commits
                    ],
                }
            case "GET", "git", "ref", "heads", name:
                return 200, {"object": {"sha": self.words("rev-parse", f"refs/heads/{name}")[0]}}
            case "GET", "git", "commits", sha:
                return 200, self.commit(sha)
            case "GET", "git", "trees", sha:
                rows = [
                    row.split(None, 4) for row in self.git("ls-tree", "-lz", sha).decode().split("\0")[:-1]
                ]
                tree = [
                    {"mode": mode, "sha": sha, "path": name} | ({"size": int(size)} if kind == "blob" else {})
                    for mode, kind, sha, size, name in rows
                ]
                return 200, {"tree": tree, "truncated": False}
            case "GET", "git", "blobs", sha:
                return 200, {"content": base64.encodebytes(self.git("cat-file", "blob", sha)).decode()}
        return MISSING

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, check=True).stdout

    def words(self, *arguments):
        return self.git(*arguments).decode().split()

    def commit(self, sha):
        shown = self.git("show", "-s", "--format=%T%n%P%n%ae%n%B", sha).decode()
        tree, parents, email, message = shown.split("\n", 3)
        parents = [{"sha": each} for each in parents.split()]
        return {
            "sha": sha,
            "tree": {"sha": tree},
            "parents": parents,
            "author": {"email": email},
            "message": message,
        }


class Forge:
    """The stand-in, the project that it serves, a team server, and the jobs that GitHub would start."""

    def __init__(self, project, github, stack, new_team, new_database):
        self.project, self.github, self._stack = project, github, stack
        self._new_team, self._new_database = new_team, new_database
        self.temp, self._jobs = project.root.parent / "runner", itertools.count(1)
        self.temp.mkdir()

    def serve(self, kind="sqlite", *options, token=TOKEN):
        env = {"GOLDEN_GITHUB_TOKEN": token, "GOLDEN_GITHUB_API": self.github.url}
        url = self._new_database(kind)
        team = self._new_team(self.project, url, *options, env=env, repository="acme/compiler")
        self.team, self.database = self._stack.enter_context(team), Database(url)
        self._stack.callback(self.database.close)
        return self.team

    def another_host(self):
        return self._stack.enter_context(StandIn(self.project.root))

    def repin(self, branch="topic"):
        """A branch that drops an `nsw` and blesses that."""
        self.project.git("checkout", "-q", "-b", branch, "main")
        self.project.edit("compiler.py", "add nsw", "add")
        self.project.bless("--evidence", "none")
        return self.project.commit("Drop the nsw")

    def job(self, name, event, ref="refs/heads/main"):
        """The environment of a job on the commit that is checked out."""
        path = self.temp / f"event-{(number := next(self._jobs))}.json"
        path.write_text(json.dumps(event | {"repository": REPOSITORY}))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(path),
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": "acme/compiler",
            "GITHUB_RUN_ID": str(number),
            "GITHUB_SHA": self.project.git("rev-parse", "HEAD"),
            "RUNNER_TEMP": str(self.temp),
        }

    def pull_request(self, branch="topic", number=7, owner="acme", into="main", login="author"):
        """Opens or updates it, checks out its temporary merge commit, and gives its job's environment."""
        head, base = (self.project.git("rev-parse", name) for name in (branch, into))
        repo = REPOSITORY | {"full_name": f"{owner}/compiler"}
        self.github.pulls[number] = {
            "number": number,
            "user": {"login": login},
            "head": {"sha": head, "ref": branch, "label": f"{owner}:{branch}", "repo": repo},
            "base": {"sha": base, "ref": into, "repo": REPOSITORY},
        }
        self.project.git("checkout", "-q", "--detach", into)
        self.project.git("merge", "-q", "--no-ff", "--no-edit", branch)
        return self.job(
            "pull_request", {"pull_request": self.github.pulls[number]}, f"refs/pull/{number}/merge"
        )

    def workflow_run(self, number=7, event="pull_request"):
        head = self.github.pulls[number]["head"]
        run = {
            "event": event,
            "head_sha": head["sha"],
            "head_branch": head["ref"],
            "head_repository": head["repo"],
            "html_url": "https://github.example.com/acme/compiler/actions/runs/1",
            "pull_requests": [],
        }
        return self.job("workflow_run", {"workflow_run": run})

    def check(self, job, code, base=None):
        return self.team.check(self.project, "--evidence", "none", code=code, base=base, env=job)

    def outbox(self):
        with self.database.read() as connection:
            return connection.execute(select(OutboxRow)).all()

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, (self.outbox(), self.team.log.read_text())
            time.sleep(0.05)

    def settle(self):
        self.until(lambda: all(row.sent == row.wanted for row in self.outbox()))

    def let_time_pass(self):
        """Ends every lease and wait."""
        with self.database.write("compiler") as connection:
            connection.execute(update(OutboxRow).where(OutboxRow.wanted > OutboxRow.sent).values(due=now()))


@pytest.fixture
def forge(blessed, new_team, new_database):
    with ExitStack() as stack:
        yield Forge(blessed, stack.enter_context(StandIn(blessed.root)), stack, new_team, new_database)
