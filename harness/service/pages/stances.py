"""The reviews that stand on a run's changes."""

from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, case, distinct, func, select

from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.service.models import AuditRow, RunChangeRow, StanceRow
from harness.service.run_changes import Member

DECISION = AuditRow.id, AuditRow.actor, AuditRow.action, AuditRow.comment, AuditRow.time, AuditRow.run_id


class StandingReview(NamedTuple):
    decision: AnyRow
    changes: int


_HELD = select().select_from(RunChangeRow).join(StanceRow, StanceRow.change_id == RunChangeRow.change_id)


def by_cause(connection: Connection, run_id: int) -> dict[str, list[StandingReview]]:
    """Oldest first. One made where a change was grouped otherwise stands on all its causes here."""
    causes = case((StanceRow.causes == RunChangeRow.causes, StanceRow.cause), else_=RunChangeRow.causes)
    query = _HELD.add_columns(causes, StanceRow.audit_id, func.count(distinct(StanceRow.change_id)))
    query = query.where(RunChangeRow.run_id == run_id).group_by(causes, StanceRow.audit_id)
    covered: dict[str, Counter[int]] = defaultdict(Counter)
    for named, entry, changes in connection.execute(query):
        for cause in named.split():
            covered[cause][entry] += changes
    entries = among(connection, AuditRow.id, set[int]().union(*covered.values()))
    decisions = {row.id: row for row in connection.execute(select(*DECISION).where(entries))}
    return {
        cause: [StandingReview(decisions[entry], changes) for entry, changes in sorted(counts.items())]
        for cause, counts in covered.items()
    }


def on(connection: Connection, member: Member) -> list[StandingReview]:
    """Oldest first."""
    entries = select(StanceRow.audit_id).where(StanceRow.change_id == member.id)
    query = select(*DECISION).where(AuditRow.id.in_(entries)).order_by(AuditRow.id)
    return [StandingReview(row, 1) for row in connection.execute(query)]
