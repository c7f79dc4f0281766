"""Approving by proof covers the proven cases alone, and nothing on the word of a fork."""

from .test_forks import send  # noqa: F401

PROVEN = {"cases": [], "proven": "identical"}


def test_only_proven_cases_are_approved_and_none_of_a_forks(forge, send):  # noqa: F811
    team, project = forge.serve("sqlite"), forge.project
    project.edit("golden.toml", "plain", "llvm22")
    project.bless("--evidence", "none")
    project.commit("A flavor with an LLVM")
    project.git("checkout", "-q", "-b", "topic")
    project.edit("compiler.py", "add nsw", "add")
    project.edit("compiler.py", "%sum, 3", "%sum, {5 if arch == 'gfx1151' else 3}")
    project.bless("--evidence", "none")
    project.commit("Two causes")
    path = forge.temp / "fork.run"
    project.check("--save-run", path, env=forge.pull_request(owner="stranger", login="stranger"), code=0)

    fork = send(path)
    assert any(cause.evidence.identical for cause in fork.causes)
    assert not any(cause.evidence.risk.is_harmless for cause in fork.causes)
    team.decide({"review": {"id": fork.id}}, status=422, **PROVEN)

    project.git("checkout", "-q", "topic")
    report = team.check(project, code=3)
    after = team.decide(report, **PROVEN)
    assert (after["verdict"], after["changes"], after["pending"]) == ("pending", 8, 4)
