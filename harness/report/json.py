"""The JSON report. docs/formats.md describes it."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from harness.causes.explanation import Explanation
from harness.outcomes import Content, Failure, Refusal
from harness.pins.verdict import Judged
from harness.report.summary import headline

if TYPE_CHECKING:
    from harness.causes.evidence import Evidence
    from harness.causes.grouping.cause import Cause

Json = dict[str, Any]


def report(explanation: Explanation) -> Json:
    verdict = explanation.verdict
    return {
        "verdict": "pass" if explanation.passed else "fail",
        "summary": headline(explanation),
        "counts": Counter(case.status for case in verdict.cases),
        "cases": [_case(case, explanation) for case in verdict.cases],
        "causes": [_cause(cause, explanation) for cause in explanation.causes],
        "changed_rules": {
            name: {"pinned": old, "now": new} for name, (old, new) in verdict.changed_rules.items()
        },
        "all_refused": verdict.all_refused,
    } | _base(explanation)


def _base(explanation: Explanation) -> Json:
    if explanation.inherited is None:
        return {}
    return {
        "base": explanation.base,
        "base_trouble": explanation.base_trouble or None,
        "allow_inherited": explanation.allows_inherited,
    }


def could_not_run(message: str) -> Json:
    return {"verdict": "error", "error": message, "cases": [], "causes": []}


def content(found: Content | Failure) -> Json:
    if isinstance(found, Failure):
        return {"error": found.message, "detail": found.detail}
    return (
        {"refused": found.reason}
        if isinstance(found, Refusal)
        else {"raw": found.raw, "canonical": found.canonical}
    )


def _case(case: Judged, explanation: Explanation) -> Json:
    found: Json = {"id": case.id, "status": case.status}
    if explanation.inherited is not None:
        found["inherited"] = case.id in explanation.inherited
    if case.outcome:
        found |= content(case.outcome.content)
    if case.pin and (not case.outcome or case.pin.content != case.outcome.content):
        found["pin"] = content(case.pin.content) | {"blessing": case.pin.blessing}
    if causes := explanation.causes_of.get(case.id):
        found["causes"] = [cause.id for cause in causes]
    if case.violations:
        found["violations"] = [
            {"check": v.check, "name": v.name, "message": v.message} for v in case.violations
        ]
    return found


def _cause(cause: "Cause", explanation: Explanation) -> Json:
    evidence = explanation.evidence.get(cause.id)
    return {
        "id": cause.id,
        "summary": cause.summary,
        "reach": explanation.reach[cause.id],
        "cases": cause.cases,
        "places": cause.places,
        "variants": [
            {"variant": name, "cases": len(ids), "case_ids": ids} for name, ids in cause.variants.items()
        ],
        "examples": [
            {
                "case": case,
                "section": example.rows[0].section if example.rows else "",
                "lines": [f"{row.sign} {row.text[:2000]}" for row in example.rows],
            }
            for case, example in cause.samples
        ],
        "evidence": _evidence(evidence) if evidence else None,
    }


def _evidence(evidence: "Evidence") -> Json:
    return {
        "examined": evidence.examined,
        "of": evidence.total,
        "rejected": [{"case": case, "message": message} for case, message in evidence.rejected],
        "changes": [{"case": case, "summary": c.summary(), **asdict(c)} for case, c in evidence.changes],
        "not_verified": [
            {"reason": reason, "cases": count} for reason, count in evidence.not_verified.items()
        ],
    }
