import zipfile

import pytest

from harness.errors import GoldenError
from harness.gate.review import bundle
from harness.gate.review.api_models import ForkJob
from harness.gate.review.client import Client


def save(forge, job, code=0):
    path = forge.temp / f"{job['GITHUB_RUN_ID']}.run"
    forge.project.check("--save-run", path, "--evidence", "none", env=job, code=code)
    return path


def upload(forge, path, job, code):
    """From a folder with no checkout."""
    env = job | {"GOLDEN_TOKEN": forge.team.tokens["ci"]}
    argv = "golden", "upload", path, "--server", forge.team.url
    return forge.project.at(forge.temp).run(*argv, env=env, code=code).text


@pytest.fixture
def send(forge, monkeypatch):
    """Sends a saved run with some of it replaced, past the command's own checks."""

    def sending(path, origin=(), number=7, **parts):
        monkeypatch.setenv("GOLDEN_TOKEN", forge.team.tokens["ci"])
        head = forge.github.pulls[number]["head"]
        job = ForkJob(
            head=head["sha"],
            head_repository=head["repo"]["full_name"],
            head_branch=head["ref"],
            ci_url="https://github.example.com/acme/compiler/actions/runs/1",
            pipeline=2**40,
        )
        with bundle.opened(path) as saved:
            run = saved.run.model_copy(update={"origin": saved.run.origin.model_copy(update=origin), **parts})
            return Client(forge.team.url).upload(bundle.Bundle(run, saved.texts), job)

    return sending


def test_an_honest_fork_is_reviewed_though_the_trunk_moves(forge, send):
    team, project = forge.serve("postgresql"), forge.project
    project.git("checkout", "-q", "-b", "topic")
    project.edit("families/alpha.py", "[1, 2]", "[1, 2, 3]")
    project.bless("--evidence", "none")
    head = project.commit("More cases\n\nCo-authored-by: Second <second@example.com>")
    # The trunk edits the same pin file, so the merge's file is neither side's.
    project.git("checkout", "-q", "main")
    project.edit("goldens/alpha.pins", "\nrules-blessing", "\n# A note\nrules-blessing")
    project.edit(
        "compiler.py",
        "def lower(name, arch, n):",
        "def lower(name, arch, n):\n    n += 4 * (n == 1 and arch == 'gfx1151')",
    )
    project.bless("--evidence", "none")
    beta = project.root / "goldens/beta.pins"
    beta.write_bytes(b"\xef\xbb\xbf" + beta.read_bytes().replace(b"\n", b"\r\n"))
    project.commit("Move the trunk")
    path = save(forge, forge.pull_request(owner="stranger", login="reviewer"))
    project.git("checkout", "-q", "main")
    project.commit("And again, after the job")

    assert "2 of 2 changes" in upload(forge, path, forge.workflow_run(), 3)
    report = {"review": {"id": send(path, {"authors": []}).id}}
    for who in ("reviewer", "author", "second"):
        team.decide(report, who=who, status=403)
    forge.settle()
    team.decide(report, who="admin")
    forge.settle()
    assert forge.github.statuses.keys() == {head} and forge.github.states(head) == ["pending", "success"]
    assert [each["number"] for each in forge.github.comments.values()] == [7]


