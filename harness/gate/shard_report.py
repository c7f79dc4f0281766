"""What a shard adds to its JSON report, and reading that back."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.emit import catalogs
from harness.emit.protocol import Catalog
from harness.emit.shard import Shard
from harness.emit.worker.imports import family_modules
from harness.errors import GoldenError
from harness.gate import untracked
from harness.gate.run import Run
from harness.history.git import Repository, git
from harness.outcomes import Content, Digests, Failure, Outcome, Refusal, Violation, encoded, sha256
from harness.pins import file
from harness.pins.file import FamilyPins
from harness.project.config import FILE, Project

FORMAT = 1


@dataclass(frozen=True)
class ShardReport:
    name: str
    shard: Shard
    checkout: Mapping[str, str | None]
    untracked: Mapping[str, str]
    patterns: tuple[str, ...]
    without_engines: frozenset[str]
    for_review: bool
    catalogs: Mapping[str, Catalog]
    outcomes: Mapping[str, Outcome]  # With no texts.


def checkout(project: Project, pinned: Mapping[str, FamilyPins]) -> dict[str, str | None]:
    """The facts that must be equal in all shards and the merge, under the names that errors use."""
    repository = Repository.of(project.root)
    edits = git(project.root, "diff-index", "--patch", "--full-index", "HEAD") if repository else ""
    modules = family_modules(project.families)  # Some may be untracked.
    return {
        "commit": repository.head if repository else None,
        "pins": sha256(encoded("".join(sha256(encoded(file.render(*e))) for e in sorted(pinned.items())))),
        "configuration": sha256(encoded((project.root / FILE).read_text("utf-8-sig"))),
        "uncommitted edits": sha256(encoded(edits)),
        "family modules": sha256(
            b"".join(name.encode() + p.read_bytes() for p, name in modules if p.exists())
        ),
    }


def section(run: Run, for_review: bool) -> dict[str, Any]:
    assert run.shard
    facts = checkout(run.project, run.pinned)
    return {
        "format": FORMAT,
        "index": run.shard.index,
        "count": run.shard.count,
        "checkout": facts,
        "untracked": untracked.digests(run.project, bool(facts["commit"])),
        "patterns": run.selection.patterns,
        "for_review": for_review,
        "catalogs": catalogs.to_json(catalogs.portable(run.plan.catalogs)),
        "cases": len(run.verdict.cases),
        "versions": {c.id: c.outcome.tools for c in run.verdict.cases if c.outcome and c.outcome.tools},
    }


def read(path: Path) -> ShardReport:
    name = os.fspath(path)
    try:
        report = json.loads(path.read_text("utf-8-sig"))
        if report["verdict"] == "error":
            raise GoldenError(f"{name} is of a run that gave no verdict: {report['error']}\nRun it again.")
        shard = report["shard"]
        if shard["format"] != FORMAT:
            raise GoldenError(f"{name} is from another version of golden-harness. Use one version for all.")
        outcomes = {case["id"]: _outcome(case) for case in report["cases"]}
        if len(outcomes) != shard["cases"]:
            raise ValueError
        for case, versions in shard["versions"].items():
            outcomes[case] = replace(outcomes[case], tools={name: str(v) for name, v in versions.items()})
        return ShardReport(
            name,
            Shard.parse(f"{shard['index']}/{shard['count']}"),
            dict(shard["checkout"]),
            dict(shard["untracked"]),
            tuple(map(str, shard["patterns"])),
            frozenset(report["without_engines"]),
            shard["for_review"] is True,
            catalogs.from_json(shard["catalogs"]),
            outcomes,
        )
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise GoldenError(
            f"{name} is not the whole report of a shard. Write one with: check-golden --shard I/N --json FILE"
        ) from None


def _outcome(case: dict[str, Any]) -> Outcome:
    content: Content | Failure
    if "error" in case:
        content = Failure(str(case["error"]), str(case["detail"]))
    elif "refused" in case:
        content = Refusal(str(case["refused"]))
    else:
        content = Digests(str(case["raw"]), str(case["canonical"]))
    violations = tuple(Violation(v["check"], v["name"], v["message"]) for v in case.get("violations", ()))
    return Outcome(str(case["id"]), content, violations=violations)
