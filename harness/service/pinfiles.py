"""Uploaded pin files and blessing records: read, and indexed once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, select

from harness import ids
from harness.errors import GoldenError
from harness.outcomes import Refusal, decoded
from harness.pins import blessing, file
from harness.pins.blessing import Blessing
from harness.pins.db import pins, texts
from harness.pins.db.connection import batches, insert
from harness.pins.file import FamilyPins
from harness.service.models import PinFileRow

_LONGEST_ID = 2000  # PostgreSQL indexes no more.


def required_text(connection: Connection, project: str, digest: str, what: str) -> bytes:
    if (data := texts.get(connection, project, digest)) is None:
        raise GoldenError(f"the text of {what} ({digest[:12]}) was not uploaded. Upload the run again.")
    return data


def is_storable(case: str) -> bool:
    return len(case) <= _LONGEST_ID and case.isascii() and case.isprintable()


def read(connection: Connection, project: str, family: str, digest: str) -> FamilyPins:
    name = f"{family}.pins"
    found = file.parse(family, decoded(required_text(connection, project, digest, name)), name)
    if not all(map(is_storable, found.pins)):
        raise GoldenError(
            f"{name} has a case id that is over {_LONGEST_ID:,} characters or not ASCII. Fix it."
        )
    return found


def indexed(connection: Connection, project: str, digests: Iterable[str]) -> dict[str, Any]:
    """By digest, the rows of the pin files that are indexed already."""
    query = select(PinFileRow).where(PinFileRow.project == project)
    found = (
        connection.execute(query.where(PinFileRow.digest.in_(batch))) for batch in batches(sorted(digests))
    )
    return {row.digest: row for rows in found for row in rows}


def summary(family: str, digest: str, pinned: FamilyPins) -> dict[str, Any]:
    """A row of pin_files."""
    total, refused = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    reasons: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for case, pin in pinned.pins.items():
        axes = ids.axes_of(case)
        total[axes] += 1
        if isinstance(pin.content, Refusal):
            refused[axes] += 1
            reasons[pin.content.reason].append(axes)
    return {
        "digest": digest,
        "family": family,
        "rules": dict(pinned.rules),
        "cells": [[*axes, count, refused[axes]] for axes, count in sorted(total.items())],
        "refusals": [[reason, len(where), sorted(set(where))] for reason, where in sorted(reasons.items())],
    }


def records_of(connection: Connection, project: str, digests: Iterable[str]) -> list[Blessing]:
    found = [
        blessing.parse(decoded(required_text(connection, project, d, "a blessing")), "a record")
        for d in digests
    ]
    if odd := [record.id for record in found if not (isinstance(record.id, str) and len(record.id) == 12)]:
        raise GoldenError(f"{odd[0]!r:.40} is no blessing's id. Restore the record from git.")
    return found


def index(
    connection: Connection, project: str, files: Mapping[tuple[str, str], FamilyPins], records: Iterable[str]
) -> None:
    """`files` is by family and digest, and `records` has digests."""
    if not files:
        return
    entries = (
        (case, pin.blessing, pin.content) for each in files.values() for case, pin in each.pins.items()
    )
    pins.add(connection, project, records_of(connection, project, records), entries)
    rows = [summary(*name, each) | {"project": project} for name, each in files.items()]
    connection.execute(insert(connection, PinFileRow).on_conflict_do_nothing(), rows)
