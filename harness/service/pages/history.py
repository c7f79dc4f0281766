"""A case's blessings, who approved each, and the diff between any two."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from fastapi import APIRouter, Response
from sqlalchemy import Connection, select

from harness import ids
from harness.kinds import BUILT_IN
from harness.outcomes import Content, Refusal
from harness.pins.changes import is_exact, state
from harness.pins.db import pins, texts
from harness.pins.db.columns import AnyRow
from harness.pins.db.models import BlessingRow, PinRow
from harness.service import runs
from harness.service.approvals import APPROVED
from harness.service.context import Served, Viewer
from harness.service.errors import NotFound
from harness.service.models import AuditRow, ChangeRow, RunChangeRow, RunRow, StanceRow
from harness.service.pages import comparing, grid
from harness.service.pages.comparing import Windowed
from harness.service.pages.page import Number, ThisPage, paged
from harness.service.pages.stances import DECISION

router = APIRouter(prefix="/p/{project}")

_BLESSINGS, _CASES, _RUNS = 25, 100, 10

Decided = dict[tuple[str, str], dict[int, list[AnyRow]]]
"""By the old pin's blessing and the new digest, then by the change's `returns`, the approvals."""


@dataclass(frozen=True)
class HistoryEntry:
    blessing: AnyRow
    content: Content | None
    digest: str  # The deciding one.


@router.get("/history")
def history(
    project: str,
    case: str,
    _: Viewer,
    service: Served,
    this: ThisPage,
    window: Windowed,
    old: str = "",
    new: str = "",
    page: Number = 1,
) -> Response:
    with service.database.read() as connection:
        family = ids.family_of(case)
        file = grid.files(connection, project, grid.trunk_digests(connection, project), [family]).get(family)
        rules = file.rules if file else {}
        entries = _entries(connection, project, case, is_exact(rules))
        holding = (
            runs.of_project(project).join(RunChangeRow, RunChangeRow.run_id == RunRow.id).join(ChangeRow)
        )
        holding = holding.where(ChangeRow.project == project, ChangeRow.subject == case)
        changed_in = connection.execute(holding.order_by(RunRow.id.desc()).limit(_RUNS)).all()
        if not (entries or changed_in):
            raise NotFound(f"{project} knows no case {case!r}. Look it up under Coverage.")
        after = _chosen(entries, new) if new else next(iter(entries), None)
        earlier = entries[entries.index(after) + 1 :] if after else []
        before = _chosen(entries, old) if old else next(iter(earlier), None)
        sides = [_text(connection, project, entry) for entry in (before, after)]
        decided = _approvals(connection, project, case)

    kind = rules.get("kind" + "".join(case.partition("#")[1:]), "")
    lacking = [
        entry for entry, (_, text) in zip((before, after), sides, strict=True) if entry and text is None
    ]
    listed = paged(range(len(entries)), page, _BLESSINGS)
    return this.render(
        "history.html",
        case=case,
        entries=entries,
        listed=listed,
        approvals={at: _leading_to(entries[at:], decided) for at in listed.rows},
        changed_in=changed_in,
        before=before,
        after=after,
        lacking=lacking,
        window=window,
        digests=[digest for digest, _ in sides],
        file_names=[comparing.file_name(case, side, kind) for side in ("old", "new")],
        diff=None
        if lacking or not after
        else comparing.compared(sides[0][1], sides[1][1], kind if kind in BUILT_IN else "text", window),
    )


def _entries(connection: Connection, project: str, case: str, exact: bool) -> list[HistoryEntry]:
    """Newest first."""
    record = [column for column in BlessingRow.__table__.c if column.name != "changes"]
    query = select(PinRow.raw, PinRow.canonical, PinRow.refusal, *record).join(BlessingRow)
    query = query.where(PinRow.project == project, PinRow.case_id == case)
    rows = connection.execute(query.order_by(BlessingRow.time.desc(), BlessingRow.id))
    contents = ((row, pins.content(row.raw, row.canonical, row.refusal)) for row in rows)
    return [HistoryEntry(row, content, state(content, exact)) for row, content in contents]


def _chosen(entries: Sequence[HistoryEntry], blessing: str) -> HistoryEntry:
    if not (found := next((entry for entry in entries if entry.blessing.id == blessing), None)):
        raise NotFound(f"no blessing {blessing!r} pinned this case. Choose one from its history.")
    return found


def _text(connection: Connection, project: str, entry: HistoryEntry | None) -> tuple[str | None, str | None]:
    """Its digest, if it is stored, and the text."""
    if not (entry and entry.content):
        return None, ""
    if isinstance(entry.content, Refusal):
        return None, f"{comparing.REFUSED}{entry.content.reason}\n"
    equivalent = texts.raw_digest(connection, project, entry.content.canonical)
    for digest in (entry.content.raw, equivalent, entry.content.canonical):
        if (text := comparing.text(connection, project, digest)) is not None:
            return digest, text
    return None, None


def _approvals(connection: Connection, project: str, case: str) -> Decided:
    query = (
        select(ChangeRow.blessing, ChangeRow.new, ChangeRow.returns, ChangeRow.state, *DECISION)
        .outerjoin(StanceRow, StanceRow.change_id == ChangeRow.id)
        .outerjoin(AuditRow, AuditRow.id == StanceRow.audit_id)
        .where(ChangeRow.project == project, ChangeRow.subject == case)
    )
    found: Decided = defaultdict(lambda: defaultdict(list))
    for row in connection.execute(query.distinct().order_by(AuditRow.id)):
        found[row.blessing, row.new][row.returns] += [row] if row.actor and row.state == APPROVED else []
    return found


def _leading_to(entries: Sequence[HistoryEntry], decided: Decided) -> list[AnyRow]:
    """The approvals of the first entry, without those that led to the same output on an earlier occasion."""
    digest = entries[0].digest
    earlier = list(dropwhile(lambda entry: entry.digest == digest, entries))
    since = list(takewhile(lambda entry: entry.digest != digest, earlier))
    sources = [entry.blessing.id for entry in since]
    if len(since) == len(earlier) or not all(entry.content for entry in since):
        sources.append("")  # From no pin.
    # A revert leaves no blessing, so the same output twice in a row may be the change made again.
    occasion = max if len(entries) - len(earlier) > 1 else min
    changes = filter(None, (decided.get((source, digest)) for source in sources))
    return [row for by_returns in changes for row in by_returns[occasion(by_returns)]]
