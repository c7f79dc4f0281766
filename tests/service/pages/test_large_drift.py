"""Pages and the report stay small, and ask the database as often, however much has changed."""

import asyncio
import re
from html import unescape

import httpx2
import pytest
from sqlalchemy import Engine, event

from harness.causes.diff.findings import Example, diff_lines
from harness.causes.diff.model import Row
from harness.causes.grouping.cause import Cause, Sample
from harness.pins.verdict import Judged, Status
from harness.report.html import diffs
from harness.report.html.document import render
from harness.report.html.highlight import highlighted
from harness.service.app import create
from harness.service.settings import Settings

from ...results import result_of

# Each value of `n` gets an edit of its own, and so a cause.
MANY = """
from harness import family

@family(kind="json", params={{"n": list(range(60))}})
def many(case):
    return {{"".join("abcdefghij"[int(digit)] for digit in str(case.params["n"])): {value}}}
"""


def test_queries_do_not_grow_with_causes_cases_runs_or_reviews(team, project, document):
    project.write("families/many.py", MANY.format(value=1))
    project.bless()
    project.commit("Start")
    project.git("checkout", "-q", "-b", "topic")
    project.write("families/many.py", MANY.format(value=2))
    project.commit("Two")
    case, statements = "many/gfx942/plain/n=1", []

    def note(*arguments):
        statements.append(arguments[2])

    def get(path, **options):
        """From a second application in this process, whose queries can be heard."""
        return asyncio.run(client.get(path, **options))

    def counts(report):
        run = f"/p/compiler/runs/{report['review']['id']}"
        cause = document(get(run).text).link("/causes/")
        others = ("", "/coverage", "/drift", "/audit", "/access", "/cases", f"/history?case={case}")
        found = []
        for path in (run, cause, f"{run}/case?case={case}", *(f"/p/compiler{each}" for each in others)):
            statements.clear()
            assert get(path).status_code == 200
            found.append(len(statements))
            assert "/cases" in path or "/history" in path or not any("FROM pins" in s for s in statements)
        return found

    app = create(Settings(database=team.database_url, url=team.url))
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url=team.url)
    event.listen(Engine, "before_cursor_execute", note)
    try:
        asyncio.run(client.post(team.sign_in_link("admin")))
        few = counts(team.check(project, case, code=1))
        report = team.check(project, code=1)
        causes = [each["id"] for each in team.decide(report, cases=[case])["causes"]]
        team.decide(report, "reject", who="second", causes=causes[:10])
        assert len(causes) == 60
        assert counts(report) == few and 0 < max(few) <= 24

        # "All" is the causes of this page, and no other.
        last = document(get(report["review"]["url"], params={"page": 3}).text)
        assert "Approve all 10 causes shown" in last.words
        assert last.forms["decide-all"][1]["cause"] == causes[50:]
    finally:
        event.remove(Engine, "before_cursor_execute", note)
        app.state.service.database.close()


def test_a_long_line_is_cut_around_its_change_and_says_so():
    old, new = (f"{'i8 1, ' * 100_000}i8 {value}{', i8 1' * 100_000}" for value in (777, 9))
    shown = highlighted(Row("+", new, "", old))
    assert '<mark><span class="num">9</span></mark>' in shown and len(shown) < 50_000
    assert shown.count("<mark>") == 1
    cut = [int(count.replace(",", "")) for count in re.findall(r"… ([\d,]+) characters", shown)]
    assert len(cut) == 2 and sum(cut) + 2000 == len(new)
    assert "more changes" not in shown and "more changes" in highlighted(Row("+", new + "0", "", old))


@pytest.mark.parametrize("text", ['a <b> & "c" ##[d]', "  %x = add nsw i32 %y, -1", '"open', "::x\ty"])
def test_highlighting_changes_no_character(text):
    assert unescape(re.sub("<[^>]*>", "", highlighted(Row("-", text, "", text[::2])))) == text


def test_paging_through_a_diff_reaches_every_changed_line():
    old = "".join(f"line {n}\n" for n in range(3000))
    diff = diff_lines(old, old.replace("0\n", "0 changed\n"))
    start, seen = 0, []
    while start is not None:
        shown = diffs.shown(diff, start=start, most=200)
        added = [line.number for hunk in shown.hunks for line in hunk.lines if line.sign == "+"]
        beside = [new.number for hunk in shown.hunks for _, new in hunk.sides if new and new.sign == "+"]
        assert added == beside and len(added) <= 200 and shown.left_out
        seen += added
        start = shown.hunks[-1].hidden.start if shown.hunks[-1].hidden_changes else None
    assert len(seen) == len(set(seen)) == 300


def test_the_report_of_5000_causes_is_bounded_and_counts_what_it_leaves_out(document):
    cases = [f"family/gfx942/llvm22/n={n}" for n in range(5000)]
    example = Example((Row("+", "x " * 100_000),) * 50)
    causes = [
        Cause(f"{n:06x}", f"edit {n}", tuple(cases if n < 50 else [case]), (Sample(case, example),))
        for n, case in enumerate(cases)
    ]
    report = render(result_of([Judged(case, Status.DRIFT) for case in cases], causes))
    words = document(report).words
    assert len(report.encode()) < 1 << 20
    assert (
        "5,000 of 5,000 cases drifted" in words and "4,970 more causes" in words and "And 4,500 more" in words
    )


def test_a_report_that_awaits_review_does_not_say_passed(document):
    cases = [Judged("family/-/-/-", Status.MATCH)]
    assert "Passed" in document(render(result_of(cases))).words
    page = document(render(result_of(cases, link="https://golden.example.com/p/a/runs/1")))
    assert "Passed" not in page.words and page.links == ["https://golden.example.com/p/a/runs/1"]
