"""A result that went through JSON gives the same reports, after its scratch folder has gone."""

from dataclasses import replace
from datetime import UTC, datetime

from harness.gate import serializing
from harness.gate.check import CheckRequest, check
from harness.gate.review.api_models import Review, RunDetail
from harness.project import config
from harness.report import json, junit, markdown
from harness.report.html import document
from harness.session import Session


def reports(result):
    return [view.render(result) for view in (json, junit, markdown, document)]


def test_a_result_survives_json(project, tmp_path):
    project.edit("golden.toml", "plain", "llvm22")
    project.bless("--evidence", "none")
    project.edit("compiler.py", "add nsw", "add")
    project.edit("compiler.py", "%sum, 3", "%sum, {5 if arch == 'gfx1151' else 3}")
    body = '    if case.params["n"] == 1: raise Refused("no")\n    assert case.arch == "gfx942"\n    return'
    project.edit("families/alpha.py", "    return", body)
    with Session.open(jobs=1) as session:
        result = check(CheckRequest(), config.load(project.root), session)
        assert result.faults and result.drift.evidence and len(result.drift.causes) > 2
        review = RunDetail(
            **dict.fromkeys(("id", "changes", "pending", "rejected", "set_aside"), 1),
            **dict.fromkeys(("head", "checked_out", "base")),
            url="https://golden.example/runs/1",
            verdict="fail",
            seen=datetime.now(UTC),
            complete=True,
            causes=[],
            rejections=[Review(account="reviewer", comment="It may wrap", url="")],
            faults=result.faults,
            caveats=[],
        )
        result = replace(result, review=review)
        expected, text = reports(result), serializing.dumps(result)
    assert not session.scratch.exists()
    assert reports(serializing.loads(text, tmp_path)) == expected
