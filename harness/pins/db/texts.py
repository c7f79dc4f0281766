"""Artifact text in the database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from compression import zstd
from pathlib import Path

from sqlalchemy import Connection, bindparam, select

from harness.outcomes import Artifact, Digests, Outcome, sha256
from harness.pins.db.connection import among, batches, insert
from harness.pins.db.models import LOCAL, ArtifactRow, TextRow

_ROWS_AT_ONCE = 200
_TEXT = select(TextRow.data).where(
    TextRow.project == bindparam("project"), TextRow.digest == bindparam("digest")
)
_BY_CANONICAL = (
    select(ArtifactRow)
    .where(ArtifactRow.project == bindparam("project"), ArtifactRow.canonical == bindparam("digest"))
    .limit(1)
)


def put(connection: Connection, project: str, texts: Iterable[bytes]) -> None:
    put_packed(connection, project, {sha256(data): zstd.compress(data) for data in texts})


def put_packed(connection: Connection, project: str, packed: Mapping[str, bytes]) -> None:
    """Overwriting repairs a text that was found damaged."""
    row = insert(connection, TextRow)
    latest = {"data": row.excluded.data, "stored": row.excluded.stored}
    if rows := [
        {"project": project, "digest": digest, "data": data} for digest, data in sorted(packed.items())
    ]:
        connection.execute(row.on_conflict_do_update(index_elements=["project", "digest"], set_=latest), rows)


def get(connection: Connection, project: str, digest: str | None) -> bytes | None:
    """None if it is not there, or no longer has its digest."""
    packed = connection.scalar(_TEXT, {"project": project, "digest": digest}) if digest else None
    return _unpacked(packed, digest)


def get_all(connection: Connection, project: str, digests: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """The texts that are stored and undamaged, each with its digest."""
    # One query: for a project that its statistics do not know yet, PostgreSQL scans all texts for each.
    wanted = TextRow.project == project, among(connection, TextRow.digest, digests)
    query = select(TextRow.digest, TextRow.data).where(*wanted).execution_options(yield_per=_ROWS_AT_ONCE)
    for digest, packed in connection.execute(query):
        if (data := _unpacked(packed, digest)) is not None:
            yield digest, data


def _unpacked(packed: bytes | None, digest: str | None) -> bytes | None:
    try:
        data = zstd.decompress(packed) if packed else None
    except zstd.ZstdError:
        return None
    return data if data is not None and sha256(data) == digest else None


def missing(connection: Connection, project: str, digests: Sequence[str]) -> list[str]:
    query = select(TextRow.digest).where(TextRow.project == project)
    present = set(connection.scalars(query.where(among(connection, TextRow.digest, digests))))
    return [digest for digest in digests if digest not in present]


def raw_digest(connection: Connection, project: str, canonical: str) -> str | None:
    """The raw digest of some text that has this canonical digest."""
    row = connection.execute(_BY_CANONICAL, {"project": project, "digest": canonical}).first()
    return row.raw if row else None


def link(connection: Connection, project: str, artifacts: Mapping[Digests, str | None]) -> None:
    """Records which canonical digest, and which unscrubbed text, go with each raw one."""
    rows = [
        {"project": project, "raw": digests.raw, "canonical": digests.canonical, "unscrubbed": unscrubbed}
        for digests, unscrubbed in artifacts.items()
    ]
    if rows:
        connection.execute(insert(connection, ArtifactRow).on_conflict_do_nothing(), rows)


def store(connection: Connection, outcomes: Iterable[Outcome]) -> None:
    distinct = {o.content: o.artifact for o in outcomes if o.artifact and isinstance(o.content, Digests)}
    for batch in batches(list(distinct.items()), _ROWS_AT_ONCE):
        paths = [path for _, each in batch for path in (each.path, each.canonical, each.unscrubbed) if path]
        put(connection, LOCAL, (path.read_bytes() for path in paths))
        link(
            connection,
            LOCAL,
            {d: sha256(each.unscrubbed.read_bytes()) if each.unscrubbed else None for d, each in batch},
        )


def fetch(
    connection: Connection, wanted: Iterable[Digests], exact: bool, folder: Path, project: str = LOCAL
) -> Mapping[Digests, Artifact]:
    """Writes each text that is there into `folder`."""
    wanted = list(wanted)
    query = select(ArtifactRow).where(
        ArtifactRow.project == project, among(connection, ArtifactRow.raw, (each.raw for each in wanted))
    )
    by_both = {Digests(row.raw, row.canonical): row for row in connection.execute(query)}
    by_raw, rows = {row.raw: row for row in by_both.values()}, {}
    for digests in wanted:
        row = by_both.get(digests) or by_raw.get(digests.raw)
        if not row and not exact:
            row = connection.execute(_BY_CANONICAL, {"project": project, "digest": digests.canonical}).first()
        if row:
            rows[digests] = row
    named = {digest for row in rows.values() for digest in (row.raw, row.unscrubbed, row.canonical) if digest}
    paths = {}
    for digest, data in get_all(connection, project, named):
        paths[digest] = Artifact.write(folder / digest, data).path
    return {
        digests: Artifact(paths[row.raw], paths.get(row.unscrubbed), paths.get(row.canonical))
        for digests, row in rows.items()
        if row.raw in paths
    }
