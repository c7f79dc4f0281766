"""The reviews that stand on a run's changes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from harness.db.columns import AnyRow
from harness.db.models import AuditRow, RunChangeRow, StanceRow

DECISION = AuditRow.id, AuditRow.actor, AuditRow.action, AuditRow.comment, AuditRow.time, AuditRow.run_id


class Review(NamedTuple):
    decision: AnyRow
    changes: int


class Reviews:
    def __init__(self, connection: Connection, run_id: int) -> None:
        held = (
            select(StanceRow.change_id, StanceRow.causes, StanceRow.cause, StanceRow.audit_id)
            .join(RunChangeRow, RunChangeRow.change_id == StanceRow.change_id)
            .where(RunChangeRow.run_id == run_id)
        )
        self._stances: dict[int, list[tuple[str, str, int]]] = defaultdict(list)
        for change, causes, cause, entry in connection.execute(held):
            self._stances[change].append((causes, cause, entry))
        entries = select(*DECISION).where(AuditRow.id.in_(held.with_only_columns(StanceRow.audit_id)))
        self._decisions = {row.id: row for row in connection.execute(entries)}

    def on(self, members: Iterable[AnyRow], cause: str | None = None) -> list[Review]:
        """Oldest first. One made where a change was grouped otherwise stands on all its causes here."""
        covered: dict[int, set[int]] = defaultdict(set)
        for change, _, _, here, _ in members:
            for there, decided, entry in self._stances.get(change, ()):
                if cause in (None, decided) or there != here:
                    covered[entry].add(change)
        return [Review(self._decisions[entry], len(covered[entry])) for entry in sorted(covered)]
