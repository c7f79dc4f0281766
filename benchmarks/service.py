"""Times every route of a team server, and every `golden admin` command, on each input."""

import argparse
import runpy
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import service_visits as visits
from service_inputs import SHAPES, Suite
from service_timing import GOLDEN, serving
from service_visits import PROJECT
from sqlalchemy import create_engine, make_url, text

from harness.cli.commands.admin import admin
from harness.db.connection import Database
from harness.service import access, accounts

NOT_TIMED = {
    "POST /api/v1/projects/{project}/fork-runs": "it waits on GitHub, and then does as POST runs does"
}


@contextmanager
def new_database(postgres: str | None, folder: Path) -> Iterator[str]:
    name = f"golden_benchmark_{uuid.uuid4().hex}"
    if not postgres:
        yield f"sqlite:///{folder / name}.db"
        return
    url = make_url(postgres)
    with create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    ).connect() as db:
        db.execute(text(f"CREATE DATABASE {name}"))
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            db.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))


@contextmanager
def provider() -> Iterator[dict[str, str]]:
    """The tests' stand-in for OpenID Connect. Gives the variables that choose it."""
    handler = runpy.run_path(str(Path(__file__).parents[1] / "tests/review/test_signing_in.py"))["Provider"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        vars(server).update(url=url, email="reviewer@example.com", verified=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"GOLDEN_OIDC_ISSUER": url, "GOLDEN_CLIENT_ID": "id", "GOLDEN_CLIENT_SECRET": "secret"}
        server.shutdown()


def time_routes(suite: Suite, url: str, folder: Path) -> None:
    with Database(url).opened() as database, provider() as variables:
        with database.write() as connection:
            accounts.set_project(connection, "bench", PROJECT)
            for name in ("reviewer", "author"):
                accounts.add_account(connection, "bench", name, [f"email:{name}@example.com"])
            for project in (PROJECT, "other"):  # With only one, `/` is a redirect.
                accounts.set_project(connection, "bench", project)
                accounts.set_role(connection, "bench", project, "reviewer", access.Role.ADMIN)
            own, ci = (
                {"Authorization": f"Bearer {accounts.issue_token(connection, 'bench', 'bench', **holder)[1]}"}
                for holder in ({"account": "reviewer"}, {"project": PROJECT})
            )

        def new_link() -> str:
            with database.write() as connection:
                return accounts.issue_link(connection, "bench", "reviewer")

        with serving("--database", url, "--workers", "2", cwd=folder, env=variables) as (watch, _):
            watch.client.headers.update(own)
            watch.once("GET", f"/sign-in/link/{new_link()}")
            drift = visits.upload(watch, suite, ci)
            visits.browse(watch, suite, drift)
            visits.review(watch, drift, ci)
            visits.administer(watch, new_link)
            visits.exceed_limits(watch, drift)
            crowded = visits.crowd(watch, drift, ci)
    print(crowded)
    if forgotten := watch.untimed() - NOT_TIMED.keys():
        sys.exit(
            f"not timed: {', '.join(sorted(forgotten))}. Add each to service_visits.py, or to NOT_TIMED."
        )
    for route, reason in NOT_TIMED.items():
        print(f"Not timed: {route}, as {reason}.")


def time_admin(url: str, empty: str, folder: Path) -> None:
    commands = {
        "project": ["third"],
        "account": ["new", "--email", "new@example.com"],
        "role": [PROJECT, "new", "viewer"],
        "link": ["new"],
        "token": ["--project", PROJECT],
        "tokens": [],
        "revoke": ["1"],
        "backup": ["backup"],
        "restore": ["backup"],
        "prune": ["--days", "0"],
        "restart-trunk": [PROJECT],
    }
    for name, arguments in commands.items():
        argv = [GOLDEN, "admin", name, *arguments, "--database", empty if name == "restore" else url]
        started = time.perf_counter()
        subprocess.run(argv, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        print(f"{1000 * (time.perf_counter() - started):8.0f} ms  golden admin {name}")
    known = {each.callback.__name__.replace("_", "-") for each in admin.registered_commands if each.callback}
    if forgotten := known - commands.keys():
        sys.exit(f"not timed: golden admin {', '.join(sorted(forgotten))}. Add each to time_admin.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", action="append", choices=SHAPES, help="repeatable; default: each in turn")
    parser.add_argument("--scale", type=float, default=1.0, help="of cases, lines and runs")
    parser.add_argument(
        "--postgres", metavar="URL", help="of a user who may create databases; default: SQLite"
    )
    options = parser.parse_args()
    for name in options.input or SHAPES:
        shape, started = SHAPES[name].scaled(options.scale), time.perf_counter()
        print(f"\n{name}: {shape}", flush=True)
        with (
            tempfile.TemporaryDirectory(prefix="golden-benchmark-") as folder,
            new_database(options.postgres, Path(folder)) as url,
            new_database(options.postgres, Path(folder)) as empty,
        ):
            time_routes(Suite(shape), url, Path(folder))
            time_admin(url, empty, Path(folder))
        print(f"{name} took {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
