"""Backing up, restoring and pruning."""

import base64
import gzip
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from sqlalchemy import (
    URL,
    Connection,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    delete,
    func,
    insert,
    select,
    text,
)

from harness.errors import GoldenError
from harness.gate.review.api_models import Action
from harness.pins.db.columns import Moment, now
from harness.pins.db.connection import Database, batches
from harness.pins.db.models import LOCAL, REVISION, ArtifactRow, PinRow, ProjectRow, TextRow
from harness.service import audit, trunk
from harness.service.models import (
    AuditRow,
    Base,
    ChangeAuthorRow,
    ChangeRow,
    CredentialRow,
    RunChangeRow,
    RunRow,
    StanceRow,
)

_BYTES_AT_ONCE = 8 << 20
_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)  # The seconds since then fit a 32-bit id for 68 years.


def backup(database: Database, path: Path) -> int:
    """Writes a snapshot that both SQLite and PostgreSQL can restore. Gives the number of rows."""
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
    """Fills an empty database, with all of a backup or none of it. Gives the number of rows."""
    try:
        with gzip.open(path, "rt") as file:
            mark, revision = json.loads(file.readline(100))
        if mark != "golden-backup" or not (isinstance(revision, str) and revision.isdecimal()):
            raise ValueError("its first line is not a backup's")
        if revision > REVISION:
            raise GoldenError(f"{path} is from a later release. Upgrade, and then restore it.")
        with database.write() as connection:
            tables = Base.metadata.tables
            if any(connection.scalar(select(func.count()).select_from(table)) for table in tables.values()):
                raise GoldenError(
                    "the database is not empty, and restoring would mix two histories. Name a new one."
                )
            with nullcontext(path) if revision == REVISION else _upgraded(path, revision) as current:
                rows = fill(connection, tables, current)
            for numbered in (RunRow, CredentialRow):
                _skip_lost_numbers(connection, numbered)
        return rows
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, KeyError, TypeError) as error:
        raise GoldenError(f"{path} is no whole backup ({error}). Nothing was restored.") from None


@contextmanager
def _upgraded(path: Path, revision: str) -> Iterator[Path]:
    """An earlier release's backup in today's form. It goes through a scratch database and the migrations."""
    with TemporaryDirectory() as folder:
        scratch = Database(URL.create("sqlite", database=f"{folder}/scratch.db"))
        with scratch.opened(revision), scratch.write() as connection:
            schema = MetaData()
            schema.reflect(connection)
            fill(connection, schema.tables, path)
        with scratch.opened():
            backup(scratch, upgraded := Path(folder, "backup"))
        yield upgraded


def fill(connection: Connection, tables: Mapping[str, Table], path: Path) -> int:
    """Inserts a backup's rows into the tables of its own revision."""
    rows = 0
    for name, batch in _read(path):
        connection.execute(insert(tables[name]), [_parsed(tables[name], row) for row in batch])
        rows += len(batch)
    for table in tables.values():
        if table.autoincrement_column is not None and connection.dialect.name != "sqlite":
            sequence = func.pg_get_serial_sequence(table.name, "id")
            connection.execute(select(func.setval(sequence, func.max(table.c.id))))
    return rows


def _skip_lost_numbers(connection: Connection, table: type[RunRow] | type[CredentialRow]) -> None:
    """A page may be open on a run or a token that the backup lacks. Its number must not go to a new one.

    No backup knows the numbers that were given out after it, but they grow more slowly than the seconds.
    """
    last = max(connection.scalar(select(func.max(table.id))) or 0, int((now() - _EPOCH).total_seconds()))
    if connection.dialect.name == "sqlite":
        values = {"name": table.__tablename__, "last": last}
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    else:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.__tablename__, "id"), last)))


def _read(path: Path) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """A backup's rows, in batches that are each of one table."""
    with gzip.open(path, "rt") as file:
        file.readline()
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
        if value is not None and isinstance(table.c[name].type, Moment | DateTime):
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


def keep_newest_runs(connection: Connection, count: int) -> None:
    """Prunes a checkout's own database, where each edit that is looked at makes another run."""
    newest = select(RunRow.seen).where(RunRow.project == LOCAL).order_by(RunRow.seen.desc())
    before = connection.scalar(newest.offset(count - 1).limit(1))
    if before and _prune_runs(connection, LOCAL, before):
        _prune_texts(connection, LOCAL, before)
        # A team's server keeps such changes for their authors, who may not approve them in a later run.
        unused = select(ChangeRow.id).where(
            ChangeRow.project == LOCAL,
            ChangeRow.id.not_in(select(RunChangeRow.change_id)),
            ChangeRow.id.not_in(select(StanceRow.change_id)),
        )
        connection.execute(delete(ChangeAuthorRow).where(ChangeAuthorRow.change_id.in_(unused)))
        connection.execute(delete(ChangeRow).where(ChangeRow.id.in_(unused)))


def _prune_runs(connection: Connection, project: str, before: datetime) -> int:
    """A reviewed run stays, since provenance links to it, and so does the trunk's last pass."""
    reviewed = select(AuditRow.run_id).where(
        AuditRow.project == project, AuditRow.action.in_(get_args(Action))
    )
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
