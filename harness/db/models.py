"""The schema. Every change to it needs a migration."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, CheckConstraint, DateTime, ForeignKey, LargeBinary, MetaData, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

REVISION = "0001"
"""The newest migration. Comparing with it spares an up-to-date database the import of Alembic."""


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )


class BlessingRow(Base):
    """A copy of a record in goldens/blessings."""

    __tablename__ = "blessings"

    id: Mapped[str] = mapped_column(String(12), primary_key=True)
    reason: Mapped[str] = mapped_column(Text)
    author: Mapped[str] = mapped_column(Text)
    time: Mapped[datetime] = mapped_column(DateTime(timezone=True))
    commit: Mapped[str | None] = mapped_column(String(64))
    dirty: Mapped[bool]
    link: Mapped[str | None] = mapped_column(Text)
    host: Mapped[str] = mapped_column(Text)
    tools: Mapped[dict[str, Any]] = mapped_column(JSON)
    verified: Mapped[dict[str, Any]] = mapped_column(JSON)
    changes: Mapped[dict[str, Any]] = mapped_column(JSON)


class PinRow(Base):
    """What one blessing pinned for one case. With neither digests nor a refusal, it removed the pin."""

    __tablename__ = "pins"
    __table_args__ = (
        CheckConstraint("refusal IS NULL OR (raw IS NULL AND canonical IS NULL)", "one_content"),
    )

    case_id: Mapped[str] = mapped_column(Text, primary_key=True)
    blessing_id: Mapped[str] = mapped_column(ForeignKey("blessings.id"), primary_key=True)
    raw: Mapped[str | None] = mapped_column(String(64))
    canonical: Mapped[str | None] = mapped_column(String(64))
    refusal: Mapped[str | None] = mapped_column(Text)  # As a JSON string, since it may hold any character.


class TextRow(Base):
    """Bytes, compressed with Zstandard, once per SHA-256."""

    __tablename__ = "texts"

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    data: Mapped[bytes] = mapped_column(LargeBinary)


class ArtifactRow(Base):
    """Leads from either digest to a text."""

    __tablename__ = "artifacts"

    raw: Mapped[str] = mapped_column(ForeignKey("texts.digest"), primary_key=True)
    # Has a text of its own only if the family's canonicalizer is the user's.
    canonical: Mapped[str] = mapped_column(String(64), primary_key=True, index=True)
    # The text before scrubbing, if that differs. It is the one that compiles.
    unscrubbed: Mapped[str | None] = mapped_column(ForeignKey("texts.digest"))
