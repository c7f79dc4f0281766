import re

import pytest


def test_the_head_commit_follows_the_review_with_no_new_job(forge):
    team, github, head = forge.serve("postgresql", "--workers", "2"), forge.github, forge.repin()
    lookalike = github.add_comment(7, "<!-- golden-harness compiler -->\nMine", "stranger")
    job = forge.pull_request()
    report = forge.check(job, 3)
    forge.settle()
    assert (report["review"]["head"], report["review"]["checked_out"]) == (head, job["GITHUB_SHA"])
    assert list(github.statuses) == [head] != [job["GITHUB_SHA"]]
    assert github.statuses[head][0]["context"] == "golden"
    assert github.statuses[head][0]["target_url"] == report["review"]["url"]

    for action, word in [("approve", "Approved"), ("revoke", "Awaiting review"), ("reject", "Rejected")]:
        team.decide(report, action)
        forge.settle()
        _, ours = github.comments.values()
        assert f"{word}: 8 changes from 1 cause" in ours["body"]
    assert github.states(head) == ["pending", "success", "pending", "failure"]
    assert lookalike["body"].endswith("Mine")

    del github.comments[ours["id"]]
    forge.check(job, 1)
    forge.settle()
    assert [each["body"] for each in github.comments.values()] == [lookalike["body"], ours["body"]]
    assert len(github.states(head)) == 4, "an unchanged status is not posted again"

    forge.project.git("checkout", "-q", "topic")
    forge.check({}, 0, base="HEAD")
    forge.settle()
    assert len(github.states(head)) == 4, "a run that chose its own base does not take over"

    forge.project.git("revert", "--no-edit", "HEAD")
    forge.check(forge.pull_request(), 0)
    forge.settle()
    _, ours = github.comments.values()
    assert "No change in 8 cases" in ours["body"]


@pytest.mark.parametrize("causes", [1, 40])
def test_a_large_or_hostile_change_gives_a_short_plain_comment(forge, causes):
    project, cases = forge.project, 2000 if causes == 1 else 80
    family = """
        from harness import Refused, family

        @family(params={"n": range(%d)}, kind="text")
        def many(case):
            word = chr(0x4e00 + case.params["n"] %% %d)
            return "same"
    """
    project.write("families/many.py", family % (cases // 2, causes))
    project.bless("--evidence", "none")
    project.commit()
    project.git("checkout", "-q", "-b", "topic")
    hostile = f'"@all `<img src=x>` [a](//example.com) #1 " + word * {1 if causes == 1 else 1000}'
    refusing = f'if case.params["n"]: raise Refused({hostile})\n    ' if causes > 1 else ""
    project.edit("families/many.py", 'return "same"', f"{refusing}return {hostile}")
    head = project.commit()
    forge.serve()
    review = forge.check(forge.pull_request(), 1)["review"]
    forge.settle()

    assert forge.github.states(head) == ["failure"]
    [body] = [each["body"] for each in forge.github.comments.values()]
    assert f"{cases:,} changes" in body and review["url"] in body and len(body) < 10_000
    assert "@all" in body and ("more causes" in body) == (causes > 1)
    outside_code = re.sub(r"(`+) .*? \1(?!`)", "", body.partition("\n")[2])
    assert not re.search("@|<|example.com|#1", outside_code)


def test_a_retargeted_pull_request_is_compared_with_its_new_target(forge):
    forge.serve()
    forge.repin("lower")
    forge.project.git("checkout", "-q", "-b", "upper")
    forge.project.commit("Stacked on an unreviewed change")
    job = forge.pull_request("upper", into="lower")
    assert forge.check(job, 0, base="HEAD^1")["review"]["changes"] == 0
    # GitHub keeps the merge into `lower`, and only the event names the new target.
    request = forge.github.pulls[7]
    request["base"] |= {"ref": "main", "sha": forge.project.git("rev-parse", "main")}
    job = forge.job("pull_request", {"pull_request": request}, "refs/pull/7/merge")
    for base in ("HEAD^1", None):
        assert forge.check(job, 3, base=base)["review"]["pending"] == 8
