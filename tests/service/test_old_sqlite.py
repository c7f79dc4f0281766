"""RHEL 9 has SQLite 3.34, which lacks RETURNING, DROP COLUMN and the JSON arrows."""

import sqlite3  # noqa: F401  (It loads the library that this Python uses.)
import sys
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
# Between them they migrate, restore, prune, take every route and go round the review loop.
TESTS = [
    "test_released_server.py",
    "test_access.py::test_who_may_call_each_route",
    "test_loop.py::test_a_reviewer_approves_drift_and_the_author_takes_exactly_that",
]


def test_the_service_runs_on_sqlite_3_34(installed, empty):
    old = installed("sqlite3.34/lib/libsqlite3.so.0")
    own = [each.path for each in psutil.Process().memory_maps() if "libsqlite3" in each.path]
    if not own:
        pytest.skip("this Python has SQLite built in, so it cannot load another")
    env = {"LD_PRELOAD": f"{old}:{own[0]}"}  # The second has the few newer functions that Python links to.
    version = "import sqlite3; print(*sqlite3.connect('').execute('SELECT sqlite_version()').fetchone())"
    assert empty.run(sys.executable, "-c", version, env=env, code=0).out == "3.34.0\n"
    chosen = [f"{ROOT}/tests/service/{name}" for name in TESTS]
    options = "-xq", "-k", "not postgresql", "-p", "no:cacheprovider", "--basetemp", empty.root / "inner"
    done = empty.run(sys.executable, "-m", "pytest", *options, *chosen, env=env, code=0)
    assert "skipped" not in done.out
