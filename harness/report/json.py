"""The JSON report. docs/formats.md describes it."""

import json
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from harness.causes.explanation import Explanation
from harness.gate.result import Result
from harness.outcomes import Content, Failure, Refusal
from harness.pins.verdict import Judged
lazy from harness.causes.evidence.kernels import kernel_table

if TYPE_CHECKING:
    from harness.causes.evidence.model import Evidence, MachineCode
    from harness.causes.evidence.tally import Tally
    from harness.causes.grouping.cause import Cause

Json = dict[str, Any]


def render(result: Result) -> str:
    """With what only a check of a project has."""
    found = report(result) | {
        "review": result.review.model_dump(mode="json") if result.review else "not checked",
        "without_engines": result.scope.without_engines,
    }
    parts = {
        "cache": result.cache and result.cache.json(),
        "shard": result.for_merge,
        "shards": result.merged_shards,
    }
    return json.dumps(found | {name: part for name, part in parts.items() if part}) + "\n"


def could_not_run(message: str) -> str:
    return json.dumps({"verdict": "error", "error": message, "cases": [], "causes": []}) + "\n"


def report(result: Result) -> Json:
    verdict = result.drift.verdict
    found: Json = {
        "verdict": result.verdict,
        "summary": result.summary,
        "caveats": result.caveats,
        "counts": Counter(case.status for case in verdict.cases),
        "cases": [_case(case, result) for case in verdict.cases],
        "causes": causes(result.explanation),
        "kernels": _kernels(result.explanation) if result.explanation.causes else None,
        "faults": [
            {
                "check": group.faults[0].check,
                "name": group.faults[0].name,
                "message": group.faults[0].message,
                "cases": list(dict.fromkeys(fault.case for fault in group.faults)),
            }
            for group in result.faults
        ],
        "changed_rules": {
            name: {"pinned": old, "now": new} for name, (old, new) in verdict.changed_rules.items()
        },
        "all_refused": verdict.all_refused,
    }
    if division := result.division:
        found["base"] = division.commit
        found["base_trouble"] = division.trouble or None
        found["allow_inherited"] = division.allowed
    return found


def _kernels(explanation: Explanation) -> Json:
    return asdict(kernel_table(explanation))


def causes(explanation: Explanation) -> list[Json]:
    return [_cause(cause, explanation) for cause in explanation.causes]


def content(found: Content | Failure) -> Json:
    if isinstance(found, Failure):
        return {"error": found.message, "detail": found.detail}
    return (
        {"refused": found.reason}
        if isinstance(found, Refusal)
        else {"raw": found.raw, "canonical": found.canonical}
    )


def _case(case: Judged, result: Result) -> Json:
    explanation = result.explanation
    found: Json = {"id": case.id, "status": case.status}
    if result.division:
        found["inherited"] = case.id in result.inherited
    if case.outcome:
        found |= content(case.outcome.content)
    if case.pin and (not case.outcome or case.pin.content != case.outcome.content):
        found["pin"] = content(case.pin.content) | {"blessing": case.pin.blessing}
    if its_causes := explanation.causes_of.get(case.id):
        found["causes"] = [cause.id for cause in its_causes]
    if risk := explanation.risks.get(case.id):
        found["risk"] = risk
    if evidence := explanation.evidence.get(case.id):
        found |= _probes(case.id, evidence)
    if case.violations:
        found["violations"] = [
            {"check": v.check, "name": v.name, "message": v.message} for v in case.violations
        ]
    return found


def _cause(cause: Cause, explanation: Explanation) -> Json:
    tally = explanation.tallies[cause.id]
    return {
        "id": cause.id,
        "summary": cause.summary,
        "risk": tally.risk,
        "risks": tally.risks,
        "behaviour": tally.behaviours,
        "dangers": [{"danger": words, "cases": count, "case": case} for words, count, case in tally.dangers],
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
        "evidence": _evidence(cause, tally, explanation) if tally.compiled or tally.not_verified else None,
    }


def _probes(case: str, evidence: Evidence) -> Json:
    found: Json = {}
    if evidence.dangers:
        found["dangers"] = [danger.words for danger in evidence.dangers]
    if behaviour := evidence.without_picture().behaviour:
        found["behaviour"] = behaviour.to_json() | {"command": behaviour.command(case)}
    if code := evidence.machine_code:
        found["machine_code"] = {
            "toolchain": code.toolchain,
            "identical": code.identical,
            "summary": code.summary,
            "dangers": code.dangers,
            "slower": code.slower,
            "unseen": code.unseen or None,
            "caveats": code.caveats,
            "source": code.source or None,
            "kernels": code.change.kernels if code.change else {},
        }
    return found


def _evidence(cause: Cause, tally: Tally, explanation: Explanation) -> Json:
    """The machine code of every case that was compiled, the worst first."""
    found = ((case, explanation.evidence.get(case)) for case in cause.cases)
    code: list[tuple[str, MachineCode]] = [(c, e.machine_code) for c, e in found if e and e.machine_code]
    code.sort(key=lambda each: each[1].severity, reverse=True)
    return {
        "examined": tally.compiled,
        "of": tally.cases,
        "toolchains": tally.toolchains,
        "rejected": [{"case": case, "message": each.summary} for case, each in code if each.rejected],
        "changes": [
            {"case": case, "summary": each.summary, **asdict(each.change)}
            for case, each in code
            if each.change
        ],
        "other_causes": tally.other_causes,
        "not_verified": [{"reason": reason, "cases": count} for reason, count in tally.not_verified.items()],
    }
