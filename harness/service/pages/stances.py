"""The decisions that stand on a run's changes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, distinct, exists, func, select

from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.service import approvals
from harness.service.models import AuditRow, ChangeRow, RunChangeRow, StanceRow
from harness.service.run_changes import Member

DECISION = AuditRow.id, AuditRow.actor, AuditRow.action, AuditRow.comment, AuditRow.time, AuditRow.run_id


class StandingReview(NamedTuple):
    decision: AnyRow
    changes: int


def by_cause(connection: Connection, run_id: int) -> dict[str, list[StandingReview]]:
    """Oldest first. A decision on another change, or on other causes, stands on all of a change's causes."""
    is_here = and_(StanceRow.change_id == ChangeRow.id, StanceRow.causes == RunChangeRow.causes)
    causes = case((is_here, StanceRow.cause), else_=RunChangeRow.causes)
    query = approvals.with_stances(causes, StanceRow.audit_id, func.count(distinct(ChangeRow.id)))
    query = query.join(RunChangeRow, RunChangeRow.change_id == ChangeRow.id)
    query = query.where(RunChangeRow.run_id == run_id).group_by(causes, StanceRow.audit_id)
    covered: dict[str, Counter[int]] = defaultdict(Counter)
    for named, entry, changes in connection.execute(query):
        for cause in named.split():
            covered[cause][entry] += changes

    held = select(RunChangeRow.change_id).where(RunChangeRow.run_id == run_id)
    if chained := list(_in_chains(connection, ChangeRow.id.in_(held))):
        causes_of: dict[int, str] = dict(connection.execute(held.add_columns(RunChangeRow.causes)).all())
        for change, entry in chained:
            for cause in causes_of[change].split():
                covered[cause][entry] += 1

    entries = among(connection, AuditRow.id, set[int]().union(*covered.values()))
    decisions = {row.id: row for row in connection.execute(select(*DECISION).where(entries))}
    return {
        cause: [StandingReview(decisions[entry], changes) for entry, changes in sorted(counts.items())]
        for cause, counts in covered.items()
    }


def on(connection: Connection, member: Member) -> list[StandingReview]:
    """Oldest first."""
    this = ChangeRow.id == member.id
    entries = {entry for _, entry in _in_chains(connection, this)}
    entries.update(connection.scalars(approvals.with_stances(StanceRow.audit_id).where(this)))
    query = select(*DECISION).where(AuditRow.id.in_(entries)).order_by(AuditRow.id)
    return [StandingReview(row, 1) for row in connection.execute(query)]


def _in_chains(connection: Connection, wanted: ColumnElement[bool]) -> Iterator[tuple[int, int]]:
    """For the wanted changes that only a chain approves, each (change, decision on one of its links)."""
    has_own = exists().where(StanceRow.change_id == ChangeRow.id)
    query = select(ChangeRow.id, ChangeRow.project).where(wanted, ChangeRow.via != "", ~has_own)
    if not (rows := connection.execute(query.where(ChangeRow.state == approvals.APPROVED)).all()):
        return
    chains = approvals.chains(connection, rows[0].project, [row.id for row in rows])
    links = among(connection, StanceRow.change_id, {link for row in rows for link in chains[row.id]})
    entries: dict[int, set[int]] = defaultdict(set)
    for link, entry in connection.execute(select(StanceRow.change_id, StanceRow.audit_id).where(links)):
        entries[link].add(entry)
    for row in rows:
        yield from ((row.id, entry) for entry in {e for link in chains[row.id] for e in entries[link]})
