"""A real team server, on SQLite and on PostgreSQL, and people and CI who use it."""

import copy
import os
import re
import signal
import sqlite3
import ssl
import tempfile
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx2
import pytest
from sqlalchemy import NullPool, create_engine, make_url, text

from harness.pins.db.connection import Database
from harness.service import accounts
from harness.service.access import Role

from ..conftest import Project

NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading them costs each client 20 ms.
PEOPLE = {
    "author": Role.REVIEWER,
    "reviewer": Role.REVIEWER,
    "second": Role.REVIEWER,
    "admin": Role.ADMIN,
    "submitter": Role.SUBMITTER,
    "viewer": Role.VIEWER,
    "outsider": None,
}


@cache
def postgres_engine():
    if not (url := os.environ.get("GOLDEN_TEST_POSTGRES")):
        pytest.skip("set GOLDEN_TEST_POSTGRES to the URL of a PostgreSQL user who may create databases")
    url = make_url(url).set(drivername="postgresql+psycopg")
    return create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool)


def on_postgres(*statements):
    with postgres_engine().connect() as connection:
        for statement in statements:
            connection.execute(text(statement))


@contextmanager
def databases(folder):
    """Gives a function that makes an empty database of either kind, and gives its URL."""
    with ExitStack() as made:

        def make(kind):
            name = f"golden_{uuid.uuid4().hex}"
            if kind == "sqlite":
                return f"sqlite:///{folder / name}.db"
            on_postgres(f"CREATE DATABASE {name}")
            made.callback(on_postgres, f"DROP DATABASE {name} WITH (FORCE)")
            url = postgres_engine().url.set(drivername="postgresql", database=name)
            return url.render_as_string(hide_password=False)

        yield make


@pytest.fixture
def new_database(tmp_path):
    with databases(tmp_path) as make:
        yield make


@pytest.fixture(params=["sqlite", "postgresql"])
def database_kind(request):
    return request.param


@pytest.fixture
def database_url(database_kind, new_database):
    return new_database(database_kind)


