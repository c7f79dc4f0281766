"""Output that would differ next time, or elsewhere, is not blessed."""

import pytest

COUNTING = 'seen.append(n); return f"{len(seen)}\\n"'


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ('return "\\n".join({"load", "store", "add", "mul"})', "[1, 2]"),
        ('return f"at {id(case)}"', "[1, 2]"),
        (COUNTING, "[1, 2]"),
        (COUNTING, "[1]"),
    ],
    ids=["set", "id", "the case before", "an only case"],
)
def test_it_is_refused_with_the_differing_lines(one, body, params):
    project = one(body, top="seen = []", params=params)
    out = project.bless("--jobs", "2", code=1).out
    assert "nondeterministic" in out and " - " in out and " + " in out
    assert not project.goldens()


def test_isolate_gives_each_case_its_own_process(one):
    project = one(COUNTING, "isolate=True", top="seen = []")
    project.bless("--jobs", "1")
    project.check(code=0)


def test_the_checkouts_path_is_refused_only_where_it_decides(project):
    project.edit("compiler.py", '"""target', '"""; {__file__}\ntarget')
    project.bless("alpha")
    project.edit("families/beta.py", "params=", 'compare="exact", params=')
    assert "checkout's path" in project.bless("beta", code=1).out