def test_a_tampered_file_is_refused(forge, send):
    team, project = forge.serve(), forge.project
    trunk, head = project.git("rev-parse", "main"), forge.repin()
    path = save(forge, forge.pull_request(owner="stranger"))
    with bundle.opened(path) as saved:
        run = saved.run
    hollow_merge = project.git("commit-tree", "main^{tree}", "-p", "main", "-p", head, "-m", "Merge")
    only_beta = {name: {"beta": getattr(run, name)["beta"]} for name in ("pins", "base_pins")}
    for origin, parts, complaint in [
        ({"head": trunk}, {}, "claims commit"),
        ({"trunk": True}, {}, "claims the trunk"),
        ({"pull_request": 8}, {}, "claims pull request #8"),
        ({"base": head, "checked_out": head}, {"base_pins": run.pins}, "is not where #7 goes"),
        ({"checked_out": trunk}, {}, "no merge of #7"),
        ({"goldens": "elsewhere"}, {"pins": {}, "base_pins": {}}, "pins from 'elsewhere'"),
        ({}, {"base_pins": run.pins}, "not what the base has"),
        ({}, {"former_rules": run.rules}, "an earlier release wrote"),
        ({}, {"rules": {"beta": run.rules["beta"] | {"canonicalizer": "llvm 99"}}}, "an earlier release"),
        ({}, only_beta, "alpha.pins is not what"),
        ({"checked_out": hollow_merge}, {"pins": run.base_pins}, "not what the pull request has"),
    ]:
        with pytest.raises(GoldenError, match=complaint):
            send(path, origin, **parts)

    project.git("branch", "old", "main")
    forge.pull_request(number=8, owner="stranger", into="old")
    with pytest.raises(GoldenError, match="only for the default branch"):
        send(path, {"pull_request": 8})
    assert "only a pull_request's" in upload(forge, path, forge.workflow_run(event="push"), 2)
    forge.github.before = lambda *_: (502, {})
    assert "could not be checked" in upload(forge, path, forge.workflow_run(), 2)
    forge.github.pulls[7]["head"]["sha"] = trunk
    assert "claims commit" in upload(forge, path, forge.workflow_run(), 2)
    assert team.api("viewer", "GET", "/runs").json() == [] and not forge.outbox()


def test_a_fork_takes_over_no_commit_and_replays_no_approval(forge, send):
    team, project, head = forge.serve(), forge.project, forge.repin()
    start = project.git("rev-parse", "main")
    path = save(forge, forge.pull_request())
    assert "awaiting review" in upload(forge, path, {}, 3), "outside a workflow_run it is simply sent"
    forge.pull_request(number=8, owner="stranger")
    theirs = send(path, {"pull_request": 8}, 8, passed=False)
    forge.settle()
    assert theirs.verdict == "fail" and forge.github.states(head) == ["pending"]

    team.decide({"review": {"id": theirs.id}})
    project.git("checkout", "-q", "main")
    project.git("merge", "--squash", "topic")
    landed = project.commit("Squashed")
    forge.check(forge.job("push", {}), 0, base=start)
    merge_then = project.git("commit-tree", "main^{tree}", "-p", landed, "-p", head, "-m", "Merge")
    project.git("revert", "--no-edit", "HEAD")
    path = save(forge, forge.pull_request(number=8, owner="stranger"))
    with bundle.opened(path) as saved:
        pins = saved.run.pins
    assert send(path, number=8, returns={}).verdict == "pending"
    project.git("checkout", "-q", "main")
    team.decide(forge.check(forge.job("push", {}), 3))
    project.run("golden", "admin", "prune", "--days", "0", "--database", team.database_url, code=0)
    assert send(path, number=8, returns={}).verdict == "pending"
    with pytest.raises(GoldenError, match="changed the same pins"):
        send(path, {"base": landed, "checked_out": merge_then}, 8, base_pins=pins)
    assert send(path, number=8).verdict == "pending"


def test_a_fork_gets_the_trunks_count_of_reverts_and_never_its_own(forge, send):
    team, project = forge.serve(), forge.project
    forge.check(forge.job("push", {}), 0, base="HEAD")
    forge.repin()
    path = save(forge, forge.pull_request(owner="stranger"))
    # `git revert` will count twice, since it brings back both an output and a blessing.
    ahead = send(path, returns=dict.fromkeys(project.statuses(), 2))
    team.decide({"review": {"id": ahead.id}})
    project.git("checkout", "-q", "main")
    project.git("merge", "--squash", "topic")
    project.commit("Squashed")
    project.git("revert", "--no-edit", "HEAD")
    forge.check(forge.job("push", {}), 0, base=None)
    forge.check(forge.pull_request(number=8), 3)

    # An honest fork's approval still reaches a job that counts for itself, as the merge queue's does.
    team.decide({"review": {"id": send(save(forge, forge.pull_request(owner="stranger"))).id}})
    forge.check(forge.pull_request(number=8), 0)


