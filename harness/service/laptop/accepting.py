"""Following the pins on disk, and accepting changes. Only acceptances that must wait are stored."""

import threading
from dataclasses import replace

from sqlalchemy import Connection, func, select

from harness import ids
from harness.errors import GoldenError
from harness.gate.bless.request import MAX_REASON
from harness.gate.review.api_models import Decision
from harness.pins.db.connection import Database, among
from harness.pins.db.models import LOCAL
from harness.pins.goldens import Goldens
from harness.project import config
from harness.service import audit, decisions, run_changes, runs
from harness.service.access import Caller
from harness.service.context import Service
from harness.service.laptop import pinning, progress, refreshing
from harness.service.laptop.pinning import Attempt, PinningRequest
from harness.service.laptop.progress import PinningProgress
from harness.service.models import AuditRow, StanceRow
from harness.service.run_changes import Member
from harness.service.settings import Checkout
from harness.wording import counted

_one_at_a_time = threading.Lock()
_last_read: list[
    tuple[object, PinningProgress]
] = []  # Reading the pins of a large run again would slow each page.


def follow(service: Service, caller: Caller, run: int) -> PinningProgress | None:
    """Where a run's changes stand now. None on a team's server."""
    own = service.settings.checkout
    if not own:
        return None
    staleness = refreshing.staleness(service.database, config.load(own.root), caller, run)
    return replace(_follow(service.database, own, caller, run), staleness=staleness)


def _follow(database: Database, own: Checkout, caller: Caller, run: int) -> PinningProgress:
    project = config.load(own.root)
    goldens = Goldens(project.goldens)
    attempt = refreshing.last_check(database, project, caller).attempts.get(run, Attempt())
    with database.write(LOCAL) as connection:
        row = runs.find(connection, LOCAL, run)
        decided = connection.scalar(select(func.max(AuditRow.id)))
        stamp = own.root, row, decided, attempt, refreshing.pin_digests(goldens)
        if not _last_read or _last_read[0][0] != stamp:
            found = progress.read(connection, goldens, run, run_changes.of(connection, row).members, attempt)
            progress.store(connection, run, found)
            _last_read[:] = [(stamp, found)]
        return _last_read[0][1]


def decide(service: Service, caller: Caller, project: str, run: int, decision: Decision) -> None:
    """Takes a decision. On a laptop, approving is accepting."""
    own = service.settings.checkout
    if not own or decision.action == "revoke":
        decisions.decide(service.database, caller, project, run, decision)
    elif decision.action == "reject":
        raise GoldenError("a checkout has nobody to reject a change for. Undo the edit, or leave it open.")
    elif not decision.comment.strip():
        raise GoldenError("accepting needs a reason, which is kept with the pins. Go back and give one.")
    else:
        with _one_at_a_time:
            _accept(service.database, own, caller, run, decision)


def _accept(database: Database, own: Checkout, caller: Caller, run: int, decision: Decision) -> None:
    before, comment = _follow(database, own, caller, run), decision.comment.strip()
    last = refreshing.last_check(database, config.load(own.root), caller)
    with database.read() as connection:
        shown = run_changes.of(connection, runs.find(connection, LOCAL, run))
        targets = decisions.targets_of(connection, shown, run, decision)
        ready, waiting = _divided(before, targets)
        reason = _reason(connection, ready, comment)

    if ready:
        keys = {each.subject: before.changes[each.id].key for each in ready}
        digests = {row.subject: row.new for row in before.changes.values()}
        patterns = last.patterns if last.run == run else []
        found = pinning.pin(
            PinningRequest(root=own.root, patterns=patterns, reason=reason, accepted=keys, shown=digests)
        )
        earlier = {subject: why for subject, why in before.attempt.refused.items() if subject not in keys}
        last.attempts[run] = Attempt({**earlier, **found.refused}, found.changed, comment)

    after = _follow(database, own, caller, run)
    pinned = [each.id for each in ready if after.fates[each.id].stage == "pinned"]
    waiting = [each for each in waiting if after.fates[each.id].stage != "changed"]
    if pinned or waiting:
        with database.write(LOCAL) as connection:
            what = f"{counted(len(pinned), 'change')} pinned, {len(waiting):,} waiting: {targets.described}"
            covered = sorted([*pinned, *(each.id for each in waiting)])
            entry = audit.record(connection, LOCAL, caller.name, "approve", what, comment, run, covered)
            decisions.take_stance(connection, caller.name, replace(targets, members=waiting), True, entry)


def _divided(before: PinningProgress, targets: decisions.Targets) -> tuple[list[Member], list[Member]]:
    """The changes that this acceptance completes, and those of the targets that must still wait."""
    chosen = {
        each.id: {cause for cause in each.causes.split() if targets.covers(each, cause)}
        for each in targets.members
    }
    earlier = before.accepted.causes
    causes = {**earlier, **{change: now.union(earlier.get(change, ())) for change, now in chosen.items()}}
    missing, members = replace(before.accepted, causes=causes).missing(), before.accepted.members
    with_new_rules = {each.subject for each in members if "/" not in each.subject}
    whole = with_new_rules & {ids.family_of(each.subject) for each in targets.members}
    touched = [each for each in members if each.id in chosen or ids.family_of(each.subject) in whole]
    return (
        [each for each in touched if not missing[each.id]],
        [each for each in touched if missing[each.id] and each.id in chosen],
    )


def _reason(connection: Connection, ready: list[Member], comment: str) -> str:
    """The reasons of the acceptances that waited, and then this one's."""
    waited = select(StanceRow.audit_id).where(
        among(connection, StanceRow.change_id, (each.id for each in ready))
    )
    earlier = connection.scalars(
        select(AuditRow.comment).where(AuditRow.id.in_(waited)).order_by(AuditRow.id)
    )
    return "\n\n".join(dict.fromkeys([*earlier, comment]))[-MAX_REASON:]
