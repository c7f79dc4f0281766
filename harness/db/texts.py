"""Artifact text in the database."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import zstandard
from sqlalchemy import Connection, bindparam, select
from sqlalchemy.dialects.sqlite import insert

from harness.db.models import ArtifactRow, TextRow
from harness.outcomes import Artifact, Digests, Outcome, sha256

_ROWS_AT_ONCE = 200
_TEXT = select(TextRow.data).where(TextRow.digest == bindparam("digest"))
_BY_RAW = select(ArtifactRow).where(ArtifactRow.raw == bindparam("digest")).limit(1)
_BY_CANONICAL = select(ArtifactRow).where(ArtifactRow.canonical == bindparam("digest")).limit(1)


def store(connection: Connection, outcomes: Iterable[Outcome]) -> None:
    distinct = list({o.content: o.artifact for o in outcomes if o.artifact}.items())
    compressor = zstandard.ZstdCompressor()
    texts: list[dict[str, object]] = []

    def add(path: Path | None) -> str | None:
        if path is None:
            return None
        data = path.read_bytes()
        texts.append({"digest": (digest := sha256(data)), "data": compressor.compress(data)})
        return digest

    # Overwriting mends a text that was found damaged.
    new_text = insert(TextRow)
    upsert = new_text.on_conflict_do_update(index_elements=["digest"], set_={"data": new_text.excluded.data})
    for start in range(0, len(distinct), _ROWS_AT_ONCE):
        artifacts = []
        for digests, artifact in distinct[start : start + _ROWS_AT_ONCE]:
            assert isinstance(digests, Digests)
            add(artifact.canonical)
            row = {"raw": add(artifact.path), "canonical": digests.canonical}
            artifacts.append(row | {"unscrubbed": add(artifact.unscrubbed)})
        connection.execute(upsert, texts)
        connection.execute(insert(ArtifactRow).on_conflict_do_nothing(), artifacts)
        texts.clear()


def fetch(
    connection: Connection, wanted: Iterable[Digests], exact: bool, folder: Path
) -> Mapping[Digests, Artifact]:
    """Writes each text that is there, and that still has its digest, into `folder`."""

    def text(digest: str | None) -> bytes | None:
        packed = connection.scalar(_TEXT, {"digest": digest}) if digest else None
        try:
            data = zstandard.decompress(packed) if packed else None
        except zstandard.ZstdError:
            return None
        return data if data and sha256(data) == digest else None

    found = {}
    for digests in wanted:
        row = connection.execute(_BY_RAW, {"digest": digests.raw}).first()
        if not row and not exact:
            row = connection.execute(_BY_CANONICAL, {"digest": digests.canonical}).first()
        if row and (data := text(row.raw)):
            path = folder / f"{digests.raw}-{digests.canonical}"
            found[digests] = Artifact.write(path, data, text(row.unscrubbed), text(row.canonical))
    return found
