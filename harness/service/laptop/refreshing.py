"""Bringing the checkout's database up to date with its last check and its pin files."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection, delete, insert, select, update

from harness import limits
from harness.gate.kept import latest
from harness.gate.kept.reading import latest_result
from harness.gate.kept.sources import Basis, Staleness
from harness.gate.review.api_models import Origin
from harness.gate.review.collect import collect
from harness.gate.review.proposing import propose
from harness.outcomes import sha256
from harness.packs import Missing
from harness.pins.db import pins, texts
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import Database, among, batches
from harness.pins.db.models import LOCAL, ProjectRow
from harness.pins.goldens import Goldens
from harness.project.config import Project
from harness.service import maintenance, pinfiles, uploads
from harness.service.access import Caller
from harness.service.laptop.pinning import Attempt
from harness.service.models import CauseRow, RunChangeRow, RunRow, StanceRow
from harness.session import Session


@dataclass
class LastCheck:
    """The checkout's last `check-golden`. It has a run only if it failed."""

    run: int | None = None
    patterns: list[str] = field(default_factory=list)
    attempts: dict[int, Attempt] = field(default_factory=dict)  # By run, what accepting has found since.
    basis: Basis | None = None
    is_lost: bool = False  # Whether it failed, but its result is damaged or from another version.


_lock = threading.Lock()
_taken: dict[tuple[object, ...], LastCheck] = {}


def last_check(database: Database, project: Project, caller: Caller) -> LastCheck:
    link = latest.link(project)
    with _lock:
        if (stamp := (project.root, link.resolve())) not in _taken:
            with database.write(LOCAL) as connection:
                connection.execute(update(RunRow).where(RunRow.is_latest).values(is_latest=False))
            try:
                found = _take(database, project, caller)
            except Missing:
                found = LastCheck(is_lost=link.is_symlink())
            _taken.clear()
            _taken[stamp] = found
        return _taken[stamp]


def _take(database: Database, project: Project, caller: Caller) -> LastCheck:
    with latest_result(project) as kept, Session.open(jobs=1) as session:
        checked, result = kept.whole(project, session)
        # The check did not ask git where it was, and the checkout may have moved since.
        origin = Origin(title="This checkout", dirty=True)
        saved = collect(checked, propose(checked, checked.pinned), result, None, origin)
        with database.write(LOCAL) as connection:
            stored = {digest for digest, _ in texts.get_all(connection, LOCAL, saved.texts)}
            for batch in batches(sorted(saved.texts.keys() - stored), 100):
                texts.put_packed(connection, LOCAL, {digest: saved.texts[digest]() for digest in batch})
    run = uploads.take_run(database, caller, LOCAL, saved.run, kept=project.state())
    with database.write(LOCAL) as connection:
        _carry_acceptances(connection, run)
        maintenance.keep_newest_runs(connection, limits.SERVED_RUNS)
    return LastCheck(run, saved.run.patterns, basis=kept.head.basis)


def staleness(database: Database, project: Project, caller: Caller, run: int) -> Staleness | None:
    """Of the last check's sources. The pages already tell of moved pins and of older runs."""
    last = last_check(database, project, caller)
    return last.basis.staleness(project, with_pins=False) if last.basis and last.run == run else None


def _carry_acceptances(connection: Connection, run: int) -> None:
    """Moves the acceptances that still wait to the causes of a new run.

    Pinning some of a cause's cases gives the rest another cause id. An acceptance stays with its change, and
    counts for each new cause that has only edits which were accepted there.
    """
    query = select(StanceRow, RunChangeRow.causes.label("now")).join(
        RunChangeRow, RunChangeRow.change_id == StanceRow.change_id
    )
    stances: dict[int, list[AnyRow]] = defaultdict(list)
    for row in connection.execute(query.where(RunChangeRow.run_id == run, StanceRow.approves)):
        stances[row.change_id].append(row)
    named = {cause for rows in stances.values() for row in rows for cause in (row.cause, *row.now.split())}
    causes = select(CauseRow.id, CauseRow.signatures, CauseRow.summary)
    edits = {
        cause: set(signatures or [summary])
        for cause, signatures, summary in connection.execute(
            causes.where(among(connection, CauseRow.id, named))
        )
    }
    moved = []
    for change, rows in stances.items():
        accepted = set[str]().union(*(edits.get(row.cause, ()) for row in rows))
        carried = {}
        for row in rows:
            own = edits.get(row.cause, set())
            now = [cause for cause in row.now.split() if edits[cause] <= accepted and edits[cause] & own]
            # If the new run joins the edit with one that was not accepted, the acceptance stays as it is.
            for grouping, cause in [(row.now, cause) for cause in now] or [(row.causes, row.cause)]:
                carried[grouping, cause] = {"account": row.account, "audit_id": row.audit_id}
        moved += [
            {"change_id": change, "causes": grouping, "cause": cause, "approves": True, **who}
            for (grouping, cause), who in carried.items()
        ]
    if moved:
        connection.execute(delete(StanceRow).where(among(connection, StanceRow.change_id, stances)))
        connection.execute(insert(StanceRow), moved)


def pin_digests(goldens: Goldens) -> dict[str, str]:
    return {family: sha256(goldens.pin_path(family).read_bytes()) for family in goldens.families()}


def index_pins(database: Database, goldens: Goldens) -> dict[str, str]:
    """Makes the pin files on disk those that the coverage page shows. Gives their digests, by family."""
    digests = pin_digests(goldens)
    with database.write(LOCAL) as connection:
        known = pinfiles.indexed(connection, LOCAL, digests.values())
        if files := {(family, d): goldens.read(family) for family, d in digests.items() if d not in known}:
            pins.fill(connection, goldens, ())
            pinfiles.index(connection, LOCAL, files, ())
        connection.execute(update(ProjectRow).where(ProjectRow.name == LOCAL).values(pin_files=digests))
    return digests