@pytest.mark.parametrize("since", ["nothing", "a merge and its revert", "a commit that GitHub lacks"])
def test_an_approval_counts_for_a_fork_only_if_the_trunk_left_the_pin_alone(forge, send, since):
    team, project = forge.serve("postgresql" if since == "nothing" else "sqlite"), forge.project
    forge.repin()
    start, first = project.git("rev-parse", "main"), send(save(forge, forge.pull_request(owner="stranger")))
    team.decide({"review": {"id": first.id}})
    project.git("checkout", "-q", "main")
    project.commit("Unrelated")
    if since == "a merge and its revert":  # No run of the trunk sees either.
        project.git("merge", "--squash", "topic")
        project.commit("Squashed")
        project.git("revert", "--no-edit", "HEAD")
    elif since != "nothing":
        forge.github.before = lambda _, path: f"/compare/{start}" in path and (404, {"message": "Not Found"})
    path = save(forge, forge.pull_request(owner="stranger"))
    again = send(path, returns={})
    assert again.verdict == ("pass" if since == "nothing" else "pending")
    team.decide({"review": {"id": again.id}}, who="second")
    assert send(path, returns={}, caveats=["Another upload"]).verdict == "pass"


def test_a_merge_makes_an_author_only_with_pins_of_its_own(forge, send):
    team, project = forge.serve(), forge.project
    project.git("branch", "topic")
    for who in ("second", "reviewer"):
        project.git("checkout", "-q", "main")
        project.commit("Move the trunk")
        project.git("checkout", "-q", "topic")
        project.git("merge", "-q", "--no-ff", "--no-commit", "main")
        if who == "second":
            project.edit("compiler.py", "add nsw", "add")
            project.bless("--evidence", "none")
        project.git("add", "-A")
        project.git("commit", "-q", "-m", "Merge", f"--author=A <{who}@example.com>")
    report = {"review": {"id": send(save(forge, forge.pull_request(owner="stranger"))).id}}
    team.decide(report, who="second", status=403)
    team.decide(report, who="reviewer")


def test_too_many_co_authors_are_refused_and_not_cut_short(forge, send):
    project, _ = forge.project, forge.serve()
    forge.repin()
    path = save(forge, forge.pull_request(owner="stranger"))
    project.git("checkout", "-q", "topic")
    (forge.temp / "message").write_text(
        "More\n\n" + "".join(f"Co-authored-by:<{n}@x>\n" for n in range(10_000))
    )
    project.git("commit", "-q", "--allow-empty", "-F", str(forge.temp / "message"))
    job = forge.pull_request(owner="stranger")
    assert "limit of 10,000" in project.check("--save-run", forge.temp / "run", env=job, code=2).err
    with pytest.raises(GoldenError, match="limit of 10,000"):
        send(path, {"head": project.git("rev-parse", "topic"), "checked_out": job["GITHUB_SHA"]})


@pytest.mark.parametrize("damage", ["method", "stream", "size", "text"])
def test_a_damaged_file_gets_a_plain_error(tmp_path, damage):
    path = tmp_path / "golden.run"
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_BZIP2 if damage == "method" else zipfile.ZIP_DEFLATED
    ) as file:
        file.writestr("run.json", "{}" * (1000 if damage == "size" else 100))
    data = path.read_bytes()
    path.write_bytes({"stream": data[:38] + b"\xff\xff" + data[40:], "text": b"Hello"}.get(damage, data))
    complaint = {"size": "over the limit", "method": "another method"}.get(damage, "is no saved run")
    with pytest.raises(GoldenError, match=complaint), bundle.opened(path, 1000):
        pass
