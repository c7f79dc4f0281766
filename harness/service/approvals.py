"""From reviewers' stances to the state of each change and the verdict of each run.

An approval counts for the one change that it was given on. A rejection counts for every change that takes
the same case to the same new digest, whatever the old pin.

Approvals also add up in chains. Say the trunk pins a case at A:

    1. A branch blesses B, and a reviewer approves A→B.
    2. The branch's output drifts on to C, and a reviewer approves B→C.
    3. The branch blesses C. Against the trunk, its change is now A→C, which nobody was shown.

A→C is approved, because the links A→B and B→C are, and because the branch really had the pin B on its way.
The change keeps B in its `via`, so the chain outlives a squash. Revoking either link breaks it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Select, and_, case, func, or_, select, update
from sqlalchemy.orm import aliased

from harness.gate.review.api_models import Review
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among, batches
from harness.service import outbox
from harness.service.models import REVIEWABLE, AuditRow, ChangeRow, RunChangeRow, RunRow, StanceRow
from harness.service.settings import Settings

APPROVED, REJECTED, PENDING = "approved", "rejected", "pending"

_ALIKE = aliased(ChangeRow, name="alike")
_SAME_OUTPUT = and_(
    _ALIKE.project == ChangeRow.project, _ALIKE.subject == ChangeRow.subject, _ALIKE.new == ChangeRow.new
)


def with_stances(*columns: Any) -> Select[*tuple[Any, ...]]:
    """Selects from ChangeRow, joined to each StanceRow that counts for it."""
    counts = and_(StanceRow.change_id == _ALIKE.id, or_(_ALIKE.id == ChangeRow.id, ~StanceRow.approves))
    return select(*columns).select_from(ChangeRow).join(_ALIKE, _SAME_OUTPUT).join(StanceRow, counts)


def _states_without_chains(connection: Connection, change_ids: Sequence[int]) -> dict[int, str]:
    """One rejection stands against any number of approvals, and a change needs all of its causes approved."""
    approved: dict[tuple[int, str], set[str]] = defaultdict(set)
    states = dict.fromkeys(change_ids, PENDING)
    query = with_stances(ChangeRow.id, StanceRow.causes, StanceRow.cause, StanceRow.approves)
    stances = connection.execute(query.where(among(connection, ChangeRow.id, change_ids)))
    for change, causes, cause, approves in stances:
        if approves:
            approved[change, causes].add(cause)
        else:
            states[change] = REJECTED
    for (change, causes), found in approved.items():
        if found == set(causes.split()) and states[change] != REJECTED:
            states[change] = APPROVED
    return states


def _chain(change: AnyRow, approved: Iterable[AnyRow]) -> list[int]:
    """The shortest run of approved changes that leads from the change's old pin to its new digest."""
    via = [tuple(line.split(" ")) for line in change.via.split("\n") if line]
    links_from: dict[tuple[str, ...], list[AnyRow]] = defaultdict(list)
    for link in approved:
        # A link with another count was approved before a revert, which ended that approval.
        if link.id != change.id and link.returns == change.returns:
            links_from[link.old, link.blessing].append(link)
    paths: list[tuple[tuple[str, ...], list[int]]] = [((change.old, change.blessing), [])]
    for pin, path in paths:  # A breadth-first search: the list grows as it is read.
        for link in links_from.pop(pin, ()):
            if link.new == change.new:
                return [*path, link.id]
            paths += [(step, [*path, link.id]) for step in via if step[0] == link.new]
    return []


def chains(connection: Connection, project: str, change_ids: Sequence[int]) -> dict[int, list[int]]:
    """The links of the approved chain, or [], for every change to these changes' cases that has a `via`."""
    asked = select(ChangeRow.subject).where(among(connection, ChangeRow.id, change_ids))
    with_via = select(ChangeRow.subject).where(ChangeRow.project == project, ChangeRow.via != "")
    subjects = set(connection.scalars(with_via.where(ChangeRow.subject.in_(asked))))
    found: dict[int, list[int]] = {}
    for names in batches(sorted(subjects)):
        query = select(ChangeRow).where(ChangeRow.project == project, ChangeRow.subject.in_(names))
        rows = connection.execute(query.order_by(ChangeRow.id)).all()
        states = _states_without_chains(connection, [row.id for row in rows])
        approved: dict[str, list[AnyRow]] = defaultdict(list)
        for row in rows:
            if states[row.id] == APPROVED:
                approved[row.subject].append(row)
        found |= {row.id: _chain(row, approved[row.subject]) for row in rows if row.via}
    return found


def refresh(
    connection: Connection, project: str, change_ids: Sequence[int], runs: Iterable[int] = ()
) -> None:
    """Recomputes all that the stances on these changes decide: states, verdicts and GitHub's statuses."""
    alike = select(_ALIKE.id).select_from(ChangeRow).join(_ALIKE, _SAME_OUTPUT)
    affected = set(connection.scalars(alike.where(among(connection, ChangeRow.id, change_ids))))
    links = chains(connection, project, change_ids)
    by_state: dict[str, list[int]] = defaultdict(list)
    for change, state in _states_without_chains(connection, sorted({*affected, *links})).items():
        by_state[APPROVED if state == PENDING and links.get(change) else state].append(change)
    outbox.announce(connection, project, set_states(connection, by_state, runs))


def set_states(
    connection: Connection, by_state: Mapping[str, Iterable[int]], runs: Iterable[int]
) -> set[int]:
    """Also recounts `runs`, and each run that holds a change whose state moved. Gives all those runs."""
    stale = set(runs)
    for state, changes in by_state.items():
        outdated = select(ChangeRow.id).where(ChangeRow.state != state)
        if moved := connection.scalars(outdated.where(among(connection, ChangeRow.id, changes))).all():
            moving = update(ChangeRow).where(among(connection, ChangeRow.id, moved))
            connection.execute(moving.values(state=state))
            holders = select(RunChangeRow.run_id).where(among(connection, RunChangeRow.change_id, moved))
            stale.update(connection.scalars(holders.distinct()))
    for run in sorted(stale):
        _recount(connection, run)
    return stale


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
    """The approvals, or the rejections, that count for these changes. The oldest is first."""
    standing = with_stances(StanceRow.audit_id).where(
        StanceRow.approves == approves, among(connection, ChangeRow.id, change_ids)
    )
    query = select(AuditRow.actor, AuditRow.comment, AuditRow.run_id).order_by(AuditRow.id)
    rows = connection.execute(query.where(AuditRow.id.in_(standing)))
    return [
        Review(account=actor, comment=comment, url=settings.run_url(project, run or 0))
        for actor, comment, run in dict.fromkeys(rows)
    ]


def approved(connection: Connection, project: str, keys: Sequence[str]) -> dict[str, int]:
    """The id of each approved change that has one of these keys."""
    query = select(ChangeRow.key, ChangeRow.id).where(
        ChangeRow.project == project, ChangeRow.state == APPROVED
    )
    return dict(connection.execute(query.where(among(connection, ChangeRow.key, keys))).all())
