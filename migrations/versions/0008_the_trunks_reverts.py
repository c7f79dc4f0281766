"""The trunk's own count of each pin's reverts, which its next run fills in."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "trunk_returns",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("returns", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("fk_trunk_returns_project")),
        sa.PrimaryKeyConstraint("project", "subject", name=op.f("pk_trunk_returns")),
    )
