"""Approving, rejecting and revoking."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, literal, or_, select, true

from harness.errors import GoldenError
from harness.gate.review.api_models import Decision
from harness.pins.db.connection import Database, among, each_of
from harness.service import accounts, approvals, audit, run_changes, runs
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden, NotFound
from harness.service.models import CauseRow, RunAuthorRow, RunChangeRow, StanceRow
from harness.service.run_changes import Member, RunChanges
from harness.service.settings import Settings
from harness.wording import counted, listed


@dataclass(frozen=True)
class Targets:
    """These causes in every change that has them, and every cause of these cases."""

    causes: set[str]
    cases: set[int]
    members: list[Member]  # The changes that either reaches.


def decide(
    database: Database, settings: Settings, caller: Caller, project: str, run_id: int, decision: Decision
) -> None:
    """All of it or none. It covers the changes that the run showed, whatever was uploaded since."""
    caller.require(project, Role.REVIEWER)
    assert caller.account
    if decision.action == "reject" and not decision.comment.strip():
        raise GoldenError("a rejection needs a comment. Tell the author what is wrong.")
    with database.write(project) as connection:
        shown = run_changes.of(connection, runs.find(connection, project, run_id))
        targets = _targets(shown, run_id, decision)
        changes = sorted(member.id for member in targets.members)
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
    # From the author's side and by range, so that it is not one look-up for each change and run.
    authored = select(RunAuthorRow.run_id).where(
        RunAuthorRow.identity.in_(accounts.identities_of(connection, account))
    )
    near = select(RunChangeRow.change_id).where(
        RunChangeRow.run_id.in_(authored), RunChangeRow.change_id.between(min(change_ids), max(change_ids))
    )
    with connection.execute(near.distinct()) as rows:  # Each push repeats the changes.
        return not set(change_ids).isdisjoint(rows.scalars())


def _targets(shown: RunChanges, run_id: int, decision: Decision) -> Targets:
    causes, cases = set(decision.causes), {case: shown.named(case) for case in decision.cases}
    if not (causes or cases or decision.proven):
        raise GoldenError("nothing was chosen. Name a cause or a case.")
    if unknown := (causes - shown.by_cause.keys()) | {case for case, member in cases.items() if not member}:
        raise NotFound(f"run {run_id} has no cause or changed case {min(unknown)!r}. Reload it.")
    named = {*filter(None, cases.values()), *(shown.proven(decision.proven) if decision.proven else ())}
    members = [
        each for each in (named.union(shown.of_causes(causes)) if causes else named) if each.is_reviewable
    ]
    if not members:
        raise GoldenError(
            f"run {run_id} has nothing to decide on there. A case that breaks an invariant cannot be "
            "approved, so fix the emitter; or choose other cases."
        )
    return Targets(causes, {member.id for member in named}, members)


def _described(connection: Connection, run_id: int, decision: Decision, changes: int) -> str:
    summaries = dict(
        connection.execute(select(CauseRow.id, CauseRow.summary).where(CauseRow.run_id == run_id)).all()
    )
    named = [f"{cause} ({summaries[cause]})" for cause in decision.causes if cause in summaries]
    if decision.proven:
        named.append(f"every case proven {decision.proven}")
    return f"{counted(changes, 'change')}: {listed([*named, *decision.cases], 5)}"


def _drop(connection: Connection, run_id: int, targets: Targets, whose: ColumnElement[bool]) -> int:
    """Stances on these causes, and those taken where the same changes were grouped otherwise."""
    here = select(RunChangeRow.causes).where(
        RunChangeRow.run_id == run_id, RunChangeRow.change_id == StanceRow.change_id
    )
    reached = among(connection, StanceRow.change_id, (member.id for member in targets.members))
    replaced = or_(
        among(connection, StanceRow.cause, targets.causes),
        among(connection, StanceRow.change_id, targets.cases),
        StanceRow.causes != here.scalar_subquery(),
    )
    return connection.execute(delete(StanceRow).where(reached, replaced, whose)).rowcount


def _take_stance(
    connection: Connection, account: str, run_id: int, targets: Targets, approves: bool, entry: int
) -> None:
    _drop(connection, run_id, targets, StanceRow.account == account)
    row = each_of(
        connection,
        (
            (member.id, member.causes, cause)
            for member in targets.members
            for cause in member.causes.split()
            if cause in targets.causes or member.id in targets.cases
        ),
    )
    stances = select(
        row[0].as_integer(), row[1].as_string(), row[2].as_string(), *map(literal, (account, approves, entry))
    )
    columns = "change_id", "causes", "cause", "account", "approves", "audit_id"
    connection.execute(insert(StanceRow).from_select(columns, stances))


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
