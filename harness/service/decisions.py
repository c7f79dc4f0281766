"""Approving, rejecting and revoking."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, insert, literal, or_, select, true

from harness.db.connection import Database, among
from harness.db.models import CauseRow, RunAuthorRow, RunChangeRow, StanceRow
from harness.errors import GoldenError
from harness.review.messages import Decision
from harness.service import accounts, approvals, audit, rosters, runs
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden, NotFound
from harness.service.rosters import Roster
from harness.service.settings import Settings
from harness.wording import counted, listed

Targets = dict[str, list[int]]
"""By the cause decided on, the changes."""


def decide(
    database: Database, settings: Settings, caller: Caller, project: str, run_id: int, decision: Decision
) -> None:
    """All of it or none. It covers the changes that the run showed, whatever was uploaded since."""
    caller.require(project, Role.REVIEWER)
    assert caller.account
    if decision.action == "reject" and not decision.comment.strip():
        raise GoldenError("a rejection needs a comment. Tell the author what is wrong.")
    with database.write(project) as connection:
        roster = rosters.of(connection, runs.find(connection, project, run_id))
        targets = _targets(roster, run_id, decision)
        changes = sorted({change for members in targets.values() for change in members})
        if (
            decision.action == "approve"
            and not settings.checkout
            and is_author(connection, caller.account, changes)
        ):
            raise Forbidden(
                f"{caller.account} is an author of this change. Ask another reviewer to approve it."
            )
        what = _described(connection, run_id, decision, len(changes))
        entry = audit.record(
            connection,
            project,
            caller.account,
            decision.action,
            what,
            decision.comment.strip(),
            run_id,
            changes,
        )
        if decision.action == "revoke":
            changes += _revoke(connection, caller, project, run_id, targets, changes)
        else:
            _take_stance(connection, caller.account, run_id, targets, decision.action == "approve", entry)
        approvals.refresh(connection, project, changes)


def is_author(connection: Connection, account: str, change_ids: Sequence[int]) -> bool:
    """Of any run that holds any of the changes."""
    if not change_ids:
        return False
    # From the author's side, where the range leaves few rows, however many changes are asked about.
    authored = select(RunAuthorRow.run_id).where(
        RunAuthorRow.identity.in_(accounts.identities_of(connection, account))
    )
    near = select(RunChangeRow.change_id).where(
        RunChangeRow.run_id.in_(authored), RunChangeRow.change_id.between(min(change_ids), max(change_ids))
    )
    return not set(connection.scalars(near)).isdisjoint(change_ids)


def _targets(roster: Roster, run_id: int, decision: Decision) -> Targets:
    causes, cases = set(decision.causes), {case: roster.named(case) for case in decision.cases}
    if not (causes or cases):
        raise GoldenError("nothing was chosen. Name a cause or a case.")
    if unknown := (causes - roster.by_cause.keys()) | {case for case, member in cases.items() if not member}:
        raise NotFound(f"run {run_id} has no cause or changed case {min(unknown)!r}. Reload it.")
    targets: Targets = defaultdict(list)
    for member in filter(None, cases.values()):
        for cause in member.causes.split():
            targets[cause].append(member.id)
    for cause in sorted(causes):
        targets[cause] = [member.id for member in roster.by_cause[cause]]
    return targets


def _described(connection: Connection, run_id: int, decision: Decision, changes: int) -> str:
    summaries = dict(
        connection.execute(select(CauseRow.id, CauseRow.summary).where(CauseRow.run_id == run_id)).all()
    )
    named = [f"{cause} ({summaries[cause]})" for cause in decision.causes if cause in summaries]
    return f"{counted(changes, 'change')}: {listed([*named, *decision.cases], 5)}"


def _drop(connection: Connection, run_id: int, targets: Targets, whose: ColumnElement[bool]) -> int:
    """Stances on these causes, and those taken where the same changes were grouped otherwise."""
    here = select(RunChangeRow.causes).where(
        RunChangeRow.run_id == run_id, RunChangeRow.change_id == StanceRow.change_id
    )
    otherwise, dropped = StanceRow.causes != here.scalar_subquery(), 0
    for cause, changes in targets.items():
        chosen = among(connection, StanceRow.change_id, changes), or_(StanceRow.cause == cause, otherwise)
        dropped += connection.execute(delete(StanceRow).where(*chosen, whose)).rowcount
    return dropped


def _take_stance(
    connection: Connection, account: str, run_id: int, targets: Targets, approves: bool, entry: int
) -> None:
    _drop(connection, run_id, targets, StanceRow.account == account)
    columns = "change_id", "causes", "cause", "account", "approves", "audit_id"
    shown = select(RunChangeRow.change_id, RunChangeRow.causes).where(RunChangeRow.run_id == run_id)
    for cause, changes in targets.items():
        rows = shown.add_columns(*map(literal, (cause, account, approves, entry)))
        rows = rows.where(among(connection, RunChangeRow.change_id, changes))
        connection.execute(insert(StanceRow).from_select(columns, rows))


def _revoke(
    connection: Connection, caller: Caller, project: str, run_id: int, targets: Targets, changes: list[int]
) -> list[int]:
    """Any reviewer may undo an approval, but only an admin another's rejection. Gives the links undone."""
    chains = approvals.chains(connection, project, changes)
    own = approvals.own_states(connection, changes)
    links = sorted(
        {link for change in changes if own[change] != approvals.REJECTED for link in chains.get(change, ())}
    )
    whose = (
        true()
        if caller.may(project, Role.ADMIN)
        else or_(StanceRow.approves, StanceRow.account == caller.account)
    )
    if not (_drop(connection, run_id, targets, whose) or links):
        raise GoldenError(
            "there is nothing here for you to revoke. Only its reviewer or an admin lifts a rejection."
        )
    connection.execute(
        delete(StanceRow).where(among(connection, StanceRow.change_id, links), StanceRow.approves)
    )
    return links
