"""A blessing says what running its cases found."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("blessings", sa.Column("behaviour", sa.JSON(), nullable=False, server_default="{}"))
