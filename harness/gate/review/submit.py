"""Putting a run of the gate up for review."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness import ids
from harness.causes.evidence.gather import with_evidence
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.errors import GoldenError
from harness.gate.explain import OldTexts, explain
from harness.gate.result import Result
from harness.gate.review.base import BasePins, base_at, returns
from harness.gate.review.collect import collect
from harness.gate.review.groups import verdict_of
from harness.gate.review.origin import origin
from harness.gate.review.proposing import edited_unseen, propose
from harness.gate.review.trunk_line import with_line
from harness.gate.run import Run
from harness.history import ci
from harness.history.git import Repository, git
from harness.history.revspec import fetch_command, is_ancestor
from harness.outcomes import UNKNOWN, Digests
from harness.pins.changes import Proposal
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.project.config import Project
lazy from harness.gate.review.old_texts import old_texts

if TYPE_CHECKING:  # Saving a run needs no HTTP.
    from harness.gate.review.client import Client


@dataclass(frozen=True)
class Submission:
    """What is known before anything is emitted, so that a bad URL, token or base fails at once."""

    client: Client | None  # None if the run is only to be saved.
    file: Path | None  # Where to save the run.
    pinned: dict[str, FamilyPins]
    base: BasePins
    trunk: bool
    # The trunk's pins whose text the server lacks. After a compiler upgrade nothing could emit it again.
    lacking: frozenset[str]

    def needs_text(self, case: str) -> bool:
        return case in self.lacking or self.is_repinned(case)

    def is_repinned(self, case: str) -> bool:
        family = ids.family_of(case)
        at_base, here = self.base.pinned.get(family), self.pinned[family]
        return at_base is not here and (not at_base or at_base.pins.get(case) != here.pins[case])

    def old_texts(self, run: Run) -> OldTexts | None:
        if not self.client:
            return None
        return partial(old_texts, run, self.client)

    def reviewed(self, run: Run, result: Result, extent: Extent) -> Result:
        """`result`, with what the run re-pinned and with the server's answer."""
        base = self.base
        proposed = propose(run, base.pinned, edited_unseen(run, base))
        proposed = proposed.returning(returns(base.repository, base.tip, proposed.proposals, proposed.rules))
        if repinned := [each for each in proposed.proposals if each.pinned]:
            explanation = self._explained(run, repinned, {cause.id for cause in result.drift.causes})
            result = replace(
                result, repinned=with_evidence(explanation, run.project.llvm, run.session, extent)
            )
        bundle = collect(run, proposed, result, base, origin(run.project, base, self.trunk), self.lacking)
        if self.trunk and not (bundle.run.origin.dirty or bundle.run.patterns):
            known = self.client.trunk_commits() if self.client else ()
            bundle = with_line(bundle, base.repository, known)
        if self.file:
            bundle.save(self.file)
        if not self.client:
            return result
        review = self.client.upload(bundle, progress=run.session.progress)
        return replace(result, review=review, target=base.tip)

    def _explained(self, run: Run, repinned: list[Proposal], taken_ids: Set[str]) -> Explanation:
        verdict = verdict_of(
            repinned,
            {case.id: case.outcome for case in run.verdict.cases if case.outcome},
            lambda family: family in run.plan.families and run.plan.families[family].exact,
            lambda family: filter(run.selection.__contains__, self.pinned[family].pins),
        )
        return explain(replace(run, pinned=self.base.pinned, verdict=verdict), self.old_texts(run), taken_ids)


def begin(
    project: Project, server: str | None, file: Path | None, revision: str | None, trunk: bool
) -> Submission:
    if file and file.is_file():
        file.unlink()  # An earlier run's file must not be uploaded for this one.
    client = None
    if server is not None:
        from harness.gate.review.client import Client

        client = Client(server)
    context, repository = ci.context(), Repository.of(project.root)
    trunk, revision = trunk or context.is_trunk, revision or context.base
    if not (revision or (trunk and client)):
        raise GoldenError(
            "review needs a base, to tell which pins are new. Add --base REV, or on the trunk --trunk."
        )
    if not repository:
        raise GoldenError(
            "review compares pins with those of a base commit. Commit the project to git first."
        )
    passed = client.passed_on_trunk() if client else []
    # Once the trunk has passed, it no longer chooses its own base.
    is_chosen = revision and not (trunk and passed)
    base = revision if revision and is_chosen else _last_passed(repository, passed)
    pinned = Goldens(project.goldens).read_all()
    lacking = _lacking(client, pinned) if client and trunk else frozenset[str]()
    return Submission(client, file, pinned, base_at(project, repository, base, pinned), trunk, lacking)


def _lacking(client: Client, pinned: dict[str, FamilyPins]) -> frozenset[str]:
    raw = {
        case: pin.content.raw
        for file in pinned.values()
        for case, pin in file.pins.items()
        if isinstance(pin.content, Digests) and pin.content.raw != UNKNOWN
    }
    missing = set(client.missing(sorted(set(raw.values()))))
    return frozenset(case for case, digest in raw.items() if digest in missing)


def _last_passed(repository: Repository, passed: list[str]) -> str:
    # The server lists passes in the order of their runs, but an older commit may have been run again.
    recent = git(repository.top, "rev-list", "--first-parent", "-n", "1000", repository.head, "--").split()
    age = {commit: number for number, commit in enumerate(recent)}
    # A commit is its own base only as a last resort, or a second run would not notice a revoked approval.
    for commit in sorted(passed, key=lambda each: (each == repository.head, age.get(each, len(age)))):
        if is_ancestor(repository, commit):
            return commit
    if passed and repository.is_shallow():
        raise GoldenError(f"the clone lacks the last commit that passed. Run: {fetch_command(repository)}")
    if passed:
        raise GoldenError(
            "no commit that the server has passed is in this one's history. "
            "If history was rewritten, have an operator run `golden admin restart-trunk`."
        )
    raise GoldenError(
        "the server has passed no earlier commit of the trunk. Start it off once, from CI, with "
        "--trunk --base REV, where REV has pins that need no review."
    )
