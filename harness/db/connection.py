"""Opening a project's database, which creates or migrates it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from harness.db.models import REVISION
from harness.errors import GoldenError
from harness.files import locked

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it at the top.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"


@contextmanager
def transaction(state: Path) -> Iterator[Connection]:
    """One transaction, with the folder to itself."""
    file = state / "golden.db"
    try:
        with locked(state), _engine(file).begin() as connection:
            _migrate(connection, file)
            yield connection
    except DBAPIError as error:
        raise GoldenError(
            f"the database {file} cannot be used: {error.orig}. If it is damaged, move it away; "
            "a new one fills itself from the pins and git."
        ) from None


def _engine(file: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(file)), poolclass=NullPool)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        # The driver would begin only at the first insert, and leave a killed migration half applied.
        connection.exec_driver_sql("BEGIN")

    return engine


def _migrate(connection: Connection, file: Path) -> None:
    is_new = not inspect(connection).has_table("alembic_version")
    if is_new or connection.scalar(text("SELECT version_num FROM alembic_version")) != REVISION:
        from alembic import command, config, util

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(settings, "head")
        except util.CommandError as error:
            raise GoldenError(f"{file} is from a later release ({error}). Upgrade golden-harness.") from None
