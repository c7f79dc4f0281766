"""Gathering a run and its texts into a bundle."""

import math
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from compression import zstd
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from harness.causes.evidence.machine_code import assembly_path
from harness.causes.evidence.model import Evidence
from harness.causes.explanation import Explanation
from harness.errors import GoldenError
from harness.gate.faults import Fault
from harness.gate.result import Result
from harness.gate.review import emitted
from harness.gate.review.api_models import FORMAT, LONGEST_STRING, Origin, RunUpload
from harness.gate.review.base import BasePins, via
from harness.gate.review.bundle import Bundle
from harness.gate.review.origin import words
from harness.gate.review.proposing import Proposed
from harness.gate.run import Run
from harness.outcomes import Artifact, Digests, TextFile, encoded, sha256
from harness.pins import blessing, file
from harness.pins.goldens import Goldens
from harness.pins.verdict import Status

_MOST_PICTURES = 500


class BundledTexts(dict[str, Callable[[], bytes]]):
    def add(self, text: str) -> str:
        data = encoded(text)
        self[sha256(data)] = partial(zstd.compress, data)
        return sha256(data)

    def add_file(self, path: TextFile) -> str:
        self[digest := sha256(path.read_bytes())] = lambda: zstd.compress(path.read_bytes())
        return digest

    def add_artifact(self, artifact: Artifact) -> str:
        """Never the unscrubbed text: what a team scrubs stays with it."""
        if artifact.canonical:
            self.add_file(artifact.canonical)
        return self.add_file(artifact.path)


def collect(
    run: Run,
    proposed: Proposed,
    result: Result,
    base: BasePins | None,
    origin: Origin,
    lacking: Container[str] = (),
) -> Bundle:
    """`lacking` has the pinned cases whose text the server should get, though they did not change."""
    try:
        return _collect(run, proposed, result, base, origin, lacking)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:200]
        raise GoldenError(f"the run cannot be sent: {where}: {first['msg']}. Review it in parts.") from None


def _collect(
    run: Run,
    proposed: Proposed,
    result: Result,
    base: BasePins | None,
    origin: Origin,
    lacking: Container[str],
) -> Bundle:
    explanation = result.explanation
    texts, goldens = BundledTexts(), Goldens(run.project.goldens)
    pins = {family: texts.add(file.render(family, each)) for family, each in sorted(run.pinned.items())}
    base_pins = {
        family: pins[family] if each is run.pinned.get(family) else texts.add(file.render(family, each))
        for family, each in sorted((base.pinned if base else run.pinned).items())
    }
    named = {pin.blessing for each in run.pinned.values() for pin in each.pins.values()}
    named |= {each.old.blessing for each in proposed.proposals if each.old}
    records = [
        texts.add(blessing.render(goldens.read_blessing(each)))
        for each in sorted(named & goldens.blessing_ids())
    ]

    changed = {each.change.subject for each in proposed.proposals}
    blessed: dict[str, str] = {}
    for case in run.verdict.cases:
        is_offered = case.id in lacking and not case.fails
        if (case.id in changed or is_offered) and case.outcome and case.outcome.artifact:
            digest = texts.add_artifact(case.outcome.artifact)
            blessed |= {case.id: digest} if is_offered and case.status is Status.COSMETIC else {}
    were = {new: old for cause in explanation.causes for new, old in cause.renamed.items()}
    old_texts = {
        were.get(name, name): texts.add_artifact(pair.old)
        for name, pair in explanation.pairs.items()
        if name in changed
    }
    old_raw = {
        each.change.subject: each.old.content.raw
        for each in proposed.proposals
        if each.old and isinstance(each.old.content, Digests)
    }
    upload = RunUpload(
        format=FORMAT,
        origin=origin,
        passed=result.gate_passed,
        caveats=_sendable(result.caveats),
        cases=len(run.verdict.cases),
        patterns=list(run.selection.patterns),
        without_engines=sorted(run.without_engines),
        rules={family: dict(rules) for family, rules in sorted(proposed.rules.items())},
        former_rules={family: dict(rules) for family, rules in sorted(proposed.former_rules.items())},
        pins=pins,
        base_pins=base_pins,
        records=records,
        emitted=[texts.add(text) for text in emitted.texts_of(proposed.emitted)],
        faults=_sendable(list(_faults(result))),
        unrecorded=dict(run.verdict.unrecorded),
        inherited=sorted(result.inherited),
        allows_inherited=bool(result.excused),
        old_texts={case: digest for case, digest in old_texts.items() if digest != old_raw.get(case)},
        blessed_texts=blessed,
        returns={
            each.change.subject: each.change.returns for each in proposed.proposals if each.change.returns
        },
        via=via(base, proposed.proposals, proposed.rules) if base else {},
        evidence=_sendable(_evidence(run, explanation, texts)),
    )
    return Bundle(upload, texts)


def _faults(result: Result) -> Iterator[Fault]:
    """Only the first of a group keeps its detail, since pages show no other."""
    for group in result.faults:
        first, *others = group.faults
        yield replace(first.abridged(4000), detail=first.detail[-4000:])
        yield from (replace(fault.abridged(300), detail="") for fault in others)


def _evidence(run: Run, explanation: Explanation, texts: BundledTexts) -> dict[str, Evidence]:
    found: dict[str, Evidence] = {}
    riskiest_first = sorted(explanation.risks, key=lambda case: explanation.risks[case].rank)
    for case in filter(explanation.evidence.__contains__, riskiest_first):
        evidence = explanation.evidence[case]
        found[case] = evidence if len(found) < _MOST_PICTURES else evidence.without_picture()
        if code := evidence.machine_code:
            for digest in filter(None, (code.old, code.new)):
                texts.add_file(assembly_path(run.session, digest))
    return found


def _sendable(value: Any) -> Any:
    """Plain data whose strings are within the API's limit, and hold nothing that JSON cannot."""
    if isinstance(value, str):
        return words(value, LONGEST_STRING)
    if isinstance(value, list | tuple):
        return [_sendable(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return sys.float_info.max
    fields = vars(value) if is_dataclass(value) else value
    if isinstance(fields, Mapping):
        return {_sendable(name): _sendable(each) for name, each in fields.items()}
    return value
