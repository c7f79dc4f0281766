"""A run, one of its causes, and one of its cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection, func, select

from harness.causes.diff import Row
from harness.db.columns import AnyRow
from harness.db.connection import batches
from harness.db.models import CauseRow, RunChangeRow, RunRow
from harness.service import decisions, runs
from harness.service.access import Caller, Role
from harness.service.context import Served, Viewer
from harness.service.errors import NotFound
from harness.service.pages import comparing, evidence, grid
from harness.service.pages.comparing import Window, Windowed
from harness.service.pages.filters import Filter, Filtered
from harness.service.pages.page import Number, Page, ThisPage, paged
from harness.service.pages.stances import Review, Reviews
from harness.web import diffs, faults

router = APIRouter(prefix="/p/{project}/runs/{run_id}")

Tab = Literal["text", "asm"]
_CAUSES, _CASES = 25, 50


@dataclass(frozen=True)
class Card:
    """A cause, with all that a reviewer decides on."""

    cause: AnyRow
    standing: runs.Standing
    matching: list[AnyRow]  # Its members that pass the filter.
    excerpts: list[diffs.Excerpt]
    evidence: evidence.Evidence
    reviews: list[Review]


class _Run:
    """Read in a fixed number of queries."""

    def __init__(self, connection: Connection, project: str, run_id: int, narrowed: Filter) -> None:
        self._connection, self._narrowed = connection, narrowed
        self.row = runs.find(connection, project, run_id)
        self.members = runs.members(connection, run_id)
        self.standings = runs.standings(connection, run_id, self.members)
        self.reviews = Reviews(connection, run_id)
        self.compiled = evidence.of_run(connection, run_id)
        self.matching = narrowed.of(self.members)

    def ranked(self, *also: str) -> list[str]:
        """The causes that have a member which passes the filter."""
        wanted = {cause for named in {row[3] for row in self.matching} for cause in named.split()}
        wanted.update(also)
        query = select(CauseRow.id).where(CauseRow.run_id == self.row.id).order_by(CauseRow.rank)
        return [cause for cause in self._connection.scalars(query) if cause in wanted]

    def causes(self, named: Sequence[str], *columns: Any) -> list[AnyRow]:
        query = select(CauseRow.id, CauseRow.summary, *columns).where(CauseRow.run_id == self.row.id)
        return [
            row
            for batch in batches(named)
            for row in self._connection.execute(query.where(CauseRow.id.in_(batch)).order_by(CauseRow.rank))
        ]

    def cards(self, named: Sequence[str], *columns: Any) -> list[Card]:
        found = []
        for cause in self.causes(named, CauseRow.reach, CauseRow.places, CauseRow.samples, *columns):
            members = self.standings[cause.id].members
            samples = ((case, [Row(*row) for row in rows], more) for case, rows, more in cause.samples)
            found.append(
                Card(
                    cause,
                    self.standings[cause.id],
                    self._narrowed.of(members),
                    diffs.excerpts(samples),
                    evidence.gathered(members, self.compiled),
                    self.reviews.on(members, cause.id),
                )
            )
        return found

    def heading(self, this: Page, caller: Caller, decided: Sequence[AnyRow]) -> dict[str, Any]:
        """What each of a run's pages shows. `decided` are the changes that its buttons cover."""
        run, may_review = self.row, caller.may(self.row.project, Role.REVIEWER)
        latest = select(RunRow.id).where(
            RunRow.project == run.project, RunRow.line == run.line, RunRow.is_latest
        )
        is_author = (
            may_review
            and not this.alone
            and decisions.is_author(self._connection, caller.name, [row[0] for row in decided])
        )
        return {
            "run": run,
            "run_path": f"/p/{run.project}/runs/{run.id}",
            "newer": None if run.is_latest else self._connection.scalar(latest),
            "may_review": may_review,
            "is_author": is_author,
            "filter": self._narrowed,
        }

    def comparison(self, member: AnyRow, tab: Tab, window: Window, own: str | None = None) -> dict[str, Any]:
        sides = self._connection.execute(
            select(RunChangeRow).where(
                RunChangeRow.run_id == self.row.id, RunChangeRow.change_id == member.id
            )
        ).one()
        causes = self.causes(member.causes.split(), CauseRow.signatures)
        compiled = sides.evidence or {}
        if tab == "asm":
            digests, kind, owners = (compiled.get("old"), compiled.get("new")), comparing.MACHINE_CODE, {}
        else:
            digests, kind = (sides.old_text, sides.new_text), sides.kind
            own_last = sorted(causes, key=lambda cause: cause.id == own)
            owners = {signature: cause.id for cause in own_last for signature in cause.signatures}
        old, new = (comparing.text(self._connection, self.row.project, digest) for digest in digests)
        expected = {"old": sides.status != "new", "new": sides.status != "removed"}
        return {
            "member": member,
            "sides": sides,
            "its_causes": causes,
            "tab": tab,
            "window": window,
            "digests": digests,
            "lacking": [
                name for name, text in (("old", old), ("new", new)) if expected[name] and text is None
            ],
            "diff": comparing.compared(old, new, kind, window, owners, own),
        }


