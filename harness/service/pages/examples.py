"""The example on each cause's card. Under a filter, it comes from a case that passes the filter."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select

from harness.causes.diff.model import Row
from harness.outcomes import decoded
from harness.pins.db import texts
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import among
from harness.report.html import diffs
from harness.service.models import CauseRow, RunChangeRow
from harness.service.pages import comparing
from harness.service.run_changes import Member, RunChanges, position
from harness.service.uploads import signature_id

_MOST_TEXT = 4 << 20  # That one page diffs for its examples. Further cards keep the run's own example.


def stored(cause: AnyRow) -> list[diffs.Excerpt]:
    return diffs.excerpts((case, [Row(*row) for row in rows], more) for case, rows, more in cause.samples)


def filtered(
    connection: Connection, run: AnyRow, causes: Sequence[AnyRow], matching: RunChanges
) -> Mapping[str, list[diffs.Excerpt]]:
    """By cause, a new example for each whose own is from a case that the filter hides."""
    wanted: dict[str, Member] = {}
    for cause in causes:
        members = matching.by_cause.get(cause.id)
        if members and any(position(members, case) is None for case, *_ in cause.samples):
            wanted[cause.id] = members[0]
    changes = among(connection, RunChangeRow.change_id, (member.id for member in wanted.values()))
    query = select(RunChangeRow.change_id, RunChangeRow.kind, RunChangeRow.old_text, RunChangeRow.new_text)
    sides = {
        row[0]: row[1:] for row in connection.execute(query.where(RunChangeRow.run_id == run.id, changes))
    }
    named = CauseRow.run_id == run.id, among(connection, CauseRow.id, wanted)
    signatures = dict(connection.execute(select(CauseRow.id, CauseRow.signatures).where(*named)).all())

    room = _MOST_TEXT
    found: dict[str | None, str] = {None: ""}
    digests = {digest for _, *pair in sides.values() for digest in pair if digest}
    for digest, data in texts.get_all(connection, run.project, digests):
        if len(data) <= room:
            found[digest], room = decoded(data), room - len(data)

    diffed = {
        change: comparing.diff_of(found[old], found[new], kind)
        for change, (kind, old, new) in sides.items()
        if old in found and new in found
    }
    examples = {}
    for name, member in wanted.items():
        if diff := diffed.get(member.id):
            own = set(signatures[name])
            edits = [edit for edit in diff.edits if signature_id(edit.signature) in own] or diff.edits
            entries = sorted({entry for edit in edits for entry in edit.entries})
            rows = [row for entry in entries for row in diff.rows(entry) if row.sign != " "]
            examples[name] = diffs.excerpts([(member.subject, rows, 0)])
    return examples
