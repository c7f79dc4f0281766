"""A cause id stands for the changes that were shown under it, wherever and however often it is used."""

import shutil

import pytest

STRAY = "alpha/gfx942/plain/n=1"


def ids(project, *patterns):
    return [cause["id"] for cause in project.report(*patterns, "--evidence", "none", code=1)["causes"]]


def take(project, causes, *patterns, code):
    options = [word for cause in causes for word in ("--cause", cause)]
    return project.run(
        "rebless", *patterns, *options, "--reason", "Reviewed", "--evidence", "none", code=code
    )


def drifting(project):
    return [case for case, status in project.statuses().items() if status != "match"]


def as_another_clone(project):
    shutil.rmtree(project.root / ".golden/reports")


def test_an_id_from_a_full_run_elsewhere_is_blessed_one_arch_at_a_time(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    shown = ids(blessed)
    as_another_clone(blessed)
    take(blessed, shown, "*/gfx942", code=0)
    assert {case.split("/")[1] for case in drifting(blessed)} == {"gfx1151"}
    take(blessed, shown, code=0)
    assert "nothing is left to bless" in take(blessed, shown, code=2).err
    blessed.check(code=0)


@pytest.mark.parametrize("remembered", [True, False])
def test_an_id_takes_nothing_once_one_of_its_cases_emits_something_else(blessed, remembered):
    blessed.edit("compiler.py", "%sum, 3", "%sum, 4")
    shown, before = ids(blessed), blessed.goldens()
    blessed.edit("compiler.py", "%sum, 4", "%sum, {3 if (name, arch, n) == ('beta', 'gfx942', 1) else 4}")
    blessed.edit("compiler.py", "add nsw", "add {'' if (name, arch, n) == ('alpha', 'gfx942', 1) else 'nsw'}")
    if not remembered:
        as_another_clone(blessed)
    message = take(blessed, shown, code=2).err
    assert f"changed again since its report ({STRAY})" in message if remembered else "no cause" in message
    assert blessed.goldens() == before


def test_an_id_does_not_take_a_case_that_got_the_same_edit_later(blessed):
    blessed.edit("families/alpha.py", '["n"])', '["n"]).replace("nsw ", "")')
    shown = ids(blessed)
    blessed.edit("families/beta.py", '["n"])', '["n"]).replace("nsw ", "")')
    assert ids(blessed) != shown
    take(blessed, shown, code=0)
    assert {case.split("/")[0] for case in drifting(blessed)} == {"beta"}


def test_an_id_does_not_take_rules_that_changed_after_its_report(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    shown, before = ids(blessed, "alpha"), blessed.goldens()
    blessed.edit("families/alpha.py", "@family(", '@family(compare="exact", ')
    take(blessed, shown, "alpha", code=2)
    assert blessed.goldens() == before
