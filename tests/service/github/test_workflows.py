"""The workflows that teams copy. Their scripts are run as GitHub would run them."""

import io
import re
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

from .stand_in import TOKEN

ROOT = Path(__file__).parents[3]
FILES = sorted((ROOT / "ci/github").glob("*.yml"))
GATE, FORKS = (
    yaml.safe_load((ROOT / "ci/github" / f).read_text()) for f in ("golden.yml", "golden-forks.yml")
)


def run_step(project, workflow, name, env, code):
    [job] = workflow["jobs"].values()
    [script] = [step["run"] for step in job["steps"] if step.get("name") == name]
    variables = (
        workflow["env"] | {"GOLDEN_TOKEN": "", "BASE": "", "TRUNK": "main", "no_proxy": "127.0.0.1"} | env
    )
    return project.run("bash", "-eo", "pipefail", "-c", script, env=variables, code=code).text


def keep_artifact(forge):
    """What the gate's last step does with a fork's run."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.write(forge.temp / "golden.run", "golden.run")
    forge.github.artifacts |= {1: ("golden-run", b"An earlier attempt's"), 2: ("golden-run", data.getvalue())}


def test_they_pass_actionlint_also_as_enterprise_server_needs_them(tmp_path):
    program = shutil.which("actionlint") or shutil.which(ROOT / ".toolchains/actionlint/bin/actionlint")
    if not program:
        pytest.skip("actionlint is not on PATH")
    for path in FILES:
        text = subprocess.check_output(
            ["sed", "-f", ROOT / "ci/github/enterprise-server.sed", path], text=True
        )
        (tmp_path / path.name).write_text(text)
        [job] = yaml.safe_load(text)["jobs"].values()
        assert "self-hosted" in job["runs-on"]
        assert {step["uses"].removeprefix("actions/") for step in job["steps"] if "uses" in step} <= {
            "checkout@v4",
            "setup-python@v5",
            "upload-artifact@v3.2.2-node20",
        }
    done = subprocess.run([program, *FILES, *tmp_path.glob("*.yml")], capture_output=True, text=True)
    assert len(FILES) == 2 and done.returncode == 0, done.stdout


def test_they_give_a_stranger_nothing():
    gate, upload = GATE["jobs"]["gate"], FORKS["jobs"]["upload"]
    assert not {"needs", "continue-on-error"} & gate.keys()
    # A skipped job passes, so it has the required name only when it runs.
    assert gate["name"] == "${{ (" + gate["if"] + ") && 'gate' || 'not the trunk' }}"
    assert gate["if"].startswith("github.event_name != 'push' || ")
    assert not any("${{" in step.get("run", "") for step in gate["steps"] + upload["steps"])
    assert not any("checkout" in step.get("uses", "") for step in upload["steps"])
    assert not any("pull_request_target" in path.read_text() for path in FILES)
    assert {*GATE["permissions"].values(), *FORKS["permissions"].values()} == {"read"}


def test_they_name_no_branch():
    assert not any(re.search(r"\b(main|master)\b", path.read_text()) for path in FILES)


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
    download = forge.workflow_run() | {"TOKEN": TOKEN, "RUN": "1"}
    assert "saved no run" in run_step(project.at(forge.temp), FORKS, "Download", download, 1)
    keep_artifact(forge)
    run_step(project.at(forge.temp), FORKS, "Download", download, 0)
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
