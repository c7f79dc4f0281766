import json
import os
import shutil
from pathlib import Path

import pytest

from harness.errors import GoldenError
from harness.history.ci import Context, context

HOOK = Path(__file__).parents[2] / "ci/pre-commit"


@pytest.fixture
def github(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_"))]:
        monkeypatch.delenv(name)

    def start(event, payload, sha="c" * 40, ref="refs/heads/main"):
        (tmp_path / "event.json").write_text(json.dumps(payload))
        variables = {"ACTIONS": "true", "EVENT_NAME": event, "EVENT_PATH": str(tmp_path / "event.json")}
        for name, value in (variables | {"SHA": sha, "REF": ref, "REPOSITORY": "o/r"}).items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        return context()

    return start


def test_a_pull_request_has_its_head_its_merge_and_the_base_that_was_merged_into(github, empty, monkeypatch):
    stale = empty.commit()
    empty.git("branch", "work")
    base = empty.commit("Trunk")
    empty.git("switch", "-q", "work")
    head = empty.commit("Branch")
    empty.git("switch", "-q", "--detach", "main")
    empty.git("merge", "--no-edit", "work")
    merge = empty.git("rev-parse", "HEAD")
    monkeypatch.chdir(empty.root)
    request = {
        "number": 5,
        "base": {"sha": stale, "ref": "main"},
        "head": {"sha": head, "ref": "work"},
        "user": {"login": "u"},
    }
    found = github("pull_request", {"pull_request": request}, merge, "refs/pull/5/merge")
    target = ("refs/remotes/origin/main", "refs/heads/main", stale)
    assert found == Context(base, head, merge, "work", 5, "u", "o/r", False, None, target=target)


def test_a_merge_queue_a_push_and_no_ci(github):
    assert context() == Context()
    found = github("merge_group", {"merge_group": {"base_sha": "a" * 40, "head_sha": "c" * 40}})
    assert (found.base, found.head, found.is_trunk) == ("a" * 40, "c" * 40, False)
    for ref, is_trunk in (("refs/heads/main", True), ("refs/heads/work", False), ("refs/tags/main", False)):
        found = github("push", {"repository": {"default_branch": "main"}}, ref=ref)
        assert (found.base, found.is_trunk) == (None, is_trunk)
    with pytest.raises(GoldenError, match="GITHUB_EVENT_PATH"):
        github("pull_request", [])


def test_a_plain_check_in_ci_reads_no_event(blessed):
    blessed.check(code=0, env={"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "pull_request"})
    assert "--base" in blessed.check("--allow-inherited", code=2).err


def test_the_hook_stops_drift_and_a_blessing_that_is_not_staged(blessed):
    shutil.copy(HOOK, blessed.root / ".git/hooks")
    blessed.edit("compiler.py", "add nsw", "add")
    assert "drifted" in blessed.run("git", "commit", "-am", "Wrap", code=1).text
    blessed.bless()
    assert "not staged" in blessed.run("git", "commit", "-am", "Wrap", code=1).text
    blessed.commit()
