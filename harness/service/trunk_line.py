"""Storing the trunk's line of pins, and what the trunk's runs found at each commit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched

from sqlalchemy import Connection, delete, insert, select, update

from harness import ids
from harness.errors import GoldenError
from harness.gate.review.api_models import RunUpload, TrunkLine
from harness.gate.review.bundle import TooLarge
from harness.history.line import MOST_MOVES, LineCommit, PinLine, PinMove
from harness.outcomes import decoded
from harness.pins.db import pins
from harness.pins.db.connection import among
from harness.pins.db.models import BlessingRow, PinRow
from harness.service import pinfiles
from harness.service.models import ChangeRow, Mark, RunChangeRow, TrunkCommitRow, TrunkPinRow, TrunkReturnsRow


def recent_commits(connection: Connection, project: str) -> Sequence[str]:
    query = select(TrunkCommitRow.sha).where(TrunkCommitRow.project == project)
    return connection.scalars(query.order_by(TrunkCommitRow.position.desc()).limit(100)).all()


def take(connection: Connection, project: str, run: int, upload: RunUpload) -> None:
    """Takes in what a complete run of the trunk says of its history and of its own commit."""
    if (line := upload.trunk_line) and (end := extend(connection, project, _read(connection, project, line))):
        _note_returns(connection, project, end, line.returns)
    drift = (
        select(ChangeRow.subject).join(RunChangeRow).where(RunChangeRow.run_id == run, ~RunChangeRow.pinned)
    )
    drifted = Counter(
        map(ids.family_of, connection.scalars(drift.where(RunChangeRow.mark != Mark.UNRECORDED)))
    )
    faulty = Counter(map(ids.family_of, {fault.case for fault in upload.faults}))
    found = {family: [drifted[family], faulty[family]] for family in {*upload.rules, *drifted, *faulty}}
    this = (
        TrunkCommitRow.project == project,
        TrunkCommitRow.sha == (upload.origin.checked_out or upload.origin.head),
    )
    connection.execute(update(TrunkCommitRow).where(*this).values(run_id=run, found=found))


def _note_returns(connection: Connection, project: str, position: int, counts: Mapping[str, int]) -> None:
    recounted = TrunkReturnsRow.project == project, among(connection, TrunkReturnsRow.subject, counts)
    connection.execute(delete(TrunkReturnsRow).where(*recounted))
    place = {"project": project, "position": position}
    if rows := [place | {"subject": subject, "returns": count} for subject, count in counts.items()]:
        connection.execute(insert(TrunkReturnsRow), rows)


def returns(connection: Connection, project: str) -> dict[str, int]:
    """By case or family, the count of reverts that the trunk's job last reported."""
    query = select(TrunkReturnsRow.subject, TrunkReturnsRow.returns).where(TrunkReturnsRow.project == project)
    return dict(connection.execute(query.order_by(TrunkReturnsRow.subject)).all())


def extend(connection: Connection, project: str, line: PinLine) -> int | None:
    """Makes the stored line end as `line` does, and gives the position of that end.

    It does nothing if it has that commit already, as when an old job runs again.
    """
    stored = select(TrunkCommitRow.sha, TrunkCommitRow.position).where(TrunkCommitRow.project == project)
    named = [*filter(None, [line.since]), *(commit.sha for commit in line.commits)]
    known: dict[str, int] = dict(
        connection.execute(stored.where(among(connection, TrunkCommitRow.sha, named))).all()
    )
    if not line.commits or line.commits[-1].sha in known or (line.since and line.since not in known):
        return None
    shared = max((at for at, commit in enumerate(line.commits) if commit.sha in known), default=-1)
    last = known.get(line.commits[shared].sha if shared >= 0 else line.since or "", 0)
    cut_after(connection, project, last)  # History was rewritten, if there is anything.

    commits = line.commits[shared + 1 :]
    pins.add(connection, project, line.records, [*line.merged, *(m for each in commits for m in each.moves)])
    replaced = _replaced(connection, project, commits)
    commit_rows = []
    for position, commit in enumerate(commits, last + 1):
        place = {"project": project, "position": position}
        repinned = Counter(ids.family_of(move.case) for move in commit.moves)
        commit_rows.append(
            place
            | {"sha": commit.sha, "time": commit.time, "title": commit.title, "repinned": repinned or None}
        )
    connection.execute(insert(TrunkCommitRow), commit_rows)
    pin_rows = (
        {"project": project, "position": position, "case_id": move.case, "step": step, "pin": move.spelt()}
        for position, commit in enumerate(commits, last + 1)
        for step, move in _steps(commit, replaced)
    )
    for batch in batched(pin_rows, 2000, strict=False):
        connection.execute(insert(TrunkPinRow), batch)
    return last + len(commits)


def _steps(
    commit: LineCommit, replaced: Mapping[tuple[str, str], list[PinMove]]
) -> Iterator[tuple[int, PinMove]]:
    """Each pin that the commit brought, numbered within its case."""
    for move in commit.moves:
        before = [
            each for each in replaced.get((commit.sha, move.case), ()) if each.blessing != move.blessing
        ]
        yield from enumerate([*before, move])


def cut_after(connection: Connection, project: str, position: int) -> None:
    for table in (TrunkPinRow, TrunkReturnsRow, TrunkCommitRow):
        connection.execute(delete(table).where(table.project == project, table.position > position))


def _replaced(
    connection: Connection, project: str, commits: Sequence[LineCommit]
) -> dict[tuple[str, str], list[PinMove]]:
    """By commit and case, what its blessings pinned, oldest first. A merge or a squash may bring several."""
    commit_of = {name: each.sha for each in commits if len(each.blessings) > 1 for name in each.blessings}
    query = select(PinRow).join(BlessingRow).order_by(BlessingRow.time)
    query = query.where(PinRow.project == project, among(connection, PinRow.blessing_id, commit_of))
    found: dict[tuple[str, str], list[PinMove]] = defaultdict(list)
    for row in connection.execute(query) if commit_of else ():
        move = PinMove(row.case_id, row.blessing_id, pins.content(row.raw, row.canonical, row.refusal))
        found[commit_of[move.blessing], move.case].append(move)
    return found


def _read(connection: Connection, project: str, line: TrunkLine) -> PinLine:
    count = 0

    def moves(digests: Iterable[str]) -> list[PinMove]:
        nonlocal count
        found: dict[tuple[str, str], PinMove] = {}
        for digest in digests:
            rows = decoded(pinfiles.required_text(connection, project, digest, "the trunk's pins")).split(
                "\n"
            )
            if (count := count + len(rows)) > MOST_MOVES:
                raise TooLarge(f"the trunk's line has over {MOST_MOVES:,} pins. Leave the oldest out.")
            found |= {move[:2]: move for move in map(PinMove.parsed, rows) if pinfiles.is_storable(move.case)}
        return list(found.values())

    commits = [
        LineCommit(each.sha, each.time, each.title, moves(each.moves), each.blessings)
        for each in line.commits
    ]
    lists = [[each.sha for each in commits], *([move.case for move in each.moves] for each in commits)]
    if any(len(set(names)) < len(names) for names in lists):
        raise GoldenError("the trunk's line repeats a commit, or a case within one. List each once.")
    return PinLine(
        line.since, commits, moves(line.merged), pinfiles.records_of(connection, project, line.records)
    )
