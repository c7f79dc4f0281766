"""`golden serve` in a checkout: the page says what the pins on disk say."""

import json

import pytest

from harness.files import TEMPORARY
from harness.pins.db.connection import Database, local_url
from harness.service import maintenance

from .conftest import Visitor

CASE = "alpha/gfx1151/plain/n=1"


@pytest.fixture
def laptop(blessed, serving):
    with serving(blessed) as server, server.client(follow_redirects=True) as client:
        client.get(server.link)
        yield Visitor(client)


def causes(project):
    """Checks, and gives the ids of the causes, the widest first."""
    found = project.check("--evidence", "none", "--json", "-", code=1).json["causes"]
    return [cause["id"] for cause in sorted(found, key=lambda cause: -len(cause["cases"]))]


def accept(laptop, cause, reason):
    return laptop.submit(laptop.open("/"), f"decide-{cause}", action="approve", comment=reason)


def records(project):
    return {(found := json.loads(each))["reason"]: found for each in project.goldens("blessings/*").values()}


def test_the_page_says_when_the_sources_have_changed_or_the_result_is_lost(blessed, laptop):
    blessed.edit("compiler.py", "add nsw", "add")
    causes(blessed)
    assert "changed since" not in laptop.open("/").words
    blessed.edit("compiler.py", "%sum, 3", "%sum, 5")
    assert "the sources have changed since: compiler.py changed" in laptop.open("/").words
    causes(blessed)
    (blessed.root / ".golden/results/.latest").write_bytes(b"damaged")
    assert "The last check failed, but its result cannot be read" in laptop.open("/").words


def test_the_database_keeps_the_newest_runs_and_those_with_an_acceptance(two_causes, laptop):
    def counts():
        with local.read() as connection:
            tables = "runs", "changes", "texts"
            return [connection.exec_driver_sql(f"SELECT count(*) FROM {each}").scalar() for each in tables]

    wide, narrow = causes(two_causes)
    accept(laptop, narrow, "Five is right")
    two_causes.edit("compiler.py", "align 4", "align 1")
    causes(two_causes)
    laptop.open("/")
    two_causes.edit("compiler.py", "align 1", "align 2")
    causes(two_causes)
    laptop.open("/")
    with Database(local_url(two_causes.root / ".golden")).opened() as local:
        runs, changes, texts = counts()
        with local.write() as connection:
            maintenance.keep_newest_runs(connection, 1)
        assert counts()[:2] == [runs - 1, changes - 8] and counts()[2] <= texts - 8
    assert "align 2" in laptop.open("/").words
    two_causes.edit("compiler.py", "align 2", "align 4")
    causes(two_causes)
    assert f"4 changes accepted, and waiting on cause {wide}" in laptop.open("/").words


def test_an_acceptance_waits_for_the_other_cause_through_the_next_check(two_causes, laptop):
    wide, narrow = causes(two_causes)
    before = two_causes.goldens()
    page = accept(laptop, narrow, "Five is right")
    assert f"4 changes accepted, and waiting on cause {wide}" in page.words and "0 of 8 pinned" in page.words
    assert "Accepted, waiting" in page.words and "Refused" not in page.words
    assert two_causes.goldens() == before

    # Pinning a case elsewhere gives both causes new ids.
    two_causes.bless(CASE, reason="From the terminal")
    assert "1 change pinned: From the terminal" in laptop.open("/").words
    wide_now, narrow_now = causes(two_causes)
    assert {wide_now, narrow_now}.isdisjoint((wide, narrow))
    assert f"3 changes accepted, and waiting on cause {wide_now}" in laptop.open("/").words

    page = accept(laptop, wide_now, "It may wrap")
    assert "Every change of this check is pinned" in page.words and "7 of 7 pinned" in page.words
    assert page.forms == {}
    assert records(two_causes)["Five is right\n\nIt may wrap"]["link"] is None
    assert not any(b"127.0.0.1" in each for each in two_causes.goldens("blessings/*").values())

    two_causes.git("checkout", "--", "goldens")
    page = laptop.open("/")
    assert "0 of 7 pinned" in page.words and "accepted, and waiting" not in page.words


def test_what_changed_after_the_check_is_not_pinned_and_the_page_says_so(branch, laptop):
    [cause] = causes(branch)
    branch.edit("compiler.py", "%sum, 3", "%sum, {5 if arch == 'gfx1151' else 3}")
    page = accept(laptop, cause, "It may wrap")
    assert "4 changes pinned: It may wrap" in page.words and "4 of 8 pinned" in page.words
    assert "4 changes not pinned, since the output changed after this check" in page.words
    assert "Every change" not in page.words
    left = branch.check("--evidence", "none", "--json", "-", code=1).json["cases"]
    assert {case["id"].split("/")[1] for case in left if case["status"] == "drift"} == {"gfx1151"}
    assert "This run is out of date" in laptop.open(page.forms[f"decide-{cause}"][1]["back"][0]).words


def test_cases_that_cannot_be_blessed_do_not_hide_those_that_were(blessed, laptop):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.edit("compiler.py", "%sum, 3", "%sum, {3 if n == 1 else 1 // 0}")
    [cause] = causes(blessed)
    page = accept(laptop, cause, "It may wrap")
    assert "4 changes pinned, but the check will still fail" in page.words and "Refused" not in page.words


def test_goldens_that_cannot_be_written(branch, laptop):
    [cause] = causes(branch)
    before = branch.goldens()
    # Permissions do not stop root, but a folder in the place of the writer's temporary file does.
    (blocker := branch.root / "goldens" / TEMPORARY).mkdir()
    page = accept(laptop, cause, "It may wrap")
    assert "8 changes refused, and not pinned" in page.words and "Check the path" in page.words
    assert "0 of 8 pinned" in page.words and "It may wrap</textarea>" in page.source
    assert "It may wrap" not in laptop.open("/p/local/audit").words
    blocker.rmdir()
    assert branch.goldens() == before
    assert "8 of 8 pinned" in accept(laptop, cause, "It may wrap").words
    branch.check(code=0)


def test_a_family_with_new_rules_is_pinned_whole(blessed, laptop):
    blessed.edit("families/alpha.py", "params=", 'compare="exact", params=')
    blessed.edit("compiler.py", "add nsw", "add")
    first, second = causes(blessed)
    page = accept(laptop, first, "It may wrap")
    assert "4 changes pinned" in page.words and f"waiting on cause {second}" in page.words
    assert "Every change of this check is pinned" in accept(laptop, second, "Stricter").words
    blessed.check(code=0)
