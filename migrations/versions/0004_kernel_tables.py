"""A run keeps its table of kernels. Earlier runs have none."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("kernels", sa.JSON(), nullable=False, server_default="{}"))
