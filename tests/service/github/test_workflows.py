"""The workflows that teams copy. Their scripts are run as GitHub would run them."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[3]
FILES = sorted((ROOT / "ci/github").glob("*.yml"))
GATE, FORKS = (
    yaml.safe_load((ROOT / "ci/github" / f).read_text()) for f in ("golden.yml", "golden-forks.yml")
)


def run_step(project, workflow, name, env, code):
    [job] = workflow["jobs"].values()
    [script] = [step["run"] for step in job["steps"] if step.get("name") == name]
    variables = workflow["env"] | {"GOLDEN_TOKEN": "", "BASE": "", "TRUNK": "main"} | env
    return project.run("bash", "-eo", "pipefail", "-c", script, env=variables, code=code).text


def test_they_pass_actionlint():
    program = shutil.which("actionlint") or shutil.which(ROOT / ".toolchains/actionlint/bin/actionlint")
    if not program:
        pytest.skip("actionlint is not on PATH")
    done = subprocess.run([program, *FILES], capture_output=True, text=True)
    assert len(FILES) == 2 and done.returncode == 0, done.stdout


def test_they_give_a_stranger_nothing():
    gate, upload = GATE["jobs"]["gate"], FORKS["jobs"]["upload"]
    assert not {"if", "needs", "continue-on-error"} & gate.keys()
    assert not any("${{" in step.get("run", "") for step in gate["steps"] + upload["steps"])
    assert not any("checkout" in step.get("uses", "") for step in upload["steps"])
    assert not any("pull_request_target" in path.read_text() for path in FILES)
    assert {*GATE["permissions"].values(), *FORKS["permissions"].values()} == {"read"}


def test_with_no_server_the_job_is_the_verdict(forge):
    project, summary = forge.project, forge.temp / "summary.md"
    project.git("checkout", "-q", "-b", "topic")
    project.edit("compiler.py", "add nsw", "add")
    project.commit()
    run_step(project, GATE, "Check", forge.pull_request() | {"GITHUB_STEP_SUMMARY": str(summary)}, 1)
    assert "nsw" in summary.read_text()
    assert {path.name for path in (forge.temp / "golden").iterdir()} == {
        "junit.xml",
        "report.html",
        "report.json",
    }


def test_from_a_first_run_through_a_fork_and_the_queue_to_the_trunk(forge):
    team, project, github = forge.serve(), forge.project, forge.github
    start, server = project.git("rev-parse", "HEAD"), {"GOLDEN_SERVER": team.url}
    own = server | {"GOLDEN_TOKEN": team.tokens["ci"]}
    by_hand = own | {"BASE": "HEAD"}
    run_step(project, GATE, "Check", forge.job("workflow_dispatch", {}, "refs/heads/topic") | by_hand, 2)
    run_step(project, GATE, "Check", forge.job("workflow_dispatch", {}) | by_hand, 0)

    head = forge.repin()
    run_step(project, GATE, "Check", forge.pull_request(owner="stranger") | server, 0)
    run_step(project.at(forge.temp), FORKS, "Upload", forge.workflow_run() | own, 2)
    (forge.temp / "untrusted").mkdir()
    (forge.temp / "golden.run").rename(forge.temp / "untrusted/golden.run")
    assert "REVIEW" in run_step(project.at(forge.temp), FORKS, "Upload", forge.workflow_run() | own, 0)

    queued = project.git("rev-parse", "HEAD")
    group = {"merge_group": {"base_sha": start, "head_sha": queued}}
    queue = forge.job("merge_group", group, "refs/heads/gh-readonly-queue/main/pr-7") | own | {"BASE": start}
    assert "REVIEW" in run_step(project, GATE, "Check", queue, 0)
    forge.settle()
    team.decide({"review": team.api("viewer", "GET", "/runs").json()[0]})
    forge.settle()
    assert github.states(start) == ["success"]
    assert github.states(head) == github.states(queued) == ["pending", "success"]

    push = forge.job("push", {}) | own
    run_step(project, GATE, "Check", push, 0)
    run_step(project, GATE, "Check", push | {"GOLDEN_TOKEN": ""}, 2)
    personal = push | {"GOLDEN_TOKEN": team.tokens["submitter"]}
    assert "sets no status" in run_step(project, GATE, "Check", personal, 2)

    project.git("checkout", "-q", "-b", "harmless", "main")
    harmless = project.commit()
    run_step(project, GATE, "Check", forge.pull_request("harmless", 9) | own, 0)
    forge.settle()
    assert github.states(harmless) == ["success"]
    assert [each["number"] for each in github.comments.values()] == [7]


def test_the_image_is_given_all_that_the_wheel_needs():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {f"!{path.split('/')[0]}" for path in (*wheel["packages"], *wheel["force-include"])}
    assert needed <= set((ROOT / "ci/server/Dockerfile.dockerignore").read_text().splitlines())
