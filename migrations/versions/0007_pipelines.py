"""A run has CI's number for its push, which tells a force-push from a job that was run again."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("runs", sa.Column("pipeline", sa.BigInteger(), nullable=True))
