"""Evidence, tallies and faults as the database's JSON columns hold them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from harness.causes.evidence.kernels import KernelTable
from harness.causes.evidence.model import Evidence
from harness.causes.evidence.tally import Tally, tally
from harness.causes.risk import Risk
from harness.gate.faults import Fault, FaultGroup, grouped_faults
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.service.models import RunChangeRow, RunRow
from harness.service.run_changes import Member

_MOST_GROUPS, _MOST_IN_A_GROUP = 100, 200
_EVIDENCE, _TALLY, _FAULTS = TypeAdapter(Evidence), TypeAdapter(Tally), TypeAdapter(list[FaultGroup])
_KERNELS = TypeAdapter(KernelTable)


def evidence_json(evidence: Evidence | None) -> Any:
    return evidence and _EVIDENCE.dump_python(evidence, mode="json", exclude_defaults=True)


def tally_json(found: Tally) -> Any:
    return _TALLY.dump_python(found, mode="json", exclude_defaults=True)


def kernels_json(table: KernelTable) -> Any:
    return _KERNELS.dump_python(table, mode="json", exclude_defaults=True)


def kernels(connection: Connection, run_id: int) -> KernelTable:
    return _KERNELS.validate_python(connection.scalar(select(RunRow.kernels).where(RunRow.id == run_id)))


def faults_json(faults: Iterable[Fault]) -> Any:
    groups = grouped_faults(faults)[:_MOST_GROUPS]
    return _FAULTS.dump_python([replace(each, faults=each.faults[:_MOST_IN_A_GROUP]) for each in groups])


def faults(connection: Connection, run_id: int) -> list[FaultGroup]:
    return _FAULTS.validate_python(connection.scalar(select(RunRow.faults).where(RunRow.id == run_id)))


def evidence(connection: Connection, run_id: int, members: Iterable[Member]) -> dict[str, Evidence]:
    """By case, for those that have any."""
    cases = {member.id: member.subject for member in members}
    query = select(RunChangeRow.change_id, RunChangeRow.evidence).where(
        RunChangeRow.run_id == run_id, among(connection, RunChangeRow.change_id, cases)
    )
    return {
        cases[change]: _EVIDENCE.validate_python(found)
        for change, found in connection.execute(query)
        if found
    }


def tally_of(connection: Connection, run_id: int, members: list[Member], cause: str = "") -> Tally:
    causes = {member.subject: member.causes.split() if cause else [] for member in members}
    risks = (Risk(member.risk) for member in members)
    return tally(evidence(connection, run_id, members), risks, cause, causes.__getitem__)


def tally_of_cause(connection: Connection, run_id: int, cause: AnyRow, members: list[Member]) -> Tally:
    """A run from before migration 0002 has no stored tally, but has the evidence to work one out."""
    if cause.tally:
        return _TALLY.validate_python(cause.tally)
    return tally_of(connection, run_id, members, cause.id)
