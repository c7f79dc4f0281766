"""The machine code that a run's uploader compiled."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Text, cast, select

from harness.db.columns import AnyRow
from harness.db.models import RunChangeRow

Compiled = Mapping[str, Any]


def of_run(connection: Connection, run_id: int) -> dict[int, Compiled]:
    """By change."""
    query = select(RunChangeRow.change_id, RunChangeRow.evidence).where(
        RunChangeRow.run_id == run_id, cast(RunChangeRow.evidence, Text) != "null"
    )
    return {change: found for change, found in connection.execute(query) if found}


@dataclass(frozen=True)
class Evidence:
    """Of some changes. Each list has cases with what was found, worst first."""

    total: int
    rejected: list[tuple[str, Compiled]]
    compared: list[tuple[str, Compiled]]
    not_verified: Mapping[str, int]
    toolchains: list[str]

    @property
    def examined(self) -> int:
        return len(self.rejected) + len(self.compared)

    @property
    def differing(self) -> list[tuple[str, Compiled]]:
        return [each for each in self.compared if not each[1]["identical"]]


def gathered(members: Iterable[AnyRow], compiled: Mapping[int, Compiled]) -> Evidence:
    subjects = {row[0]: row[1] for row in members}
    found = sorted((subjects[change], compiled[change]) for change in subjects.keys() & compiled.keys())
    compared = [each for each in found if "severity" in each[1]]
    return Evidence(
        total=len(subjects),
        rejected=[each for each in found if each[1].get("rejected")],
        compared=sorted(compared, key=lambda each: each[1]["severity"], reverse=True),
        not_verified=Counter(each["note"] for _, each in found if "note" in each and not each["rejected"]),
        toolchains=sorted({each["toolchain"] for _, each in found} - {""}),
    )
