"""Taking in texts and runs. A run is analysed first, and then stored in one transaction."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select, update

from harness import ids
from harness.causes.diff.signatures import digest
from harness.causes.evidence.kernels import kernel_table
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause
from harness.causes.risk import Risk
from harness.gate.review.api_models import MAX_TEXTS_UNPACKED, RunUpload
from harness.gate.review.bundle import unpacked
from harness.ids import Selection
from harness.outcomes import MAX_FILE, sha256
from harness.pins.changes import Change
from harness.pins.db import texts
from harness.pins.db.columns import now
from harness.pins.db.connection import Database, among, insert, inserted_id
from harness.pins.db.models import ProjectRow
from harness.service import (
    approvals,
    authors,
    pinfiles,
    replays,
    review_queue,
    stored_evidence,
    trunk,
    trunk_line,
)
from harness.service.access import Caller
from harness.service.analysis import Analysis, ShownChange
from harness.service.models import REVIEWABLE, CauseRow, ChangeRow, CheckedRow, RunChangeRow, RunRow
from harness.session import Progress, Session, cores

_LONGEST_ROW = 4000
_CASES_OF_A_VARIANT = 20
_ROWS_AT_ONCE = 2000
_MOST_JOBS = 8


def take_texts(database: Database, project: str, frames: Iterable[bytes]) -> list[str]:
    """Gives the digests, which the service computes."""
    packed, left = {}, MAX_TEXTS_UNPACKED
    for frame in frames:
        data = unpacked(frame, min(left, MAX_FILE))
        left -= len(data)
        packed[sha256(data)] = frame
    with database.write(project) as connection:
        texts.put_packed(connection, project, packed)
    return list(packed)


def take_run(
    database: Database,
    caller: Caller,
    project: str,
    upload: RunUpload,
    fork: replays.Untouched | None = None,
    progress: Progress | None = None,
    kept: Path | None = None,
) -> int:
    """`fork` is given for a fork's run, and says what the trunk has left alone. `kept` is a `Session`'s."""
    if from_fork := fork is not None:
        with database.read() as connection:
            upload = upload.model_copy(update={"returns": trunk_line.returns(connection, project)})
    fingerprint = _fingerprint(upload, caller.name, from_fork)
    earlier = select(RunRow.id).where(RunRow.project == project, RunRow.fingerprint == fingerprint)
    with Session.open(min(cores(), _MOST_JOBS), progress) as opened, database.read() as connection:
        session = replace(opened, kept=kept)
        analysis = (
            None if connection.scalar(earlier) else Analysis(connection, project, upload, session, from_fork)
        )
        if analysis and fork:
            replays.shed_doubtful_approvals(connection, project, upload, analysis.shown, fork)
    with database.write(project) as connection:
        run, changes = connection.scalar(earlier), list[int]()
        if not run and analysis:  # Unless the same upload came in meanwhile.
            run, changes = _store(
                connection, caller, project, upload, fingerprint, analysis, from_fork, session.progress
            )
        del analysis  # The rest would otherwise add to its memory.
        if run:
            _make_latest(connection, project, run, upload)
            approvals.refresh(connection, project, changes, [run])
            return run
    return take_run(database, caller, project, upload, fork, progress, kept)  # It was pruned meanwhile.


def _fingerprint(upload: RunUpload, uploader: str, from_fork: bool) -> str:
    sent = sha256(upload.model_dump_json(exclude={"trunk_line"}).encode())
    return sha256(ascii((uploader, from_fork, sent)).encode())


def _store(
    connection: Connection,
    caller: Caller,
    project: str,
    upload: RunUpload,
    fingerprint: str,
    analysis: Analysis,
    from_fork: bool,
    progress: Progress,
) -> tuple[int, list[int]]:
    texts.put(connection, project, set(analysis.new_texts))
    for verified in batched(analysis.texts.verified, _ROWS_AT_ONCE, strict=False):
        texts.link(connection, project, dict.fromkeys(verified))
    pinfiles.index(connection, project, analysis.unindexed, upload.records)
    origin = upload.origin
    # Only CI speaks for a commit, and only for all of it as it was committed.
    complete = bool(
        origin.head and not (caller.account or origin.dirty or upload.patterns or upload.without_engines)
    )
    if complete and origin.trunk:
        trunk.check_base(connection, caller.name, project, origin.base)
    trunk.check_base_pins(connection, project, upload)
    explanation = analysis.explanation
    reviewable = sum(each.mark in REVIEWABLE for each in analysis.shown.values())
    place = origin.pull_request or origin.trunk or origin.branch or origin.head
    row = origin.model_dump(exclude={"dirty", "authors", "goldens", "pushed"}) | {
        "commits": [commit.sha for commit in origin.commits],
        "project": project,
        "fingerprint": fingerprint,
        "uploader": caller.name,
        "line": digest([place, caller.account, upload.patterns]),
        "is_latest": True,
        "complete": complete,
        "from_fork": from_fork,
        "gate_passed": analysis.gate_passed,
        "cases": upload.cases,
        "causes": len(explanation.causes),
        "changes": reviewable,
        "set_aside": len(analysis.shown) - reviewable,
        "caveats": upload.caveats,
        "verdict": "fail",
        "pending": 0,
        "rejected": 0,
        "pin_files": upload.pins,
        "faults": stored_evidence.faults_json(upload.faults),
        "kernels": stored_evidence.kernels_json(kernel_table(explanation)),
    }
    run = inserted_id(connection, insert(connection, RunRow).values(row))

    changes: list[int] = []
    shown = progress(analysis.shown.values(), "Storing changes", len(analysis.shown))
    for batch in batched(shown, _ROWS_AT_ONCE, strict=False):
        changes += _store_changes(connection, project, run, upload, explanation, batch)
    # A fork could call its own drift inherited, and then its author could approve it.
    inherited = frozenset(() if from_fork else upload.inherited)
    authors.record(connection, project, run, origin, caller.account, inherited)
    causes = [
        {
            "run_id": run,
            "id": cause.id,
            "rank": rank,
            "summary": cause.summary,
            "reach": explanation.reach[cause.id],
            "changes": len(cause.cases),
            "places": cause.places,
            "samples": [
                [
                    case,
                    [[part and part[:_LONGEST_ROW] for part in row] for row in example.rows],
                    example.omitted,
                ]
                for case, example in cause.samples
            ],
            "variants": _variants(cause, cause.variants),
            "notable_variants": _variants(cause, cause.notable_variants[:10]),
            "tally": stored_evidence.tally_json(explanation.tallies[cause.id]),
            "signatures": sorted(signature_id(signature) for signature in cause.signatures),
        }
        for rank, cause in enumerate(explanation.with_inherited_last(frozenset(upload.inherited)))
    ]
    _add(connection, CauseRow, causes)
    return run, changes


def _variants(cause: Cause, names: Iterable[str]) -> list[list[str | int]]:
    return [[name, len(cause.variants[name]), *cause.variants[name][:_CASES_OF_A_VARIANT]] for name in names]


def signature_id(signature: Iterable[object]) -> str:
    return digest(signature)[:10]


def _add(connection: Connection, table: Any, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(insert(connection, table).on_conflict_do_nothing(), rows)


def _store_changes(
    connection: Connection,
    project: str,
    run: int,
    upload: RunUpload,
    explanation: Explanation,
    shown: Sequence[ShownChange],
) -> Iterable[int]:
    """Gives the ids of the changes, and of their shortcuts."""
    via: dict[Change, list[str]] = {}
    for each in shown:
        change, shortcut = each.proposal.change, each.proposal.shortcut
        via[change] = upload.via.get(change.subject, [])
        if shortcut:
            via[shortcut] = [f"{change.old} {change.blessing}"]
    numbers = _change_ids(connection, project, via)
    members = [
        {
            "run_id": run,
            "change_id": numbers[each.proposal.change],
            "causes": " ".join(sorted(each.causes)),
            "pinned": each.proposal.pinned,
            **{name: getattr(each, name) for name in ("status", "kind", "old_text", "new_text", "mark")},
            "evidence": stored_evidence.evidence_json(explanation.evidence.get(each.proposal.change.subject)),
            "risk": explanation.risks.get(each.proposal.change.subject, Risk.UNKNOWN),
        }
        for each in shown
    ]
    _add(connection, RunChangeRow, members)
    return numbers.values()


def _change_ids(connection: Connection, project: str, via: Mapping[Change, list[str]]) -> dict[Change, int]:
    """Stores each change, with the pins that it went by way of."""
    by_key = {change.key: change for change in via}
    rows = [
        {"project": project, "key": key, **{name: getattr(change, name) for name in Change.__slots__}}
        for key, change in by_key.items()
    ]
    _add(connection, ChangeRow, rows)
    query = select(ChangeRow.key, ChangeRow.id, ChangeRow.via).where(ChangeRow.project == project)
    numbers = {}
    for key, number, pins in connection.execute(query.where(among(connection, ChangeRow.key, by_key))).all():
        numbers[by_key[key]] = number
        known = set(pins.split("\n")) - {""}
        if not known.issuperset(more := via[by_key[key]]):
            both = "\n".join(sorted(known.union(more)))
            connection.execute(update(ChangeRow).where(ChangeRow.id == number).values(via=both))
    return numbers


def _checked_whole(upload: RunUpload) -> list[str]:
    """The families of which every case was selected, and none crashed."""
    selection = Selection(upload.patterns)
    crashed = {ids.family_of(fault.case) for fault in upload.faults if fault.check == "error"}
    # A pattern that selects an id which no case can have selects all the ids of the family.
    return sorted(name for name in upload.rules.keys() - crashed if f"{name}/  /  /  " in selection)


def _make_latest(connection: Connection, project: str, run: int, upload: RunUpload) -> None:
    is_latest = review_queue.enter(connection, project, run, upload.origin.pushed)
    complete = connection.scalar(select(RunRow.complete).where(RunRow.id == run))
    if complete and upload.origin.trunk:
        trunk_line.take(connection, project, run, upload)
    if checked := [{"project": project, "family": name, "time": now()} for name in _checked_whole(upload)]:
        row = insert(connection, CheckedRow)
        latest = {"time": row.excluded.time}
        connection.execute(
            row.on_conflict_do_update(index_elements=["project", "family"], set_=latest), checked
        )
    # Until the trunk has been heard from, any run's pins are better than an empty page.
    shown = connection.scalar(select(ProjectRow.pin_files).where(ProjectRow.name == project))
    if (is_latest and complete and upload.origin.trunk) or not shown:
        connection.execute(update(ProjectRow).where(ProjectRow.name == project).values(pin_files=upload.pins))
