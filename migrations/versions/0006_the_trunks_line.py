"""The trunk's line of pins, which its next run fills in; and the exact places of each refusal."""

import json
import re
from collections import Counter, defaultdict
from compression import zstd
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_FILES = sa.table("pin_files", sa.column("project"), sa.column("digest"), sa.column("refusals", sa.JSON))
_TEXTS = sa.table("texts", sa.column("project"), sa.column("digest"), sa.column("data", sa.LargeBinary))
_REFUSED = re.compile(r'^[^/\s]+/([^/\s]*)/([^/\s]*)/\S* refused (".*") [0-9a-f]{12}\s*$', re.MULTILINE)


def upgrade() -> None:
    op.create_table(
        "trunk_commits",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("repinned", sa.JSON(), nullable=True),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("found", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("fk_trunk_commits_project")),
        sa.PrimaryKeyConstraint("project", "position", name=op.f("pk_trunk_commits")),
        sa.UniqueConstraint("project", "sha", name=op.f("uq_trunk_commits_project_sha")),
    )
    op.create_table(
        "trunk_pins",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("pin", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("fk_trunk_pins_project")),
        sa.PrimaryKeyConstraint("project", "case_id", "position", "step", name=op.f("pk_trunk_pins")),
    )

    connection = op.get_bind()
    with_refusals = sa.select(_FILES.c.project, _FILES.c.digest).where(
        sa.cast(_FILES.c.refusals, sa.Text) != "[]"
    )
    for project, digest in connection.execute(with_refusals).all():
        packed = connection.scalar(
            sa.select(_TEXTS.c.data).where(_TEXTS.c.project == project, _TEXTS.c.digest == digest)
        )
        this = _FILES.c.project == project, _FILES.c.digest == digest
        if packed:
            connection.execute(sa.update(_FILES).where(*this).values(refusals=_refusals(packed)))
        else:  # The row only sums a file up, and is made again when the file is next read.
            connection.execute(sa.delete(_FILES).where(*this))


def _refusals(packed: bytes) -> list[Any]:
    places: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for arch, flavor, reason in _REFUSED.findall(zstd.decompress(packed).decode(errors="surrogateescape")):
        places[json.loads(reason)][unquote(arch), unquote(flavor)] += 1
    return [[reason, where.total(), sorted(where)] for reason, where in sorted(places.items())]
