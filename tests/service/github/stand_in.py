"""A stand-in for GitHub on loopback, with its limits."""

import base64
import itertools
import json
import re
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "github_pat_stand_in"
REPOSITORY = {"full_name": "acme/compiler", "default_branch": "main"}
MISSING = 404, {"message": "Not Found"}


def published(comment):
    """Its `number` is only for the tests."""
    return {name: value for name, value in comment.items() if name != "number"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        status, answer, *own = self.server.answer(self.command, self.path, self.headers, body)
        self.server.exchanges.append((self.command, self.path, body, status, answer))
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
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
        self.exchanges, self.artifacts = [], {}  # An artifact's number gives its name and its zip file.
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
        if path.startswith("/storage/"):
            return 200, self.artifacts[int(path.removeprefix("/storage/"))][1]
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
        if status == 302:
            return status, b"", {"location": answer}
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
                return 200, published(comment)
            case "GET", "issues", number, "comments":
                return 200, [
                    published(each) for each in self.comments.values() if each["number"] == int(number)
                ]
            case "POST", "issues", number, "comments":
                return 201, published(self.add_comment(number, body["body"]))
            case "GET", "actions", "runs", _, "artifacts":
                found = [{"id": n} for n, (name, _) in self.artifacts.items() if name == query["name"]]
                return 200, {"artifacts": found}
            case "GET", "actions", "artifacts", number, "zip":
                return 302, f"{self.url}/storage/{number}"
            case "GET", "pulls":
                return 200, [each for each in self.pulls.values() if each["head"]["label"] == query["head"]]
            case "GET", "compare", both:
                base, head = both.split("...")
                commits = [self.commit(sha) for sha in self.words("rev-list", "--reverse", f"{base}..{head}")]
                return 200, {
                    "merge_base_commit": {"sha": self.words("merge-base", base, head)[0]},
                    "commits": [
                        {"sha": c.pop("sha"), "parents": c.pop("parents"), "commit": c, "author": None}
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
