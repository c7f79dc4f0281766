"""Times every route of a team server, and every `golden admin` command, on each input."""

import argparse
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import service_outside as outside
import service_visits as visits
from service_inputs import SHAPES, Suite
from service_timing import GOLDEN, serving
from service_visits import ON_GITHUB, PROJECT
from sqlalchemy import create_engine, make_url, text
from workload import Folder

from harness.cli.commands.admin import admin
from harness.pins.db.connection import Database
from harness.service import access, accounts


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


def time_routes(suite: Suite, url: str, folder: Path, scale: float) -> None:
    with (
        Database(url).opened() as database,
        outside.provider() as provider,
        outside.github(suite, Folder(folder / "repository")) as github,
    ):
        with database.write() as connection:
            for name in ("reviewer", "author"):
                accounts.add_account(connection, "bench", name, [f"email:{name}@example.com"])
            for project, repository in ((PROJECT, None), (ON_GITHUB, outside.REPOSITORY)):
                accounts.set_project(connection, "bench", project, repository)
                accounts.set_role(connection, "bench", project, "reviewer", access.Role.ADMIN)
            own, ci = (
                {"Authorization": f"Bearer {accounts.issue_token(connection, 'bench', 'bench', **holder)[1]}"}
                for holder in ({"account": "reviewer"}, {"project": PROJECT})
            )

        def new_link() -> str:
            with database.write() as connection:
                return accounts.issue_link(connection, "bench", "reviewer")

        variables = provider | github.variables
        with serving("--database", url, "--workers", "2", cwd=folder, env=variables, scale=scale) as (
            watch,
            _,
        ):
            watch.client.headers.update(own)
            watch.once("POST", f"/sign-in/link/{new_link()}")
            visits.upload_fork(watch, suite, github.fork_run)
            drift = visits.upload(watch, suite, ci)
            visits.browse(watch, suite, drift)
            visits.review(watch, drift, ci)
            visits.administer(watch, new_link)
            visits.exceed_limits(watch, drift)
            crowded = visits.crowd(watch, drift, ci)
    print(crowded)
    if forgotten := watch.untimed():
        sys.exit(f"not timed: {', '.join(sorted(forgotten))}. Add each to service_visits.py.")


def time_admin(url: str, empty: str, folder: Path) -> None:
    commands = {
        "project": ["third"],
        "account": ["new", "--email", "new@example.com"],
        "accounts": [],
        "role": [PROJECT, "new", "viewer"],
        "link": ["new"],
        "token": ["--project", PROJECT],
        "tokens": [],
        "revoke": ["1"],
        "remove-account": ["new"],
        "log": [],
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
    known = {
        each.name or each.callback.__name__.replace("_", "-")
        for each in admin.registered_commands
        if each.callback
    }
    if forgotten := known - commands.keys():
        sys.exit(f"not timed: golden admin {', '.join(sorted(forgotten))}. Add each to time_admin.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", action="append", choices=SHAPES, help="repeatable; default: each in turn")
    parser.add_argument("--scale", type=float, default=1.0, help="of cases, lines, runs and requests")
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
            time_routes(Suite(shape), url, Path(folder), options.scale)
            time_admin(url, empty, Path(folder))
        print(f"{name} took {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
