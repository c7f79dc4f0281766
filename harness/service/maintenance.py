"""Backing up, restoring and pruning."""

import base64
import gzip
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, LargeBinary, Table, delete, func, insert, select, text

from harness.errors import GoldenError
from harness.pins.db.columns import Moment, now
from harness.pins.db.connection import Database, batches
from harness.pins.db.models import REVISION, ArtifactRow, PinRow, ProjectRow, TextRow
from harness.service import audit, trunk
from harness.service.models import AuditRow, Base, CredentialRow, RunChangeRow, RunRow

_BYTES_AT_ONCE = 8 << 20
_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)  # The seconds since then fit a 32-bit id for 68 years.


def backup(database: Database, path: Path) -> int:
    """One moment of a running server, in a form that either kind of database takes. Gives the rows."""
    if path.exists() and not _is_backup(path):
        raise GoldenError(f"{path} exists and is no backup, so it was left alone. Name another file.")
    temporary, rows = path.with_name(f".{path.name}.writing"), 0
    try:
        temporary.touch(0o600)
        with database.read() as connection, gzip.open(temporary, "wt", 1) as file:
            print(json.dumps(["golden-backup", REVISION]), file=file)
            for table in Base.metadata.sorted_tables:
                for row in connection.execute(select(table).execution_options(yield_per=200)):
                    print(json.dumps([table.name, row._asdict()], default=_spelt), file=file)
                    rows += 1
        if not rows:  # A mistyped URL makes a new database, whose backup must not replace a real one.
            raise GoldenError("the database is empty, so nothing was written. Check --database.")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    return rows


def _is_backup(path: Path) -> bool:
    with suppress(OSError, EOFError), gzip.open(path) as file:
        return file.read(17) == b'["golden-backup",'
    return False


def _spelt(value: bytes | datetime) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def restore(database: Database, path: Path) -> int:
    """Into an empty database, all or nothing."""
    tables, rows = Base.metadata.tables, 0
    with database.write() as connection:
        if any(connection.scalar(select(func.count()).select_from(table)) for table in tables.values()):
            raise GoldenError(
                "the database is not empty, and restoring would mix two histories. Name a new one."
            )
        try:
            for name, batch in _read(path):
                connection.execute(insert(tables[name]), [_parsed(tables[name], row) for row in batch])
                rows += len(batch)
        except (gzip.BadGzipFile, EOFError, ValueError, KeyError, TypeError) as error:
            raise GoldenError(f"{path} is no whole backup ({error}). Nothing was restored.") from None
        for table in tables.values():
            if table.autoincrement_column is not None and not database.is_sqlite:
                sequence = func.pg_get_serial_sequence(table.name, "id")
                connection.execute(select(func.setval(sequence, func.max(table.c.id))))
        _skip_lost_runs(connection, database.is_sqlite)
    return rows


def _skip_lost_runs(connection: Connection, is_sqlite: bool) -> None:
    """A page left open on a run that the backup lacks must not decide on a new run with its id.

    No backup knows the ids given out after it, but they grow more slowly than the seconds.
    """
    last = max(connection.scalar(select(func.max(RunRow.id))) or 0, int((now() - _EPOCH).total_seconds()))
    if is_sqlite:
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = 'runs'"))
        connection.execute(text("INSERT INTO sqlite_sequence VALUES ('runs', :last)"), {"last": last})
    else:
        connection.execute(select(func.setval(func.pg_get_serial_sequence("runs", "id"), last)))


def _read(path: Path) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    with gzip.open(path, "rt") as file:
        if (header := json.loads(file.readline(100))) != ["golden-backup", REVISION]:
            raise GoldenError(
                f"{path} starts {header!r}. Restore it with the release that made it, then upgrade."
            )
        table, size, batch = "", 0, list[dict[str, Any]]()
        for line in file:
            name, row = json.loads(line)
            if batch and (name != table or size > _BYTES_AT_ONCE):
                yield table, batch
                size, batch = 0, []
            table, size = name, size + len(line)
            batch.append(row)
        if batch:
            yield table, batch


def _parsed(table: Table, row: dict[str, Any]) -> dict[str, Any]:
    for name, value in row.items():
        if value is not None and isinstance(table.c[name].type, Moment):
            row[name] = datetime.fromisoformat(value)
        elif isinstance(table.c[name].type, LargeBinary):
            row[name] = base64.b64decode(value)
    return row


def prune(database: Database, actor: str, days: int) -> tuple[int, int]:
    """Deletes old runs that nobody decided on, and the texts that only they used. Gives both counts."""
    before, runs, texts = now() - timedelta(days), 0, 0
    with database.read() as connection:
        projects = connection.scalars(select(ProjectRow.name)).all()
    for project in projects:
        with database.write(project) as connection:
            counts = _prune_runs(connection, project, before), _prune_texts(connection, project, before)
            audit.record(
                connection,
                project,
                actor,
                "prune",
                f"{counts[0]} runs and {counts[1]} texts, over {days} days old",
            )
        runs, texts = runs + counts[0], texts + counts[1]
    with database.write() as connection:
        connection.execute(delete(CredentialRow).where(CredentialRow.expires < now()))
    return runs, texts


def _prune_runs(connection: Connection, project: str, before: datetime) -> int:
    """A reviewed run stays, since provenance links to it, and so does the trunk's last pass."""
    reviewed = select(AuditRow.run_id).where(AuditRow.project == project, AuditRow.run_id.is_not(None))
    base = connection.scalar(select(func.max(RunRow.id)).where(RunRow.project == project, trunk.PASSED)) or 0
    old = delete(RunRow).where(RunRow.project == project, RunRow.seen < before, RunRow.id != base)
    return connection.execute(old.where(RunRow.id.not_in(reviewed))).rowcount


def _prune_texts(connection: Connection, project: str, before: datetime) -> int:
    """Text that any pin has ever had is never deleted."""
    needed: set[str | None] = set()
    for digests in connection.execute(select(PinRow.raw, PinRow.canonical).where(PinRow.project == project)):
        needed.update(digests)
    linked = select(ArtifactRow.raw, ArtifactRow.canonical, ArtifactRow.unscrubbed).where(
        ArtifactRow.project == project
    )
    for raw, canonical, unscrubbed in connection.execute(linked).all():
        needed.update((raw, unscrubbed) if raw in needed or canonical in needed else ())
    shown = select(RunChangeRow.old_text, RunChangeRow.new_text, RunChangeRow.evidence).join(RunRow)
    for old, new, evidence in connection.execute(shown.where(RunRow.project == project)):
        code = (evidence or {}).get("machine_code", {})
        needed.update((old, new, code.get("old"), code.get("new")))
    for files in connection.scalars(select(RunRow.pin_files).where(RunRow.project == project)):
        needed.update(files.values())

    old_texts = connection.scalars(
        select(TextRow.digest).where(TextRow.project == project, TextRow.stored < before)
    )
    unused = [digest for digest in old_texts if digest not in needed]
    for batch in batches(unused):
        connection.execute(
            delete(ArtifactRow).where(ArtifactRow.project == project, ArtifactRow.raw.in_(batch))
        )
        connection.execute(delete(TextRow).where(TextRow.project == project, TextRow.digest.in_(batch)))
    return len(unused)
