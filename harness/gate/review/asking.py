"""Putting a run of the gate up for review."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness import ids
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.errors import GoldenError
from harness.gate.review.base import BasePins, base_at, returns
from harness.gate.review.bundle import Bundle
from harness.gate.review.collect import collect, explain_proposals
from harness.gate.review.origin import origin
from harness.gate.review.proposing import edited_unseen, propose
from harness.gate.run import Run
from harness.history import ci
from harness.history.git import GitError, Repository, git
from harness.history.revspec import fetch_command
from harness.outcomes import UNKNOWN, Digests
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.project.config import Project

if TYPE_CHECKING:  # Saving a run needs no HTTP.
    from harness.gate.review.client import Client


@dataclass(frozen=True)
class Question:
    """What is known before anything is emitted, so that a bad URL, token or base fails at once."""

    client: "Client | None"  # None if the run is only to be saved.
    pinned: dict[str, FamilyPins]
    base: BasePins
    trunk: bool
    # The trunk's pins whose text the server lacks. After a compiler upgrade nothing could emit it again.
    lacking: frozenset[str]

    def needs_text(self, case: str) -> bool:
        if case in self.lacking:
            return True
        family = ids.family_of(case)
        at_base, here = self.base.pinned.get(family), self.pinned[family]
        return at_base is not here and (not at_base or at_base.pins.get(case) != here.pins[case])


def question(project: Project, client: "Client | None", revision: str | None, trunk: bool) -> Question:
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
    return Question(client, pinned, base_at(project, repository, base, pinned), trunk, lacking)


def _lacking(client: "Client", pinned: dict[str, FamilyPins]) -> frozenset[str]:
    raw = {
        case: pin.content.raw
        for file in pinned.values()
        for case, pin in file.pins.items()
        if isinstance(pin.content, Digests) and pin.content.raw != UNKNOWN
    }
    missing = set(client.missing(sorted(set(raw.values()))))
    return frozenset(case for case, digest in raw.items() if digest in missing)


def _last_passed(repository: Repository, passed: list[str]) -> str:
    for commit in passed:
        with suppress(GitError):
            git(repository.top, "merge-base", "--is-ancestor", commit, repository.head)
            # A commit is not its own base, or a revoked approval would go unnoticed on a second run.
            if commit != repository.head or commit == passed[-1]:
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


def bundled(run: Run, gate: Explanation, asked: Question, extent: Extent) -> tuple[Bundle, Explanation]:
    """The run, and an explanation of what in it is not yet approved."""
    base = asked.base
    excused = gate.inherited or () if gate.allows_inherited else ()
    proposed = propose(run, base.pinned, excused, edited_unseen(run, base))
    proposed = proposed.returning(returns(base.repository, base.tips, proposed.proposals, proposed.rules))
    keys = [each.change.key for each in proposed.proposals]
    approved: Container[str] = set(asked.client.approvals(keys).approved) if asked.client and keys else ()
    is_all_drift = keys and not any(each.pinned for each in proposed.proposals)
    explanation = gate if is_all_drift else explain_proposals(run, proposed, approved, extent)
    source = origin(run.project, base, asked.trunk)
    return collect(run, proposed, explanation, base, source, gate.passed, asked.lacking), explanation


def drift_alone(run: Run, gate: Explanation) -> Bundle:
    """A failed run against its own pins, for `golden serve`."""
    return collect(run, propose(run, run.pinned), gate, None, origin(run.project, None, False), gate.passed)