@router.get("")
def run(
    project: str,
    run_id: int,
    caller: Viewer,
    service: Served,
    this: ThisPage,
    narrowed: Filtered,
    page: Number = 1,
) -> Response:
    with service.database.read() as connection:
        found = _Run(connection, project, run_id, narrowed)
        listed = paged(found.ranked(), page, _CAUSES)
        cards = found.cards(listed.rows)
        covered = list({row[0]: row for card in cards for row in card.standing.members}.values())
        unpinned = select(func.count()).where(RunChangeRow.run_id == run_id, ~RunChangeRow.pinned)
        return this.render(
            "run.html",
            **found.heading(this, caller, covered),
            listed=listed,
            cards=cards,
            covered=len(covered),
            matching=len(found.matching),
            unpinned=connection.scalar(unpinned),
            faults=faults.by_kind(connection.scalar(select(RunRow.faults).where(RunRow.id == run_id)) or ()),
            heat=grid.heat_map(connection, found.row, found.members, narrowed.family),
        )


@router.get("/causes/{cause_id}")
def cause(
    project: str,
    run_id: int,
    cause_id: str,
    caller: Viewer,
    service: Served,
    this: ThisPage,
    narrowed: Filtered,
    window: Windowed,
    case: str = "",
    tab: Tab = "text",
    page: Annotated[int | None, Query(gt=0)] = None,
) -> Response:
    with service.database.read() as connection:
        found = _Run(connection, project, run_id, narrowed)
        if cause_id not in found.standings:
            raise NotFound(f"run {run_id} has no cause {cause_id!r}. Open the run to see its causes.")
        [card] = found.cards([cause_id], CauseRow.variants)
        members = sorted(card.matching, key=lambda row: row[1])
        member = _member(card.standing.members, case, run_id) if case else _telling(card, tab)
        subjects = [row[1] for row in members]
        page = page or (subjects.index(case) // _CASES + 1 if case in subjects else 1)
        return this.render(
            "cause.html",
            **found.heading(this, caller, card.standing.members),
            **found.comparison(member, tab, window, cause_id),
            card=card,
            listed=paged(members, page, _CASES),
            compiled=found.compiled,
            near_causes=_neighbours(found.ranked(cause_id), cause_id),
            near_cases=_neighbours(subjects, member.subject),
        )


@router.get("/case")
def case_of_run(
    project: str,
    run_id: int,
    case: str,
    caller: Viewer,
    service: Served,
    this: ThisPage,
    narrowed: Filtered,
    window: Windowed,
    tab: Tab = "text",
) -> Response:
    with service.database.read() as connection:
        found = _Run(connection, project, run_id, narrowed)
        member = _member(found.members, case, run_id)
        return this.render(
            "case.html",
            **found.heading(this, caller, [member]),
            **found.comparison(member, tab, window),
            evidence=evidence.gathered([member], found.compiled),
            reviews=found.reviews.on([member]),
            near_cases=_neighbours(sorted(row[1] for row in found.matching), case),
        )


def _member(members: Sequence[AnyRow], case: str, run_id: int) -> AnyRow:
    if not (found := next((row for row in members if row[1] == case), None)):
        raise NotFound(f"{case!r} is not among these changes. Open run {run_id} to see what changed.")
    return found


def _telling(card: Card, tab: Tab) -> AnyRow:
    """The case to show first: the cause's own example, or the one whose machine code fares worst."""
    candidates = {row[1]: row for row in card.matching or card.standing.members}
    examples = [case for case, *_ in card.cause.samples]
    worst = [case for case, _ in card.evidence.compared]
    preferred = [*worst, *examples] if tab == "asm" else [*examples, *worst]
    return candidates[next((case for case in preferred if case in candidates), min(candidates))]


def _neighbours(names: list[str], name: str) -> tuple[str | None, str | None]:
    if name not in names:
        return None, None
    at = names.index(name)
    return names[at - 1] if at else None, names[at + 1] if at + 1 < len(names) else None
