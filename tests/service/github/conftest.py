"""A real server that talks to the stand-in for GitHub."""

import itertools
import json
import time
from contextlib import ExitStack

import pytest
from sqlalchemy import select, update

from harness.pins.db.columns import now
from harness.pins.db.connection import Database
from harness.service.models import OutboxRow

from .stand_in import REPOSITORY, TOKEN, StandIn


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
            "GITHUB_API_URL": self.github.url,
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
            "id": 2**40,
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
