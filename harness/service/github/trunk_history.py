"""Which pins the trunk has left alone since a commit, as GitHub tells it."""

from functools import cache

from harness import ids
from harness.errors import GoldenError
from harness.gate.review.base import steps
from harness.service.github.rest import GitHubError
from harness.service.github.snapshots import Snapshots


class TrunkHistory:
    def __init__(self, snapshots: Snapshots, tip: str) -> None:
        self._snapshots, self._tip = snapshots, tip
        self._touched = cache(self._read_touched)
        self._commits = cache(lambda since: [] if since == tip else list(snapshots.commits(since, tip)))

    def untouched(self, since: str, subject: str) -> bool:
        """Whether `since` and every later commit of the trunk are known to have the same pin."""
        touched = self._touched(since, ids.family_of(subject))
        return touched is not None and subject not in touched

    def _read_touched(self, since: str, family: str) -> set[str] | None:
        """None if GitHub lacks the commit, or if there is too much to read."""
        snapshots = self._snapshots
        try:
            listings = map(snapshots.pin_files, (since, self._tip, *self._commits(since)))
            files = {entry.sha if (entry := each.get(family)) else None: entry for each in listings}
            versions = (snapshots.pins(family, entry) for entry in files.values())
            first = next(versions)
            rules = {family: first.rules} if first else {}
            return {subject for other in versions for subject, _, _ in steps(family, first, other, rules)}
        except GitHubError as error:
            if error.status not in (404, 422):
                raise
        except GoldenError:
            pass
        return None
