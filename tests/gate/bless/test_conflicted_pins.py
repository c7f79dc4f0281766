import pytest


def diverge(knobs, ours, theirs):
    """Both sides re-pin the family `a`, and `ours` is on the branch that is checked out."""
    knobs.git("branch", "other")
    for branch, change in (("other", theirs), ("main", ours)):
        knobs.git("switch", "-q", branch)
        change()
        knobs.bless()
        knobs.commit()


@pytest.mark.parametrize("command", ["merge", "rebase"])
@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_each_case_keeps_the_blessing_of_the_side_that_it_matches(knobs, command, style):
    diverge(
        knobs,
        lambda: knobs.edit("compiler.py", "{name} {n}", "{name} {n}{'!' * ((name, n) == ('a', 1))}"),
        lambda: knobs.edit("families/all.py", '["n"]', '["n"] * (case.params["n"] if name == "a" else 1)'),
    )
    ours, theirs = (knobs.git("show", f"{side}:goldens/a.pins").splitlines() for side in ("main", "other"))
    knobs.run("git", "-c", f"merge.conflictStyle={style}", command, "other", code=1)
    assert "rebless --conflicted" in knobs.check(code=2).err
    records = knobs.goldens("blessings/*")

    knobs.run("rebless", "--conflicted", code=0)
    assert knobs.goldens()["a.pins"].decode().splitlines()[-2:] == [ours[-2], theirs[-1]]
    assert knobs.goldens("blessings/*") == records
    knobs.check(code=0)


def test_output_that_matches_neither_side_needs_a_reason(knobs):
    diverge(knobs, lambda: knobs.turn("pool", "a"), lambda: knobs.turn("size", "a"))
    knobs.run("git", "merge", "other", code=1)
    assert "matches neither side" in knobs.run("rebless", "--conflicted", "--yes", code=1).out
    knobs.check(code=1)
    knobs.git("checkout", "--merge", "goldens/a.pins")
    knobs.bless("--conflicted")
    knobs.check(code=0)
