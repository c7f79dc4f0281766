"""Blessings and pins in the database."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from itertools import batched

from sqlalchemy import Connection, select

from harness.outcomes import Content, Digests, Refusal
from harness.pins.blessing import Blessing
from harness.pins.db.connection import insert
from harness.pins.db.models import LOCAL, BlessingRow, PinRow
from harness.pins.goldens import Goldens

_ROWS_AT_ONCE = 2000

PinEntry = tuple[str, str, Content | None]
"""A case, a blessing, and what that pinned. None is a removal."""


def known_blessings(connection: Connection, project: str) -> set[str]:
    return set(connection.scalars(select(BlessingRow.id).where(BlessingRow.project == project)))


def fill(connection: Connection, goldens: Goldens, entries: Iterable[PinEntry]) -> None:
    """Brings a checkout's own database up to its goldens folder."""
    unknown = sorted(goldens.blessing_ids() - known_blessings(connection, LOCAL))
    add(connection, LOCAL, map(goldens.read_blessing, unknown), entries)


def add(
    connection: Connection, project: str, records: Iterable[Blessing], entries: Iterable[PinEntry]
) -> None:
    """Adds the records, then the entries whose blessing is known. Only a checkout's entries are replaced."""
    if blessings := [asdict(record) | {"project": project} for record in records]:
        connection.execute(insert(connection, BlessingRow).on_conflict_do_nothing(), blessings)
    known = known_blessings(connection, project)
    rows = (
        {
            "project": project,
            "case_id": case,
            "blessing_id": blessing,
            "raw": content.raw if isinstance(content, Digests) else None,
            "canonical": content.canonical if isinstance(content, Digests) else None,
            "refusal": json.dumps(content.reason) if isinstance(content, Refusal) else None,
        }
        for case, blessing, content in entries
        if blessing in known
    )
    row = insert(connection, PinRow)
    latest = {column: row.excluded[column] for column in ("raw", "canonical", "refusal")}
    if project == LOCAL:
        statement = row.on_conflict_do_update(index_elements=PinRow.__table__.primary_key, set_=latest)
    else:
        statement = row.on_conflict_do_nothing()
    for batch in batched(rows, _ROWS_AT_ONCE, strict=False):
        connection.execute(statement, batch)


def content(raw: str | None, canonical: str | None, refusal: str | None) -> Content | None:
    if refusal:
        return Refusal(json.loads(refusal))
    return Digests(raw, canonical) if raw and canonical else None


def entries(connection: Connection, family: str) -> list[PinEntry]:
    """Every pin that the family is known to have had in this checkout."""
    query = select(PinRow).where(
        PinRow.project == LOCAL, PinRow.case_id.startswith(f"{family}/", autoescape=True)
    )
    return [
        (r.case_id, r.blessing_id, content(r.raw, r.canonical, r.refusal)) for r in connection.execute(query)
    ]
