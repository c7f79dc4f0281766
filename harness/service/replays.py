"""Keeping a fork from reusing an approval that a revert has ended.

A change's key has a count of the trunk's reverts. A fork's own code could claim any count, even one that a
future revert will make true, so its claim is dropped. Its changes get the count that the trunk's job last
reported, which is never too high.

That count is too low if the trunk's job has yet to see a revert. So an approval counts for a fork only if the
trunk has left that pin alone since the last run that held the approved change. Otherwise the fork's change
gets a count that no gate would give, so that it is reviewed again.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection, func, select

from harness.gate.review.api_models import RunUpload
from harness.pins.db.connection import among
from harness.service.analysis import ShownChange
from harness.service.models import ChangeRow, RunChangeRow, RunRow, StanceRow

Untouched = Callable[[str, str], bool]
"""Takes a commit and a case or family. Says whether the trunk is known to have kept its pin ever since."""

_FRESH = 1 << 20  # What the server adds to a count. It is more reverts than any case has.


def shed_doubtful_approvals(
    connection: Connection,
    project: str,
    upload: RunUpload,
    shown: Mapping[str, ShownChange],
    untouched: Untouched,
) -> None:
    """Raises the count of each change in `shown`, until no approval that may have ended would count."""
    approved = _last_bases(connection, project, list(shown))
    for subject, each in shown.items():
        change, shortcut = each.proposal.change, each.proposal.shortcut
        # A chain's links start from these pins.
        starts = {change.blessing, (shortcut or change).blessing}
        starts.update(pin.partition(" ")[2] for pin in upload.via.get(subject, ()))
        count = change.returns
        while not all(
            base and untouched(base, subject) for start, base in approved[subject, count] if start in starts
        ):
            count += _FRESH
        each.proposal = each.proposal.returning({subject: count})


def _last_bases(
    connection: Connection, project: str, subjects: Sequence[str]
) -> Mapping[tuple[str, int], list[tuple[str, str | None]]]:
    """By subject and count, each change that has an approval: its old blessing, and its last run's base."""
    last = select(func.max(RunChangeRow.run_id)).where(RunChangeRow.change_id == ChangeRow.id)
    is_approved = select(StanceRow).where(StanceRow.change_id == ChangeRow.id, StanceRow.approves).exists()
    query = select(ChangeRow.subject, ChangeRow.returns, ChangeRow.blessing, RunRow.base)
    query = query.outerjoin(RunRow, RunRow.id == last.correlate(ChangeRow).scalar_subquery())
    query = query.where(ChangeRow.project == project, among(connection, ChangeRow.subject, subjects))
    found = defaultdict(list)
    for subject, count, blessing, base in connection.execute(query.where(is_approved)):
        found[subject, count].append((blessing, base))
    return found
