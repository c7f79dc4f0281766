"""Approving, rejecting and revoking. A decision is one entry of the audit log, and is named by its number."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, and_, delete, insert, literal, or_, select, tuple_

from harness.errors import GoldenError
from harness.gate.review.api_models import Decision
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import Database, among, each_of
from harness.service import approvals, audit, authors, run_changes, runs
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden, NotFound
from harness.service.models import AuditRow, CauseRow, ChangeRow, RunChangeRow, StanceRow
from harness.service.run_changes import Member, RunChanges
from harness.wording import counted, listed

_NOUNS = {"approve": "approval", "reject": "rejection"}


@dataclass(frozen=True)
class Targets:
    """What a decision covers in a run: these causes wherever they occur, and every cause of these cases."""

    run_id: int
    causes: set[str]
    cases: set[int]  # The ids of their changes.
    members: list[Member]  # Every change that has one of the causes, or is one of the cases.
    described: str

    @property
    def change_ids(self) -> list[int]:
        return sorted(member.id for member in self.members)

    def covers(self, member: Member, cause: str) -> bool:
        return cause in self.causes or member.id in self.cases


def decide(database: Database, caller: Caller, project: str, run_id: int, decision: Decision) -> None:
    """All of it or none. It covers the changes that the run showed, whatever was uploaded since."""
    caller.require(project, Role.REVIEWER)
    action, comment = decision.action, decision.comment.strip()
    if action == "reject" and not comment:
        raise GoldenError("a rejection needs a comment. Tell the author what is wrong.")
    if decision.decision and action != "revoke":
        raise GoldenError("`decision` names the decision to revoke. Leave it out to approve or reject.")
    with database.write(project) as connection:
        shown = run_changes.of(connection, runs.find(connection, project, run_id))
        targets = targets_of(connection, shown, run_id, decision)
        changes = targets.change_ids
        if action == "revoke":
            changes = _revoke(connection, caller, project, targets, decision.decision, comment)
        else:
            if action == "approve":
                authors.refuse_own_change(connection, caller.name, changes)
            what = f"{counted(len(changes), 'change')}: {targets.described}"
            entry = audit.record(connection, project, caller.name, action, what, comment, run_id, changes)
            take_stance(connection, caller.name, targets, action == "approve", entry)
        approvals.refresh(connection, project, changes)


def targets_of(connection: Connection, shown: RunChanges, run_id: int, decision: Decision) -> Targets:
    named = decision.causes
    if not (named or decision.cases or decision.proven):
        if not decision.decision:
            raise GoldenError("nothing was chosen. Name a cause or a case.")
        named = list(shown.by_cause)
    causes, cases = set(named), {case: shown.named(case) for case in decision.cases}
    if unknown := (causes - shown.by_cause.keys()) | {case for case, member in cases.items() if not member}:
        raise NotFound(f"run {run_id} has no cause or changed case {min(unknown)!r}. Reload it.")
    whole = {*filter(None, cases.values()), *(shown.proven(decision.proven) if decision.proven else ())}
    members = list(whole.union(shown.of_causes(causes)) if causes else whole)
    if decision.action != "revoke":  # What a run sets aside may have been decided on in another.
        members = [each for each in members if each.is_reviewable]
    if not members and decision.proven and not (named or decision.cases):
        raise GoldenError(
            f"no change of run {run_id} is proven {decision.proven}. Decide by cause or by case."
        )
    if not members:
        raise GoldenError(
            f"run {run_id} has nothing to decide on there. A case that breaks an invariant cannot be "
            "approved, so fix the emitter; or choose other cases."
        )
    query = select(CauseRow.id, CauseRow.summary).where(CauseRow.run_id == run_id)
    summaries = dict(connection.execute(query).all())
    parts = [f"{cause} ({summaries[cause]})" for cause in named]
    if decision.proven:
        parts.append(f"every case proven {decision.proven}")
    described = listed([*parts, *decision.cases], 5)
    return Targets(run_id, causes, {member.id for member in whole}, members, described)


def take_stance(connection: Connection, account: str, targets: Targets, approves: bool, entry: int) -> None:
    """A rejection replaces the reviewer's earlier stances. An approval replaces only their approvals."""
    causes_here = select(RunChangeRow.causes).where(
        RunChangeRow.run_id == targets.run_id, RunChangeRow.change_id == StanceRow.change_id
    )
    same_causes = StanceRow.causes == causes_here.scalar_subquery()
    chosen = or_(
        among(connection, StanceRow.cause, targets.causes),
        among(connection, StanceRow.change_id, targets.cases),
    )
    replaced = (
        and_(same_causes, chosen, StanceRow.approves)
        if approves
        # Another run may have grouped a change into other causes. A rejection withdraws those approvals too.
        else or_(and_(same_causes, chosen), and_(~same_causes, StanceRow.approves))
    )
    own = StanceRow.account == account, among(connection, StanceRow.change_id, targets.change_ids)
    connection.execute(delete(StanceRow).where(*own, replaced))
    row = each_of(
        connection,
        (
            (member.id, member.causes, cause)
            for member in targets.members
            for cause in member.causes.split()
            if targets.covers(member, cause)
        ),
    )
    stances = select(
        row[0].as_integer(), row[1].as_string(), row[2].as_string(), *map(literal, (account, approves, entry))
    )
    columns = "change_id", "causes", "cause", "account", "approves", "audit_id"
    connection.execute(insert(StanceRow).from_select(columns, stances))


