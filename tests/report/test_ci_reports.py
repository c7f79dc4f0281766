from xml.etree import ElementTree

from markdown_it import MarkdownIt

from harness.causes.grouping.statuses import cause
from harness.outcomes import Failure, Outcome
from harness.pins.verdict import Judged, Status
from harness.report import junit, markdown

from ..results import result_of

MANY = """
from harness import family
import compiler

@family(kind="text", params={"n": list(range(5000))})
def many(case):
    return f"kernel {case.params['n']}\\n{compiler.WORD}\\n"
"""


def test_five_thousand_drifted_cases_give_a_short_summary(empty, tmp_path):
    empty.write("golden.toml", "")
    empty.write("families/many.py", MANY)
    empty.write("compiler.py", "WORD = 'before'")
    empty.bless()
    empty.edit("compiler.py", "before", "after")
    summary = empty.write(tmp_path / "summary", "An earlier command's words.\n")
    empty.check("--junit", "out/junit.xml", code=1, env={"GITHUB_STEP_SUMMARY": str(summary)})
    text = summary.read_text()
    assert text.startswith("An earlier") and "5,000 of 5,000 cases drifted" in text and len(text) < 2000
    assert len(ElementTree.parse(empty.root / "out/junit.xml").findall("*/testcase/failure")) == 5000


def test_any_limit_keeps_the_verdict_and_the_link():
    cases = [Judged(f"f/-/-/n={n}", Status.DRIFT) for n in range(5000)]
    causes = [cause(f"{'é' * 900}{case.id}", [case.id]) for case in cases]
    result = result_of(cases, causes, link="https://example.com/runs/1")
    for limit in (100, 400, 5000, 65_536):
        text = markdown.render(result, limit)
        assert len(text.encode()) <= limit
        assert text.startswith("## Goldens: fail") and text.endswith("(https://example.com/runs/1)\n")
    assert "4,970 more" in text


def test_an_emitters_words_stay_text():
    words = "`` ` <img src=x> @someone [a](b)\n\n# title\0\x1b\ud800\uffff ]]> ```"
    failed = Judged("f/-/-/-", Status.ERROR, outcome=Outcome("f/-/-/-", Failure(words, words)))
    causes = [cause(words, [failed.id], identity=1)]
    result = result_of([failed], causes, reach=words)
    page = ElementTree.fromstring(
        f"<p>{MarkdownIt().render(markdown.render(result))}</p>".replace("\uffff", "")
    )
    assert {element.tag for element in page.iter()} <= {"p", "h2", "h3", "ul", "li", "code", "strong"}
    assert all(element.tag == "code" for element in page.iter() if "@someone" in (element.text or ""))
    assert "<img src=x>" in ElementTree.fromstring(junit.render(result).encode()).find("*/*/error").text


def test_a_run_that_cannot_start_leaves_no_earlier_pass(blessed):
    options = ("--junit", "junit.xml", "--markdown", "summary.md")
    blessed.check(*options, code=0)
    blessed.write("golden.toml", "archs = 3")
    blessed.check(*options, code=2)
    assert ElementTree.parse(blessed.root / "junit.xml").getroot().get("errors") == "1"
    assert "could not run" in (blessed.root / "summary.md").read_text()
