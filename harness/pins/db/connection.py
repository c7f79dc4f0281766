"""Opening a database, which creates or migrates it."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    URL,
    ColumnElement,
    Connection,
    Insert,
    any_,
    column,
    create_engine,
    event,
    func,
    inspect,
    literal,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import QueryableAttribute
lazy from alembic import command, config, util

from harness.errors import GoldenError
from harness.pins.db.models import LOCAL, REVISION, Base, ProjectRow
from harness.shipped import shipped

_SECONDS_TO_WAIT_FOR_A_WRITER = 120


class Database:
    """SQLite or PostgreSQL. Writers to one project take turns, and readers see one moment."""

    def __init__(self, url: str | URL) -> None:
        try:
            self.url = make_url(url)
        except ArgumentError, ValueError:
            self.url = URL.create("unknown")  # Not quoted in the error, as it may hold a password.
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and self.url.database not in (None, "", ":memory:"):
            self._engine = create_engine(self.url, connect_args={"timeout": _SECONDS_TO_WAIT_FOR_A_WRITER})
            event.listen(self._engine, "connect", _configure_sqlite)
        elif self.url.get_backend_name() in ("postgres", "postgresql"):
            # No prepared statements: a plan that was made for three changes is very slow for 100,000.
            self._engine = create_engine(
                self.url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args={"prepare_threshold": None},
            )
        else:
            raise GoldenError("a database's URL is sqlite:///FILE or postgresql://USER@HOST/NAME. Fix it.")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, project: str = "") -> Iterator[Connection]:
        with self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(ascii(project).encode()))))
            yield connection

    @contextmanager
    def opened(self, revision: str = REVISION) -> Iterator[Database]:
        """Migrates the database first. Its errors become GoldenErrors, and it is closed afterwards."""
        try:
            with self.write() as connection:
                _migrate(connection, revision)
            yield self
        except DBAPIError as error:
            advice = "If it is damaged, restore it; a checkout's own refills itself once moved away"
            raise GoldenError(
                f"the database {self.url.database if self.is_sqlite else self.url} cannot be used: "
                f"{str(error.orig).splitlines()[0]}. {advice if self.is_sqlite else 'Check the URL'}."
            ) from None
        finally:
            self.close()

    def share_with_readers(self) -> None:
        """Lets SQLite be read during a write. Not the default, since it fails on network folders."""
        if self.is_sqlite:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        self._engine.dispose()


def _migrate(connection: Connection, revision: str) -> None:
    is_new = not inspect(connection).has_table("alembic_version")
    if is_new or connection.scalar(text("SELECT version_num FROM alembic_version")) != revision:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
        try:
            command.upgrade(settings, revision)
        except util.CommandError as error:
            raise GoldenError(f"the database is from a later release ({error}). Upgrade.") from None


def _configure_sqlite(connection: Any, _: object) -> None:
    # The driver would begin a transaction only at the first insert, so we begin our own.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")


def local_url(state: Path) -> URL:
    return URL.create("sqlite", database=str(state / "golden.db"))


@contextmanager
def transaction(state: Path) -> Iterator[Connection]:
    """One write to a checkout's own database."""
    with Database(local_url(state)).opened() as database, database.write() as connection:
        connection.execute(insert(connection, ProjectRow).values(name=LOCAL).on_conflict_do_nothing())
        yield connection


def insert(connection: Connection, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def inserted_id(connection: Connection, statement: Insert) -> int:
    """Inserts one row and gives its id. It uses no RETURNING on SQLite, which lacks that before 3.35."""
    key = connection.execute(statement).inserted_primary_key
    assert key
    return int(key[0])


def among[T](
    connection: Connection, attribute: QueryableAttribute[T], values: Iterable[T]
) -> ColumnElement[bool]:
    """IN, for any number of ids or digests. They go as one parameter, which is far cheaper than one each."""
    if connection.dialect.name == "sqlite":
        return attribute.in_(select(each_of(connection, values)))
    return attribute == any_(literal(list(values), ARRAY(attribute.type)))


def each_of(connection: Connection, values: Iterable[object]) -> ColumnElement[Any]:
    """A JSON column that has a row for each value. They go as one parameter."""
    rows = func.json_each if connection.dialect.name == "sqlite" else func.json_array_elements
    return rows(literal(list(values), JSON)).table_valued(column("value", JSON)).c.value


def batches[T](values: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """A statement takes only so many parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))
