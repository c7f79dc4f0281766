"""`rebless --approved`: the drift that a reviewer has approved, and nothing else."""

from dataclasses import dataclass

from harness import ids
from harness.gate.review.api_models import CHECKOUT, Review
from harness.gate.review.base import returns
from harness.gate.review.client import Client
from harness.gate.review.proposing import propose
from harness.gate.run import Run
from harness.history.git import Repository
from harness.history.revspec import resolve


@dataclass(frozen=True)
class Approved:
    cases: set[str]
    open: list[str]  # Changed cases, and families with changed rules, that nobody has approved.
    reviews: list[Review]

    @property
    def reason(self) -> str:
        return "\n".join(
            f"Approved by {review.account} in {review.url}" + f": {review.comment}" * bool(review.comment)
            for review in self.reviews
        )


def approved(run: Run, client: Client, base: str | None) -> Approved:
    proposed, repository = propose(run, run.pinned), Repository.of(run.project.root)
    if repository and client.project != CHECKOUT:  # A checkout's own approvals last for one run.
        tip = resolve(repository, base) if base else repository.head
        proposed = proposed.returning(returns(repository, [tip], proposed.proposals, proposed.rules))
    unsound = {case.id for case in run.verdict.cases if case.is_unsound}
    changes = [each.change for each in proposed.proposals if each.change.subject not in unsound]
    found = client.approvals(change.key for change in changes)
    keys = set(found.approved)
    waiting = {change.subject for change in changes if change.key not in keys}
    taken = {change.subject for change in changes} - waiting
    # A pin file's rules come with its cases: none without them, and with them those that did not change.
    cases = {
        case.id
        for case in run.verdict.cases
        if (case.id in taken or ids.family_of(case.id) in taken) and not case.is_unsound
        if waiting.isdisjoint((case.id, ids.family_of(case.id)))
    }
    return Approved(cases, sorted(waiting), found.reviews)
