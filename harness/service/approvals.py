"""From reviewers' stances to the state of each change and the verdict of each run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection, case, func, select, update

from harness.gate.review.api_models import Review
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among, batches
from harness.service import outbox
from harness.service.models import REVIEWABLE, AuditRow, ChangeRow, RunChangeRow, RunRow, StanceRow
from harness.service.settings import Settings

APPROVED, REJECTED, PENDING = "approved", "rejected", "pending"


def own_states(connection: Connection, change_ids: Sequence[int]) -> dict[int, str]:
    """One rejection stands against any number of approvals, and a change needs all of its causes approved."""
    approved: dict[tuple[int, str], set[str]] = defaultdict(set)
    states = dict.fromkeys(change_ids, PENDING)
    query = select(StanceRow.change_id, StanceRow.causes, StanceRow.cause, StanceRow.approves)
    stances = connection.execute(query.where(among(connection, StanceRow.change_id, change_ids)))
    for change, causes, cause, approves in stances:
        if approves:
            approved[change, causes].add(cause)
        else:
            states[change] = REJECTED
    for (change, causes), found in approved.items():
        if found == set(causes.split()) and states[change] != REJECTED:
            states[change] = APPROVED
    return states


def chain(change: AnyRow, approved: Iterable[AnyRow]) -> list[int]:
    """Approved changes that lead from the old pin to the new by way of pins that the branch really had."""
    via = [tuple(line.split(" ")) for line in change.via.split("\n") if line]
    steps: dict[tuple[str, str, int], list[AnyRow]] = defaultdict(list)
    for link in approved:
        steps[link.old, link.blessing, link.returns].append(link)
    paths: list[tuple[tuple[str, str, int], list[int]]] = [
        ((change.old, change.blessing, change.returns), [])
    ]
    for pin, path in paths:
        for link in steps.pop(pin, ()):
            if link.new == change.new:
                return [*path, link.id]
            paths += [
                ((digest, blessing, 0), [*path, link.id]) for digest, blessing in via if digest == link.new
            ]
    return []


def chains(connection: Connection, project: str, change_ids: Sequence[int]) -> dict[int, list[int]]:
    """For each change with a way round that shares a subject with these, its approved chain, if any."""
    mine = select(ChangeRow.subject).where(among(connection, ChangeRow.id, change_ids))
    detoured = select(ChangeRow.subject).where(ChangeRow.project == project, ChangeRow.via != "")
    subjects = set(connection.scalars(detoured.where(ChangeRow.subject.in_(mine))))
    found: dict[int, list[int]] = {}
    for names in batches(sorted(subjects)):
        rows = connection.execute(
            select(ChangeRow).where(ChangeRow.project == project, ChangeRow.subject.in_(names))
        ).all()
        states = own_states(connection, [row.id for row in rows])
        approved: dict[str, list[AnyRow]] = defaultdict(list)
        for row in rows:
            approved[row.subject] += [row] * (states[row.id] == APPROVED)
        found |= {row.id: chain(row, approved[row.subject]) for row in rows if row.via}
    return found


def refresh(
    connection: Connection, project: str, change_ids: Sequence[int], runs: Iterable[int] = ()
) -> None:
    """Brings up to date all that follows from the stances on these changes."""
    found = chains(connection, project, change_ids)
    by_state: dict[str, list[int]] = defaultdict(list)
    for change, state in own_states(connection, sorted({*change_ids, *found})).items():
        by_state[APPROVED if state == PENDING and found.get(change) else state].append(change)
    stale = set(runs)
    for state, changes in by_state.items():
        moving = update(ChangeRow).where(among(connection, ChangeRow.id, changes), ChangeRow.state != state)
        if moved := connection.scalars(moving.values(state=state).returning(ChangeRow.id)).all():
            holders = select(RunChangeRow.run_id).where(among(connection, RunChangeRow.change_id, moved))
            stale.update(connection.scalars(holders.distinct()))
    for run in sorted(stale):
        _recount(connection, run)
    outbox.announce(connection, project, stale)


def _recount(connection: Connection, run: int) -> None:
    query = select(ChangeRow.state, func.count()).join(RunChangeRow).where(RunChangeRow.run_id == run)
    query = query.where(RunChangeRow.mark.in_(REVIEWABLE))
    counts: Mapping[str, int] = dict(connection.execute(query.group_by(ChangeRow.state)).all())
    pending, rejected = counts.get(PENDING, 0), counts.get(REJECTED, 0)
    reviewed = "fail" if rejected else PENDING if pending else "pass"
    verdict = case((RunRow.gate_passed, reviewed), else_="fail")
    connection.execute(
        update(RunRow).where(RunRow.id == run).values(pending=pending, rejected=rejected, verdict=verdict)
    )


def reviews(
    connection: Connection, settings: Settings, project: str, change_ids: Sequence[int], approves: bool
) -> list[Review]:
    """The decisions that stand on these changes, oldest first."""
    standing = select(StanceRow.audit_id).where(
        StanceRow.approves == approves, among(connection, StanceRow.change_id, change_ids)
    )
    query = select(AuditRow.actor, AuditRow.comment, AuditRow.run_id).order_by(AuditRow.id)
    rows = connection.execute(query.where(AuditRow.id.in_(standing)))
    return [
        Review(account=actor, comment=comment, url=settings.run_url(project, run or 0))
        for actor, comment, run in dict.fromkeys(rows)
    ]


def approved(connection: Connection, project: str, keys: Sequence[str]) -> dict[str, int]:
    query = select(ChangeRow.key, ChangeRow.id).where(
        ChangeRow.project == project, ChangeRow.state == APPROVED
    )
    return dict(connection.execute(query.where(among(connection, ChangeRow.key, keys))).all())
