"""An entry ends with the UTC day, or when any run contradicts it."""

import time

import pytest

from harness.emit.cache.environment_key import setting
from harness.project import config

FAST = ("--evidence", "none")
# The limit on open files is an input that the cache does not watch.
UNSEEN = "__import__('resource').getrlimit(7)[0] == 512"


def test_the_key_changes_at_midnight_utc(project, monkeypatch):
    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: 20_000 * 86_400 + seconds)
        return setting(config.load(project.root))

    evening, midnight = at(86_399), at(86_400)
    assert at(0) == evening
    assert [name for name in evening if evening[name] != midnight[name]] == ["the date"]


@pytest.mark.parametrize(
    "run",
    ["check-golden --no-cache", "check-golden --shard 1/1 --for-review", "rebless --yes --reason x a"],
)
def test_a_run_that_contradicts_an_entry_evicts_it(quick, pair, run):
    project = pair(UNSEEN)
    pins = project.goldens()
    project.check(code=0)
    project.check("--no-cache", code=0)
    assert project.report(code=0)["cache"]["reused"] == 4
    project.run("sh", "-c", f"ulimit -Sn 512; {run} --evidence none")
    for name, data in pins.items():
        (project.root / "goldens" / name).write_bytes(data)
    cache = project.report(*FAST, code=0)["cache"]
    assert cache["reused"] == 2 and "gave another result for a/-/-/n=" in cache["ran"]["a"]
