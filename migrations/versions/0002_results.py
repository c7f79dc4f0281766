"""A run keeps its whole result: caveats, grouped faults, risks, evidence, and changes that are set aside."""

import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_RUNS = sa.table("runs", sa.column("id"), sa.column("faults", sa.JSON))
_RUN_CHANGES = sa.table(
    "run_changes", sa.column("run_id"), sa.column("change_id"), sa.column("evidence", sa.JSON)
)


def upgrade() -> None:
    op.add_column("runs", sa.Column("set_aside", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("caveats", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("run_changes", sa.Column("mark", sa.Text(), nullable=False, server_default=""))
    op.add_column("run_changes", sa.Column("risk", sa.Text(), nullable=False, server_default="unknown"))
    op.add_column("causes", sa.Column("tally", sa.JSON(), nullable=True))
    op.add_column("causes", sa.Column("notable_variants", sa.JSON(), nullable=False, server_default="[]"))

    connection = op.get_bind()
    for run, faults in connection.execute(sa.select(_RUNS)).all():
        if faults:
            connection.execute(sa.update(_RUNS).where(_RUNS.c.id == run).values(faults=_grouped(faults)))
    compiled = sa.select(_RUN_CHANGES).where(sa.cast(_RUN_CHANGES.c.evidence, sa.Text) != "null")
    for run, change, found in connection.execute(compiled).all():
        row = sa.update(_RUN_CHANGES).where(_RUN_CHANGES.c.run_id == run, _RUN_CHANGES.c.change_id == change)
        connection.execute(row.values(evidence={"machine_code": _machine_code(found)}))


def _grouped(faults: list[list[str]]) -> list[dict[str, Any]]:
    """Each was a case, a message that starts with the invariant or engine, and a detail."""
    groups = defaultdict(list)
    for case, message, detail in faults:
        named = re.fullmatch(r"(invariant|parity) (\S+): (.*)", message, re.DOTALL)
        check, name, message = named.groups() if named else ("error", case.partition("/")[0], message)
        groups[check, name].append(
            {"case": case, "check": check, "name": name, "message": message, "detail": detail}
        )
    return [{"cases": len(each), "faults": each} for each in groups.values()]


def _machine_code(found: dict[str, Any]) -> dict[str, Any]:
    if "note" in found:
        return {"toolchain": found["toolchain"], "summary": found["note"], "rejected": found["rejected"]}
    change = {"identical": found["identical"], "figures": found["figures"], "mnemonics": {}}
    return {"change": change, **{name: found[name] for name in ("toolchain", "summary", "old", "new")}}
