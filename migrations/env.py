"""Alembic's entry point. The harness passes in its connection; `alembic -x url=URL` serves developers."""

from alembic import context
from sqlalchemy import Connection, create_engine

from harness.service.models import Base


def migrate(connection: Connection) -> None:
    # SQLite alters a table by copying it, which Alembic calls batch mode.
    context.configure(connection=connection, target_metadata=Base.metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    url = context.get_x_argument(as_dictionary=True).get("url", "sqlite:///.golden/golden.db")
    with create_engine(url).begin() as own:
        migrate(own)
