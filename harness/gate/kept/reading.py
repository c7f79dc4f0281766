"""Opening a kept result. Whatever is not there or is damaged raises `packs.Missing`."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness import ids, limits, packs
from harness.causes.explanation import Explanation
from harness.causes.in_full import CaseNote, CauseInFull
from harness.causes.kept_diffs import of_excerpt
from harness.gate.kept import latest, parts
from harness.outcomes import Outcome
from harness.packs import Missing, Pack
from harness.pins import file
from harness.pins.verdict import Judged, Status, Verdict
from harness.project.config import STATE, Project
lazy from harness.causes.evidence.machine_code import assembly_path
lazy from harness.emit.plan import plan
lazy from harness.gate.result import Result
lazy from harness.gate.run import Run
lazy from harness.session import Session


class KeptResult:
    def __init__(self, pack: Pack) -> None:
        self._pack = pack
        self.head: parts.Head = pack.get(parts.HEAD)

    def cause(self, name: str) -> CauseInFull:
        cause, reach, tally, diffed = self._pack.get((parts.CAUSE, name))
        diff = of_excerpt(self._pack.get((parts.DIFF, diffed))) if diffed else None
        notes: dict[str, CaseNote] = {}
        for case in cause.cases:
            if case not in notes:
                notes |= self._pack.get((parts.NOTES, bisect_right(self.head.first_notes, case) - 1))
        return CauseInFull(cause, reach, tally, diff, notes)

    def case(self, name: str, folder: Path) -> Explanation:
        """Of one case that has a cause. It writes the texts into `folder`."""
        note = self._pack.get((parts.NOTES, bisect_right(self.head.first_notes, name) - 1)).get(name)
        found = self._cases(bisect_right(self.head.first_cases, name) - 1, folder).get(name)
        if not (note and found):
            raise Missing
        judged, pair, evidence = found
        causes = [replace(self._pack.get((parts.CAUSE, each))[0], cases=(name,)) for each in note.causes]
        return Explanation(
            Verdict([judged]), causes, {name: pair} if pair else {}, {}, {name: evidence} if evidence else {}
        )

    def whole(self, project: Project, session: Session) -> tuple[Run, Result]:
        """As the check had them, but with no text for a case that matches its pin."""
        rest, folder = self._pack.get(parts.REST), session.folder()
        pinned = {family: file.parse(family, text, family) for family, text in rest["pins"].items()}
        cases, pairs, evidence = [], dict[str, Any](), dict[str, Any]()
        for name in rest["matching"]:
            pin = pinned[ids.family_of(name)].pins[name]
            cases.append(Judged(name, Status.MATCH, pin, Outcome(name, pin.content)))
        for number in range(len(self.head.first_cases)):
            for name, (judged, pair, found) in self._cases(number, folder).items():
                cases.append(judged)
                pairs |= {name: pair} if pair else {}
                evidence |= {name: found} if found else {}
        for digest in rest["assemblies"]:
            (path := assembly_path(session, digest)).parent.mkdir(exist_ok=True)
            path.write_bytes(self._pack.get((parts.ASSEMBLY, digest)))
        result: Result = rest["result"]
        verdict = replace(result.drift.verdict, cases=sorted(cases, key=lambda case: case.id))
        causes = [self._pack.get((parts.CAUSE, name))[0] for name in rest["causes"]]
        drift = replace(result.drift, verdict=verdict, causes=causes, pairs=pairs, evidence=evidence)
        selection, left_out = ids.Selection(result.scope.patterns), frozenset(result.scope.without_engines)
        run = Run(project, session, plan(rest["catalogs"]), selection, pinned, verdict, left_out)
        return run, replace(result, drift=drift)

    def _cases(self, number: int, folder: Path) -> Any:
        return self._pack.get((parts.CASES, number), partial(parts.TextUnpickler, folder))


@contextmanager
def latest_result(project: Project) -> Iterator[KeptResult]:
    with packs.opened(latest.link(project)) as pack:
        yield KeptResult(pack)


@contextmanager
def result_with(project: Project, cause: str) -> Iterator[KeptResult]:
    """The newest that has this cause."""
    for path in limits.RESULTS.newest_first(project.root / STATE / limits.RESULTS.folder):
        if _has_cause(path, cause):
            with packs.opened(path) as pack:
                yield KeptResult(pack)
            return
    raise Missing


def _has_cause(path: Path, cause: str) -> bool:
    with suppress(Missing), packs.opened(path) as pack:
        return (parts.CAUSE, cause) in pack
    return False
