"""Compares what each surface says of one check."""

import json
import re
from dataclasses import dataclass
from xml.etree import ElementTree

from pydantic import TypeAdapter

from harness.causes.evidence.tally import Tally
from harness.report.evidence import evidence_lines, risk_words

from .conftest import Document

WORDS = {  # By verdict: the exit status, the terminal's word and the HTML report's.
    "pass": (0, "PASS", "Passed"),
    "fail": (1, "FAIL", "Failed"),
    "pending": (3, "REVIEW", "Awaits review"),
}


def squeezed(text):
    return " ".join(text.split())


@dataclass
class Seen:
    report: dict
    terminal: str
    texts: dict  # The words of each report.

    @property
    def causes(self):
        return [cause["id"] for cause in self.report["causes"]]


def check(project, *arguments, verdict, env=None):
    """One check that writes every report. Each must agree with the JSON."""
    out = project.root.parent / "reports"
    options = [word for name in ("json", "junit", "markdown", "html") for word in (f"--{name}", out / name)]
    status, word, badge = WORDS[verdict]
    terminal = project.check(*arguments, *map(str, options), code=status, env=env).out
    report, junit = json.loads((out / "json").read_text()), ElementTree.parse(out / "junit").getroot()
    texts = {
        "terminal": squeezed(terminal),
        "junit": squeezed(" ".join(junit.itertext())),
        "markdown": squeezed((out / "markdown").read_text()),
        "html": Document((out / "html").read_text()).words,
    }
    assert report["verdict"] == verdict
    assert terminal.startswith(f"{word}  {report['summary']} (")
    assert badge in texts["html"] and ("Passed" in texts["html"]) == (verdict == "pass")
    assert (junit.get("failures") == junit.get("errors") == "0") == (verdict == "pass")
    assert texts["markdown"].startswith("## Goldens: pass") == (verdict == "pass")
    for surface, text in texts.items():
        for words in (report["summary"], *report["caveats"], *(cause["id"] for cause in report["causes"])):
            assert squeezed(words) in text, surface
    for surface in ("junit", "markdown", "html"):
        assert all(cause["reach"] in texts[surface] for cause in report["causes"]), surface
    return Seen(report, terminal, texts)


def agrees(seen, detail, page):
    """The API's answer and the run's page agree with the gate, down to each line of evidence."""
    report = seen.report
    assert (detail["verdict"], detail["caveats"]) == (report["verdict"], report["caveats"])
    assert [cause["id"] for cause in detail["causes"]] == seen.causes
    if table := report["kernels"]:
        assert detail["kernels"] == table
        assert all(row["case"] in page.words for row in table["rows"][:1])
    assert all(squeezed(caveat) in page.words for caveat in report["caveats"])
    assert [(group["faults"][0]["name"], group["cases"]) for group in detail["faults"]] == [
        (fault["name"], len(fault["cases"])) for fault in report["faults"]
    ]
    for fault in report["faults"]:
        assert all(case in page.words for case in fault["cases"])
    for ours, theirs in zip(report["causes"], detail["causes"], strict=True):
        tally = TypeAdapter(Tally).validate_python(theirs["evidence"])
        assert ours["summary"] == theirs["summary"]
        assert re.sub(r" \([^()]*(inherited|approved|rejected)\)", "", ours["reach"]) == theirs["reach"]
        assert (ours["risk"], ours["risks"], len(ours["cases"])) == (tally.risk, tally.risks, tally.cases)
        assert ours["behaviour"] == tally.behaviours
        for words in (ours["id"], theirs["reach"], risk_words(tally).capitalize()):
            assert words in page.words
        for line in evidence_lines(tally):
            assert squeezed(str(line)) in page.words
            for surface in ("junit", "html"):
                assert squeezed(str(line)) in seen.texts[surface], surface
            assert squeezed(str(line))[:300] in seen.texts["markdown"]
            if report["verdict"] != "pass" and not tally.risk.is_harmless:
                assert squeezed(str(line)) in seen.texts["terminal"]
