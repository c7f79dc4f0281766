"""Blessings and pins in the database."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC

from sqlalchemy import Connection, select
from sqlalchemy.dialects.sqlite import insert

from harness.db.models import BlessingRow, PinRow
from harness.outcomes import Content, Digests, Refusal
from harness.pins.goldens import Goldens

Entry = tuple[str, str, Content | None]
"""A case, a blessing, and what that pinned. None is a removal."""


def fill(connection: Connection, goldens: Goldens, entries: Iterable[Entry]) -> None:
    """Copies the records that the database lacks, then the entries whose blessing it knows."""
    known = set(connection.scalars(select(BlessingRow.id)))
    if records := [goldens.read_blessing(each) for each in sorted(goldens.blessing_ids() - known)]:
        connection.execute(
            insert(BlessingRow), [asdict(r) | {"time": r.time.astimezone(UTC)} for r in records]
        )
        known |= {record.id for record in records}
    rows = [
        {
            "case_id": case,
            "blessing_id": blessing,
            "raw": content.raw if isinstance(content, Digests) else None,
            "canonical": content.canonical if isinstance(content, Digests) else None,
            "refusal": json.dumps(content.reason) if isinstance(content, Refusal) else None,
        }
        for case, blessing, content in entries
        if blessing in known
    ]
    if rows:
        row = insert(PinRow)
        latest = {column: row.excluded[column] for column in ("raw", "canonical", "refusal")}
        connection.execute(
            row.on_conflict_do_update(index_elements=["case_id", "blessing_id"], set_=latest), rows
        )


def entries(connection: Connection, family: str) -> list[Entry]:
    """Every pin that the family is known to have had."""
    query = select(PinRow).where(PinRow.case_id.startswith(f"{family}/", autoescape=True))
    return [
        (
            row.case_id,
            row.blessing_id,
            Refusal(json.loads(row.refusal)) if row.refusal else row.raw and Digests(row.raw, row.canonical),
        )
        for row in connection.execute(query)
    ]
