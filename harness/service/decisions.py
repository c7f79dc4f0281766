"""Approving, rejecting and revoking."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select, true

from harness.db.connection import Database, batches
from harness.db.models import CauseRow, RunAuthorRow, RunChangeRow, StanceRow
from harness.errors import GoldenError
from harness.review.messages import Decision
from harness.service import accounts, approvals, audit, runs
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden, NotFound
from harness.service.settings import Settings
from harness.wording import counted, listed

Targets = dict[tuple[str, str], list[int]]
"""By all of a change's causes and the one decided on, the changes."""


def decide(
    database: Database, settings: Settings, caller: Caller, project: str, run_id: int, decision: Decision
) -> None:
    """All of it or none. It covers the changes that the run showed, whatever was uploaded since."""
    caller.require(project, Role.REVIEWER)
    assert caller.account
    if decision.action == "reject" and not decision.comment.strip():
        raise GoldenError("a rejection needs a comment. Tell the author what is wrong.")
    with database.write(project) as connection:
        runs.find(connection, project, run_id)
        targets = _targets(connection, run_id, decision)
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
            changes += _revoke(connection, caller, project, targets, changes)
        else:
            _take_stance(connection, caller.account, targets, decision.action == "approve", entry)
        approvals.refresh(connection, project, changes)


def is_author(connection: Connection, account: str, change_ids: Sequence[int]) -> bool:
    """Of any run that holds any of the changes."""
    authored = (
        select(RunChangeRow.run_id)
        .join(RunAuthorRow, RunAuthorRow.run_id == RunChangeRow.run_id)
        .where(RunAuthorRow.identity.in_(accounts.identities_of(connection, account)))
        .limit(1)
    )
    return any(
        connection.scalar(authored.where(RunChangeRow.change_id.in_(batch))) for batch in batches(change_ids)
    )


def _targets(connection: Connection, run_id: int, decision: Decision) -> Targets:
    causes, cases = set(decision.causes), set(decision.cases)
    if not (causes or cases):
        raise GoldenError("nothing was chosen. Name a cause or a case.")
    targets: Targets = defaultdict(list)
    unknown = causes | cases
    for change, subject, _, named, _ in runs.members(connection, run_id):
        for cause in named.split():
            if cause in causes or subject in cases:
                targets[named, cause].append(change)
                unknown -= {cause, subject}
    if unknown:
        raise NotFound(f"run {run_id} has no cause or changed case {min(unknown)!r}. Reload it.")
    return targets


def _described(connection: Connection, run_id: int, decision: Decision, changes: int) -> str:
    summaries = dict(
        connection.execute(select(CauseRow.id, CauseRow.summary).where(CauseRow.run_id == run_id)).all()
    )
    named = [f"{cause} ({summaries[cause]})" for cause in decision.causes if cause in summaries]
    return f"{counted(changes, 'change')}: {listed([*named, *decision.cases], 5)}"


def _drop(connection: Connection, targets: Targets, whose: ColumnElement[bool]) -> int:
    """Stances on these causes, and those taken where the same changes were grouped otherwise."""
    dropped = 0
    for (causes, cause), changes in targets.items():
        same = or_(StanceRow.cause == cause, StanceRow.causes != causes)
        for batch in batches(changes):
            dropped += connection.execute(
                delete(StanceRow).where(StanceRow.change_id.in_(batch), same, whose)
            ).rowcount
    return dropped


def _take_stance(connection: Connection, account: str, targets: Targets, approves: bool, entry: int) -> None:
    _drop(connection, targets, StanceRow.account == account)
    stance = {"account": account, "approves": approves, "audit_id": entry}
    rows = [
        {"change_id": change, "causes": causes, "cause": cause, **stance}
        for (causes, cause), changes in targets.items()
        for change in changes
    ]
    connection.execute(insert(StanceRow), rows)


def _revoke(
    connection: Connection, caller: Caller, project: str, targets: Targets, changes: list[int]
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
    if not (_drop(connection, targets, whose) or links):
        raise GoldenError(
            "there is nothing here for you to revoke. Only its reviewer or an admin lifts a rejection."
        )
    for batch in batches(links):
        connection.execute(delete(StanceRow).where(StanceRow.change_id.in_(batch), StanceRow.approves))
    return links
