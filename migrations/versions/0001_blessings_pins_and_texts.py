"""Blessings, pins and texts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "blessings",
        sa.Column("id", sa.String(length=12), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("commit", sa.String(length=64), nullable=True),
        sa.Column("dirty", sa.Boolean(), nullable=False),
        sa.Column("link", sa.Text(), nullable=True),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("tools", sa.JSON(), nullable=False),
        sa.Column("verified", sa.JSON(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_blessings")),
    )
    op.create_table(
        "texts",
        sa.Column("digest", sa.String(length=64), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_texts")),
    )
    op.create_table(
        "artifacts",
        sa.Column("raw", sa.String(length=64), nullable=False),
        sa.Column("canonical", sa.String(length=64), nullable=False),
        sa.Column("unscrubbed", sa.String(length=64), nullable=True),
        sa.ForeignKeyConstraint(["raw"], ["texts.digest"], name=op.f("fk_artifacts_raw")),
        sa.ForeignKeyConstraint(["unscrubbed"], ["texts.digest"], name=op.f("fk_artifacts_unscrubbed")),
        sa.PrimaryKeyConstraint("raw", "canonical", name=op.f("pk_artifacts")),
    )
    with op.batch_alter_table("artifacts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_artifacts_canonical"), ["canonical"], unique=False)

    op.create_table(
        "pins",
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("blessing_id", sa.String(length=12), nullable=False),
        sa.Column("raw", sa.String(length=64), nullable=True),
        sa.Column("canonical", sa.String(length=64), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "refusal IS NULL OR (raw IS NULL AND canonical IS NULL)", name=op.f("ck_pins_one_content")
        ),
        sa.ForeignKeyConstraint(["blessing_id"], ["blessings.id"], name=op.f("fk_pins_blessing_id")),
        sa.PrimaryKeyConstraint("case_id", "blessing_id", name=op.f("pk_pins")),
    )