def _revoke(
    connection: Connection, caller: Caller, project: str, targets: Targets, number: int | None, comment: str
) -> list[int]:
    """Takes a decision back, as far as it counts for the targets. Gives the changes that it was made on."""
    standing, changes = _standing(connection, project, targets), set[int]()
    for decided in _to_revoke(connection, caller, project, standing, number):
        made_on = sorted({change for change, _ in standing[decided.id]})
        row = each_of(connection, standing[decided.id])
        stances = tuple_(StanceRow.change_id, StanceRow.cause).in_(
            select(row[0].as_integer(), row[1].as_string())
        )
        connection.execute(delete(StanceRow).where(StanceRow.audit_id == decided.id, stances))
        what = f"{_named(decided)}, on {counted(len(made_on), 'change')}: {targets.described}"
        audit.record(connection, project, caller.name, "revoke", what, comment, targets.run_id, made_on)
        changes.update(made_on)
    return sorted(changes)


def _standing(connection: Connection, project: str, targets: Targets) -> dict[int, list[tuple[int, str]]]:
    """By decision, the change and the cause of each of its stances that counts for the targets."""
    columns, changes = (StanceRow.audit_id, StanceRow.change_id, StanceRow.cause), targets.change_ids
    chosen = or_(
        among(connection, StanceRow.cause, targets.causes),
        among(connection, ChangeRow.id, targets.cases),
        # A stance on another change, or on other causes, counts for every cause that the change has here.
        StanceRow.change_id != ChangeRow.id,
        StanceRow.causes != RunChangeRow.causes,
    )
    direct = approvals.with_stances(*columns).join(RunChangeRow, RunChangeRow.change_id == ChangeRow.id)
    direct = direct.where(RunChangeRow.run_id == targets.run_id, among(connection, ChangeRow.id, changes))
    chains = approvals.chains(connection, project, changes)
    links = {link for change in changes for link in chains.get(change, ())}
    chained = select(*columns).where(among(connection, StanceRow.change_id, links), StanceRow.approves)
    found: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for query in (direct.where(chosen), chained):
        for number, change, cause in connection.execute(query):
            found[number].append((change, cause))
    return dict(found)


def _to_revoke(
    connection: Connection, caller: Caller, project: str, standing: Mapping[int, object], number: int | None
) -> Sequence[AnyRow]:
    """Without a number: the caller's rejections, or else their approvals, or else the only other choice."""
    query = select(AuditRow.id, AuditRow.actor, AuditRow.action).order_by(AuditRow.id)
    decisions = connection.execute(query.where(among(connection, AuditRow.id, standing))).all()
    if number:
        decisions = [each for each in decisions if each.id == number]
        if not decisions:
            raise GoldenError(f"decision {number} does not stand here. It may be revoked already; reload.")
        if not may_revoke(caller, project, decisions[0]):
            raise Forbidden(f"only {decisions[0].actor} or an admin may lift {_named(decisions[0])}.")
    for action in ("reject", "approve"):
        if own := [each for each in decisions if (each.actor, each.action) == (caller.name, action)]:
            return own
    allowed = [each for each in decisions if may_revoke(caller, project, each)]
    if not allowed:
        raise GoldenError(
            "there is nothing here for you to revoke. Only its reviewer or an admin lifts a rejection."
        )
    if len(allowed) > 1:
        raise GoldenError(
            f"several decisions stand here: {listed([_named(each) for each in allowed], 10)}. "
            "Give the number of the one to revoke as `decision`."
        )
    return allowed


def may_revoke(caller: Caller, project: str, decided: AnyRow) -> bool:
    """Any reviewer may revoke an approval, but only an admin another reviewer's rejection."""
    is_open_to_reviewers = decided.action == "approve" or decided.actor == caller.name
    return caller.may(project, Role.REVIEWER if is_open_to_reviewers else Role.ADMIN)


def _named(decided: AnyRow) -> str:
    return f"{decided.actor}'s {_NOUNS[decided.action]} {decided.id}"
