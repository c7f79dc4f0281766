"""The tables of what is blessed. Every change to them needs a migration."""

from datetime import datetime
from typing import Any

from sqlalchemy import CheckConstraint, ForeignKey, ForeignKeyConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column

from harness.pins.db.columns import Base, now

__all__ = ["Base"]

REVISION = "0008"
"""The newest migration. Comparing with it spares an up-to-date database the import of Alembic."""

LOCAL = "local"
"""The project of a checkout's own database."""


class ProjectRow(Base):
    __tablename__ = "projects"

    name: Mapped[str] = mapped_column(primary_key=True)
    repository: Mapped[str | None]  # On GitHub, as `owner/name`, if statuses are to be set.
    # By family, the digest of its pin file on the trunk: what the coverage page shows.
    pin_files: Mapped[dict[str, Any]] = mapped_column(default=dict)


class BlessingRow(Base):
    """A copy of a record in goldens/blessings. Its author is a claim; the audit log has who approved."""

    __tablename__ = "blessings"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[str]
    author: Mapped[str]
    time: Mapped[datetime]
    commit: Mapped[str | None]
    dirty: Mapped[bool]
    link: Mapped[str | None]
    host: Mapped[str]
    tools: Mapped[dict[str, Any]]
    verified: Mapped[dict[str, Any]]
    changes: Mapped[dict[str, Any]]
    behaviour: Mapped[dict[str, Any]] = mapped_column(server_default="{}")


class PinRow(Base):
    """What one blessing pinned for one case. With neither digests nor a refusal, it removed the pin."""

    __tablename__ = "pins"
    __table_args__ = (
        ForeignKeyConstraint(["project", "blessing_id"], ["blessings.project", "blessings.id"]),
        CheckConstraint("refusal IS NULL OR (raw IS NULL AND canonical IS NULL)", "one_content"),
    )

    project: Mapped[str] = mapped_column(primary_key=True)
    case_id: Mapped[str] = mapped_column(primary_key=True)
    blessing_id: Mapped[str] = mapped_column(primary_key=True)
    raw: Mapped[str | None]
    canonical: Mapped[str | None]
    refusal: Mapped[str | None]  # As a JSON string, since it may hold any character.


class TextRow(Base):
    """Bytes, compressed with Zstandard, once per SHA-256. Knowing a digest opens no other project's."""

    __tablename__ = "texts"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    stored: Mapped[datetime] = mapped_column(default=now)  # Pruning spares an upload under way.
    data: Mapped[bytes]


class ArtifactRow(Base):
    """Finds a text by either its raw or its canonical digest."""

    __tablename__ = "artifacts"
    __table_args__ = (
        ForeignKeyConstraint(["project", "raw"], ["texts.project", "texts.digest"]),
        Index(None, "project", "canonical"),
    )

    project: Mapped[str] = mapped_column(primary_key=True)
    raw: Mapped[str] = mapped_column(primary_key=True)
    # A text is stored under this digest only if the canonicalizer is the user's own.
    canonical: Mapped[str] = mapped_column(primary_key=True)
    unscrubbed: Mapped[str | None]  # The text before scrubbing, if that differs. It is the one that compiles.
