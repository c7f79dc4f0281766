"""Names are distinct and portable, or are refused together."""

import pytest


@pytest.mark.parametrize("name", ["Alpha", "alpha"])
def test_families_that_would_share_a_file(project, name):
    project.edit("families/beta.py", "def beta", f"def {name}")
    err = project.check(code=2).err
    assert "families/alpha.py" in err and "families/beta.py" in err


def test_awkward_archs_and_values(one):
    values = ["a/b", "a,b", "a=b", "a b", "é", "a%2Fb", "a#b", "a*", "[a]", "", "a\nb"]
    toml = 'archs = ["gfx90a:xnack+", "gfx90a:xnack-"]'
    project = one('return f"{case.arch} {n}"', toml=toml, params=values)
    project.bless()
    cases = project.report(code=0)["cases"]
    assert len({case["id"] for case in cases}) == len({case["raw"] for case in cases}) == 22
    ids = [case["id"] for case in cases[:11]]
    assert all(each.isascii() and each.count("/") == 3 and " " not in each for each in ids)
    assert list(project.statuses(*ids, code=0)) == ids


def test_two_configurations_with_one_id(one):
    assert "{'n': 1} and {'n': '1'}" in one('return "x"', params=[1, "1"]).check(code=2).err
