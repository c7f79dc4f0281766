"""Bringing pins up to date needs no review, and hides nothing from one."""

import re

import pytest

from ..upgrading import SOURCE, TODAY

PINS = "goldens/kernel.pins"
ONE, TWO = (f"kernel/gfx942/plain/n={n}" for n in (1, 2))


@pytest.fixture
def database_kind():
    return "sqlite"


def changed(team, project, code):
    project.commit()
    review = team.check(project, "--evidence", "none", code=code)["review"]
    return {case for cause in review["causes"] for case in cause["cases"]}


def test_an_upgrade_owes_no_review_and_a_real_change_does(team, recanonicalized):
    project = recanonicalized
    project.git("checkout", "-q", "-b", "topic")
    project.edit(SOURCE, "%sum", '%{"sum" if case.params["n"] == 1 else "total"}')
    assert changed(team, project, 0) == set()
    project.bless()
    assert TODAY in (project.root / PINS).read_text()
    assert changed(team, project, 0) == set()
    project.edit(SOURCE, "add i32", "add nsw i32")
    project.bless()
    assert changed(team, project, 3) == {ONE, TWO}
    [cause] = team.check(project, "--evidence", "none")["review"]["causes"]
    assert "nsw" in cause["summary"]


def test_a_header_edited_to_look_older_needs_review(team, released):
    project = released
    project.bless()
    project.commit()
    project.git("checkout", "-q", "-b", "topic")
    project.edit(PINS, TODAY, "canonicalizer llvm 0")
    project.git("checkout", "main~", "--", "goldens/note.pins")
    assert changed(team, project, 3) == {"kernel", "note"}


def test_a_global_that_the_old_header_did_not_pin_is_reviewed_all_the_same(team, released):
    released.git("checkout", "-q", "-b", "topic")
    released.edit(SOURCE, "built at .*", "built at .*| nsw")
    released.edit(SOURCE, "add i32", "add nsw i32")
    assert changed(team, released, 1) == {"kernel"}
    released.bless()
    assert changed(team, released, 3) == {"kernel"}


def test_no_digest_can_be_planted_under_an_old_header(team, recanonicalized):
    project = recanonicalized
    project.git("checkout", "-q", "-b", "topic")
    pins = project.root / PINS
    honest = pins.read_text()
    raw, canonical = re.search(rf"{ONE} (\w+) (\w+)", honest).groups()
    for digest in (raw, canonical):
        pins.write_text(honest.replace(digest, "e" * 64))
        assert changed(team, project, 1)

    # The raw digest of a real change, with the canonical digest as it was.
    project.edit(SOURCE, "add i32", '{"sub" if case.params["n"] == 1 else "add"} i32')
    pins.write_text(honest)
    [new] = [case["raw"] for case in project.report("--evidence", "none", ONE, code=1)["cases"]]
    pins.write_text(honest.replace(raw, new))
    assert changed(team, project, 1)
    project.bless()
    assert changed(team, project, 3) == {ONE}
