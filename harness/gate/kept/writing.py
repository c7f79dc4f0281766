"""Keeping a failed check's result. parts.py describes the file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import batched

from harness import limits, packs
from harness.causes.evidence.machine_code import assembly_path
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.in_full import case_notes, diffed_case
from harness.causes.pairs import excerpts
from harness.errors import GoldenError
from harness.gate.explain import keeping
from harness.gate.kept import latest, parts
from harness.gate.kept.sources import Basis
from harness.gate.result import Result
from harness.gate.run import Run
from harness.outcomes import size_of
from harness.packs import PackWriter
from harness.pins import file
from harness.pins.verdict import Judged, Status

_NOTES_TOGETHER = 4096
_CASES_TOGETHER, _BYTES_TOGETHER = 64, 1 << 20


def keep(run: Run, result: Result, extent: Extent, basis: Basis) -> None:
    """It is a convenience, so a folder that cannot be written changes no verdict."""
    with suppress(OSError, GoldenError):
        with packs.writing(run.project.state(), limits.RESULTS) as pack:
            explanation = result.explanation
            changed = [case for case in explanation.verdict.cases if not _is_as_pinned(case)]
            _put_causes(pack, run, explanation)
            _put_rest(pack, run, result)
            head = parts.Head(
                datetime.now(),
                run.selection.patterns,
                result.scope.without_engines,
                result.caveats,
                extent,
                basis,
                first_notes=list(_put_notes(pack, explanation)),
                first_cases=list(_put_cases(pack, explanation, changed)),
            )
            pack.put(parts.HEAD, head)
        latest.forget(run.project)  # A check that ran beside this one may have left its own.
        latest.link(run.project).symlink_to(pack.path.name)


def _is_as_pinned(case: Judged) -> bool:
    return case.status is Status.MATCH and not case.violations


def _put_causes(pack: PackWriter, run: Run, explanation: Explanation) -> None:
    diffed = set()
    for cause in explanation.causes:
        diffed.add(case := diffed_case(explanation, cause))
        shown = cause, explanation.reach[cause.id], explanation.tallies[cause.id], case
        pack.put((parts.CAUSE, cause.id), shown)
    pairs = [explanation.pairs[case] for case in diffed if case]
    for case, excerpt in excerpts(pairs, keeping(run.project, run.session)):
        pack.put((parts.DIFF, case), excerpt)


def _put_notes(pack: PackWriter, explanation: Explanation) -> Iterator[str]:
    notes = case_notes(explanation, sorted(explanation.causes_of))
    for number, batch in enumerate(batched(notes, _NOTES_TOGETHER, strict=False)):
        pack.put((parts.NOTES, number), dict(batch))
        yield batch[0][0]


def _put_cases(pack: PackWriter, explanation: Explanation, cases: Sequence[Judged]) -> Iterator[str]:
    for number, batch in enumerate(_batches(sorted(cases, key=lambda case: case.id))):
        found = {c.id: (c, explanation.pairs.get(c.id), explanation.evidence.get(c.id)) for c in batch}
        pack.put((parts.CASES, number), found, parts.WITH_TEXTS)
        yield batch[0].id


def _batches(cases: Sequence[Judged]) -> Iterator[list[Judged]]:
    batch, size = list[Judged](), 0
    for case in cases:
        batch.append(case)
        size += size_of(case.outcome.artifact.path) if case.outcome and case.outcome.artifact else 0
        if len(batch) == _CASES_TOGETHER or size > _BYTES_TOGETHER or case is cases[-1]:
            yield batch
            batch, size = [], 0


def _put_rest(pack: PackWriter, run: Run, result: Result) -> None:
    drift = result.drift
    code = [each.machine_code for each in drift.evidence.values() if each.machine_code]
    assemblies = {digest for each in code for digest in (each.old, each.new) if digest}
    for digest in assemblies:
        pack.put((parts.ASSEMBLY, digest), assembly_path(run.session, digest).read_bytes())
    bare = replace(drift, verdict=replace(drift.verdict, cases=[]), causes=[], pairs={}, evidence={})
    rest = {
        "result": replace(result, drift=bare, cache=None),
        "causes": [cause.id for cause in drift.causes],
        "matching": [case.id for case in drift.verdict.cases if _is_as_pinned(case)],
        "pins": {family: file.render(family, each) for family, each in run.pinned.items()},
        "catalogs": run.plan.catalogs,
        "assemblies": assemblies,
    }
    pack.put(parts.REST, rest)
