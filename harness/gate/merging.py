"""Merging shards. Their reports act as an executor, so the gate judges them like a run of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from harness import ids
from harness.emit.catalogs import portable
from harness.emit.local import local_pool
from harness.emit.protocol import Catalog, Description, Mode, Task
from harness.errors import GoldenError
from harness.gate import untracked
from harness.gate.check import CheckRequest, check
from harness.gate.result import Result
from harness.gate.shard_report import ShardReport, checkout, read
from harness.ids import Selection
from harness.outcomes import Content, Digests, Failure, Outcome, deciding
from harness.pins.goldens import Goldens
from harness.project.config import Project
from harness.session import Session
from harness.wording import listed

_ALIKE: dict[str, Callable[[ShardReport], object]] = {
    "number of shards": lambda report: report.shard.count,
    "patterns": lambda report: set(report.patterns),
    "engines left out": lambda report: report.without_engines,
    "families": lambda report: report.catalogs,
}


def check_shards(files: Sequence[Path], request: CheckRequest, project: Project, session: Session) -> Result:
    """Returns the result of the whole check. The shards' reports give its patterns and engines."""
    shards = [read(file) for file in files]
    _require_one_run(shards, checkout(project, Goldens(project.goldens).read_all()))
    if request.is_reviewed and (trusting := [each.name for each in shards if not each.for_review]):
        raise GoldenError(
            f"{trusting[0]} may have taken digests from the pins or the cache, so it cannot be reviewed. "
            "Run each shard with --for-review."
        )
    request = replace(request, patterns=shards[0].patterns, without_engines=shards[0].without_engines)
    result = check(request, project, session, lambda *where: nullcontext(_Merged(shards, *where)))
    return replace(result, merged_shards=len(shards))


def _require_one_run(reports: Sequence[ShardReport], here: Mapping[str, str | None]) -> None:
    first, seen = reports[0], dict[int, str]()
    for report in reports:
        differing = [what for what in here if report.checkout.get(what) != first.checkout.get(what)]
        differing += [what for what, of in _ALIKE.items() if of(report) != of(first)]
        if differing:
            raise GoldenError(
                f"{first.name} and {report.name} differ in their {differing[0]}. Merge the shards of one run."
            )
        if other := seen.get(report.shard.index):
            raise GoldenError(f"{other} and {report.name} are both shard {report.shard}. Give each once.")
        seen[report.shard.index] = report.name
    count = first.shard.count
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise GoldenError(f"shard {listed(missing)} is missing. Give the reports of all {count}.")
    for what, value in here.items():
        if first.checkout.get(what) != value:
            raise GoldenError(
                f"the shards and this checkout differ in their {what}. Merge in the checkout they ran on"
                + (f", {commit}." if (commit := first.checkout.get("commit")) else ".")
            )


@dataclass
class _Merged:
    reports: Sequence[ShardReport]
    project: Project
    session: Session

    def catalogs(self) -> Mapping[str, Catalog]:
        return self.reports[0].catalogs

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        families, selection = (
            next(iter(self.catalogs().values())).families,
            Selection(self.reports[0].patterns),
        )
        reported = {case: outcome for report in self.reports for case, outcome in report.outcomes.items()}
        again, doubted = [], self._doubted()
        for task in tasks:
            family = families[task.family]
            outputs = {
                n: case
                for n in family.outputs_on(task.arch)
                if (case := ids.output_id(task.id, n)) in selection
            }
            if missing := [case for case in outputs.values() if case not in reported]:
                raise GoldenError(f"no shard has the case {missing[0]}. Run the shards again.")
            needs = (_needs_text(reported[case], task.pinned.get(n), family) for n, case in outputs.items())
            if any(needs) or not doubted.isdisjoint(outputs.values()):
                again.append(task)
            else:
                yield [reported[case] for case in outputs.values()]
        if again:
            with local_pool(self.project, self.session) as pool:
                if portable(pool.catalogs()) != self.catalogs():
                    raise GoldenError(
                        "this checkout has other families than the shards. Merge where they ran."
                    )
                for outcomes in pool.run(again, mode):
                    yield [_confirmed(reported[each.id], each) for each in outcomes if each.id in reported]

    def _doubted(self) -> set[str]:
        """The cases of shards that had other files. One may be only a log, so emitting again decides."""
        is_in_git = bool(self.reports[0].checkout.get("commit"))
        here = untracked.digests(self.project, is_in_git)
        stale = (each for each in self.reports if untracked.may_be_stale(each.untracked, here, is_in_git))
        return {case for report in stale for case in report.outcomes}


def _needs_text(outcome: Outcome, pinned: Content | None, family: Description) -> bool:
    if outcome.violations:
        return True
    found = outcome.content
    is_pinned = pinned is not None and deciding(pinned, family.exact) == deciding(found, family.exact)
    return isinstance(found, Digests) and not is_pinned


def _confirmed(reported: Outcome, emitted: Outcome) -> Outcome:
    """The second emission only supplies the text. A fault that the shard reported always stays."""
    if isinstance(reported.content, Failure):
        return reported
    if emitted.content == reported.content:
        return emitted if emitted.violations else replace(emitted, violations=reported.violations)
    if isinstance(emitted.content, Failure):
        message = f"the merge needs to emit it again, and cannot: {emitted.content.message}"
        return replace(reported, content=Failure(message, emitted.content.detail))
    message = (
        "it gives other bytes here than in its shard. "
        "Run the shards again on these sources and like machines, and scrub what varies."
    )
    return replace(reported, content=Failure(message))
