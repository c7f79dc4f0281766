"""`rebless --approved`: the drift that a reviewer has approved, and nothing else."""

from dataclasses import dataclass

from harness.gate.review.api_models import Review
from harness.gate.review.base import returns
from harness.gate.review.client import Client
from harness.gate.review.proposing import covered, propose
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
            f"Approved by {review.account} in {review.url}"
            + (f": {review.comment}" if review.comment else "")
            for review in self.reviews
        )


def approved(run: Run, client: Client, base: str | None) -> Approved:
    proposed, repository = propose(run, run.pinned), Repository.of(run.project.root)
    if repository:
        tip = resolve(repository, base) if base else repository.head
        proposed = proposed.returning(returns(repository, tip, proposed.proposals, proposed.rules))
    found = client.approvals(each.change.key for each in proposed.sound(run))
    return Approved(*covered(run, proposed, set(found.approved)), found.reviews)
