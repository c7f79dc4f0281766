"""Gathering a run and its texts into a bundle."""

from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import zstandard

from harness import ids
from harness.causes.evidence import assemblies, with_evidence
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.gate.explain import explain
from harness.gate.review.api_models import Compiled, Fault, Origin, RunUpload
from harness.gate.review.base import BasePins, via
from harness.gate.review.bundle import Bundle
from harness.gate.review.origin import words
from harness.gate.review.proposing import Proposed
from harness.gate.run import Run
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.results import Rejected, Unavailable
from harness.outcomes import Artifact, encoded, render_content, sha256
from harness.pins import blessing, file
from harness.pins.changes import content_of
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged, Status, Verdict, status


class _Texts(dict[str, Callable[[], bytes]]):
    def add(self, text: str) -> str:
        data = encoded(text)
        self[sha256(data)] = partial(zstandard.compress, data)
        return sha256(data)

    def add_file(self, path: Path) -> str:
        self[digest := sha256(path.read_bytes())] = lambda: zstandard.compress(path.read_bytes())
        return digest

    def add_artifact(self, artifact: Artifact) -> str:
        """Never the unscrubbed text: what a team scrubs stays with it."""
        if artifact.canonical:
            self.add_file(artifact.canonical)
        return self.add_file(artifact.path)


def explain_proposals(run: Run, proposed: Proposed, approved: Container[str], extent: Extent) -> Explanation:
    """As the reviewer will see them. Approved ones are left out, which spares finding their old text."""
    here = {case.id: case for case in run.verdict.cases}
    cases = []
    for each in proposed.proposals:
        if not each.rules and each.change.key not in approved:
            case = here.get(each.change.subject) or Judged(each.change.subject, Status.REMOVED)
            cases.append(replace(case, pin=each.old, status=status(content_of(each.old), each.new)))
    explanation = explain(replace(run, verdict=Verdict(cases)))
    with Compilers(run.project.llvm) as compilers:
        return with_evidence(explanation, compilers, run.session, extent)


def collect(
    run: Run,
    proposed: Proposed,
    explanation: Explanation,
    base: BasePins | None,
    origin: Origin,
    passed: bool,
    lacking: Container[str] = (),
) -> Bundle:
    """`explanation` has the old texts and the evidence of the proposals."""
    texts, goldens = _Texts(), Goldens(run.project.goldens)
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
    upload = RunUpload(
        origin=origin,
        passed=passed,
        cases=len(run.verdict.cases),
        patterns=list(run.selection.patterns),
        without_engines=sorted(run.without_engines),
        rules={family: dict(rules) for family, rules in sorted(proposed.rules.items())},
        former_rules={family: dict(rules) for family, rules in sorted(proposed.former_rules.items())},
        pins=pins,
        base_pins=base_pins,
        records=records,
        emitted={
            case: render_content(content) if content else None for case, content in proposed.emitted.items()
        },
        faults=list(_faults(run.verdict)),
        old_texts={
            name: texts.add_artifact(pair.old) for name, pair in explanation.pairs.items() if name in changed
        },
        blessed_texts=blessed,
        returns={
            each.change.subject: each.change.returns for each in proposed.proposals if each.change.returns
        },
        via=via(base, proposed.proposals, proposed.rules) if base else {},
        evidence=_evidence(run, explanation, texts),
    )
    return Bundle(upload, texts)


def _faults(verdict: Verdict) -> Iterable[Fault]:
    for number, case in enumerate(case for case in verdict.cases if case.is_unsound):
        messages = [f"{each.check} {each.name}: {each.message}" for each in case.violations]
        message = case.failure.message if case.failure else "; ".join(messages)
        detail = case.failure.detail[-2000:] if case.failure and number < 50 else ""
        yield Fault(case=case.id, message=words(message, 300), detail=words(detail, 4000))


def _evidence(run: Run, explanation: Explanation, texts: _Texts) -> dict[str, Compiled]:
    """The compile cache answers, since all of these were compiled for the explanation."""
    wanted = {case for each in explanation.evidence.values() for case, _ in (*each.changes, *each.rejected)}
    for cause in explanation.causes:  # One case carries the reason why there is none.
        if (evidence := explanation.evidence.get(cause.id)) and not evidence.examined:
            wanted.update([case for case in cause.cases if case in explanation.pairs][:1])
    found = {}
    with Compilers(run.project.llvm) as compilers:
        for case in sorted(wanted):
            pair = explanation.pairs[case]
            toolchain = compilers.toolchain(ids.axes_of(case)[1]) if pair.kind == "llvm" else None
            name = (
                "the emitter"
                if toolchain is None
                else ""
                if isinstance(toolchain, Unavailable)
                else toolchain.description
            )
            match assemblies(pair, compilers):
                case Unavailable(reason):
                    found[case] = Compiled(toolchain=name, note=words(reason, 2000))
                case Rejected(message):
                    found[case] = Compiled(toolchain=name, note=words(message, 2000), rejected=True)
                case (old, new):
                    found[case] = Compiled(toolchain=name, old=texts.add(old), new=texts.add(new))
    return found