class Serving:
    """A `golden serve` process. `link` is the first URL that it printed."""

    def __init__(self, project, *options, env=None):
        self.project, self.options, self.env, self.port = project, options, env, 0
        self.log = project.root.parent / f"serve-{uuid.uuid4().hex}.log"

    def start(self):
        argv = ("golden", "serve", "--port", str(self.port), *self.options)
        with self.log.open("a") as log:
            self.process = self.project.fork(*argv, env=self.env, stderr=log)
        line = self.process.stdout.readline()
        found = re.search(r"(http://127\.0\.0\.1:(\d+))\S*", line)
        assert found, line + self.log.read_text()
        self.link, self.url, self.port = found[0], found[1], int(found[2])
        return self

    def client(self, **options):
        return httpx2.Client(base_url=self.url, verify=NO_AUTHORITIES, trust_env=False, timeout=60, **options)

    def kill(self, number=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        self.process.wait(30)
        self.process.stdout.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


def set_up(database_url, repository):
    """Adds the projects and the people, and gives each one's token."""
    with Database(database_url).opened() as database, database.write() as connection:
        accounts.set_project(connection, "test", "compiler", repository)
        accounts.set_project(connection, "test", "other")
        tokens = {"ci": accounts.issue_token(connection, "test", "ci", project="compiler")[1]}
        for name, role in PEOPLE.items():
            accounts.add_account(connection, "test", name, [f"email:{name}@example.com", f"login:{name}"])
            accounts.set_role(connection, "test", "compiler" if role else "other", name, role or Role.ADMIN)
            tokens[name] = accounts.issue_token(connection, "test", "laptop", account=name)[1]
    return tokens


@cache
def set_up_in_sqlite(repository):
    """The file's bytes and the tokens. Copying is quicker than migrating."""
    with tempfile.TemporaryDirectory() as folder:
        tokens = set_up(f"sqlite:///{folder}/team.db", repository)
        return Path(folder, "team.db").read_bytes(), tokens


class Team(Serving):
    """Has the projects `compiler` and `other`, and an account `NAME@example.com` for each of PEOPLE."""

    check_options = ()

    def __init__(self, project, database_url, *options, env=None, repository=None):
        super().__init__(project, "--database", database_url, *options, env=env)
        self.database_url, url = database_url, make_url(database_url)
        if url.get_backend_name() == "sqlite" and not (file := Path(url.database)).exists():
            data, tokens = set_up_in_sqlite(repository)
            file.write_bytes(data)
            self.tokens = dict(tokens)
        else:
            self.tokens = set_up(database_url, repository)

    def sign_in_link(self, name):
        with Database(self.database_url).opened() as database, database.write() as connection:
            return f"{self.url}/sign-in/link/{accounts.issue_link(connection, 'test', name)}"

    def browser(self, name):
        """An HTTP client with that person's session cookie."""
        client = self.client(follow_redirects=True)
        client.post(self.sign_in_link(name), follow_redirects=False)
        return client

    def api(self, who, method, path, body=None):
        """`path` follows /api/v1/projects/compiler."""
        headers = {"Authorization": f"Bearer {self.tokens[who]}"}
        with self.client(headers=headers) as client:
            return client.request(method, f"/api/v1/projects/compiler{path}", json=body)

    def check(self, project, *arguments, code=None, who="ci", base="main", env=None):
        """The gate's JSON report. Its `review` has the run's `id` and `url`."""
        options = ("--server", self.url, *(["--base", base] if base else []), "--json", "-")
        variables = {"GOLDEN_TOKEN": self.tokens[who]} | (env or {})
        return project.check(*options, *self.check_options, *arguments, code=code, env=variables).json

    def decide(self, report, action="approve", who="reviewer", status=200, **chosen):
        """On every cause of the report's run, unless `causes` or `cases` are given."""
        path = f"/runs/{report['review']['id']}"
        if not {"causes", "cases"} & set(chosen):
            chosen["causes"] = [cause["id"] for cause in self.api("viewer", "GET", path).json()["causes"]]
        answer = self.api(
            who, "POST", f"{path}/decisions", {"action": action, "comment": "Looked at", **chosen}
        )
        assert answer.status_code == status, answer.text
        return answer.json()


@pytest.fixture
def serving():
    """The class, for `with serving(project, *options) as server`."""
    return Serving


@pytest.fixture
def new_team():
    """The class, for `with new_team(project, database_url, *options) as team`."""
    return Team


class SharedTeam:
    """One server for many tests, since a new one spends most of its time on its first requests."""

    def __init__(self, project, new_database, kind):
        self._team = Team(project, new_database(kind))
        self._live, self._start = (make_url(url) for url in (self._team.database_url, new_database(kind)))
        self._copy(self._live, self._start)
        self._team.start()

    @staticmethod
    def _copy(source, target):
        if source.get_backend_name() == "sqlite":
            with (
                closing(sqlite3.connect(source.database)) as old,
                closing(sqlite3.connect(target.database)) as new,
            ):
                old.backup(new)
        else:
            on_postgres(
                f"DROP DATABASE {target.database} WITH (FORCE)",
                f"CREATE DATABASE {target.database} TEMPLATE {source.database}",
            )

    @contextmanager
    def lent(self):
        """The team, with its database as it was at the start. A test may kill the server."""
        self._copy(self._start, self._live)
        self._team.log.write_text("")
        if self._team.process.poll() is not None:
            self._team.port = 0
            self._team.start()
        team = copy.copy(self._team)
        team.tokens = dict(team.tokens)
        yield team
        self._team.process = team.process
        assert "Traceback" not in team.log.read_text(), team.log.read_text()

    def close(self):
        self._team.kill()


@pytest.fixture(scope="session")
def shared_team(tmp_path_factory):
    """Gives the SharedTeam on a kind of database."""
    folder = tmp_path_factory.mktemp("teams")
    with databases(folder) as make, ExitStack() as started:
        yield cache(
            lambda kind: started.enter_context(closing(SharedTeam(Project(folder / kind), make, kind)))
        )


@pytest.fixture
def team(shared_team, database_kind):
    with shared_team(database_kind).lent() as lent:
        yield lent


@pytest.fixture
def without_evidence(monkeypatch):
    """For tests in which evidence plays no part, since gathering it is much of what a new check costs."""
    quick, bless = ("--evidence", "none"), Project.bless
    monkeypatch.setattr(Team, "check_options", quick)
    monkeypatch.setattr(Project, "bless", lambda self, *more, **named: bless(self, *quick, *more, **named))


@pytest.fixture
def branch(blessed):
    """`blessed`, on a branch whose compiler has dropped an `nsw` from all 8 cases. Nothing is re-blessed."""
    blessed.git("checkout", "-q", "-b", "topic")
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.commit("Drop the nsw")
    return blessed


@pytest.fixture
def installed(empty):
    """Gives the path of a file that .ci/outside-parts installs, or skips the test."""

    def installed(name):
        if not (path := Path(empty.env["GOLDEN_TOOLCHAINS"], name)).exists():
            pytest.skip(f"there is no {path}. Run .ci/outside-parts")
        return path

    return installed
