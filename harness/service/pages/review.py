"""A run, one of its causes, and one of its cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection, select

from harness import kinds
from harness.causes.diff.model import Row
from harness.causes.evidence.model import Evidence, MachineCode
from harness.causes.evidence.tally import Tally
from harness.causes.risk import Proof, Risk
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import batches
from harness.report.html import diffs
from harness.service import authors, run_changes, runs, stored_evidence
from harness.service.access import Caller, Role
from harness.service.context import Served, Viewer
from harness.service.errors import NotFound
from harness.service.models import CauseRow, RunChangeRow, RunRow
from harness.service.pages import comparing, grid, stances
from harness.service.pages.comparing import Window, Windowed
from harness.service.pages.filters import Filter, Filtered
from harness.service.pages.page import Number, Page, ThisPage, paged
from harness.service.pages.stances import StandingReview
from harness.service.run_changes import Member, position

router = APIRouter(prefix="/p/{project}/runs/{run_id}")

Tab = Literal["text", "asm"]
_CAUSES, _CASES = 25, 50
_T = TypeVar("_T")


@dataclass(frozen=True)
class Card:
    """A cause, with all that a reviewer decides on."""

    cause: AnyRow
    standing: runs.Standing
    matching: list[Member]  # Its members that pass the filter.
    excerpts: list[diffs.Excerpt]
    tally: Tally
    reviews: list[StandingReview]

    @property
    def marks(self) -> Mapping[str, int]:
        """How many of its members have each mark."""
        return Counter(member.mark for member in self.standing.members if member.mark)


class _Run:
    """Read in a fixed number of queries."""

    def __init__(self, connection: Connection, project: str, run_id: int, narrowed: Filter) -> None:
        self._connection, self._narrowed = connection, narrowed
        self.row = runs.find(connection, project, run_id)
        self.shown = run_changes.of(connection, self.row)
        self.matching = narrowed.of(connection, self.row, self.shown)

    def ranked(self, *also: str) -> list[str]:
        """The causes that have a member which passes the filter."""
        wanted = {*self.matching.by_cause, *also}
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
        standings = runs.standings(self._connection, self.row, self.shown)
        reviews, found = stances.by_cause(self._connection, self.row.id), []
        for cause in self.causes(
            named,
            CauseRow.reach,
            CauseRow.places,
            CauseRow.samples,
            CauseRow.tally,
            CauseRow.notable_variants,
            *columns,
        ):
            standing = standings[cause.id]
            samples = ((case, [Row(*row) for row in rows], more) for case, rows, more in cause.samples)
            found.append(
                Card(
                    cause,
                    standing,
                    self.matching.by_cause.get(cause.id, []),
                    diffs.excerpts(samples),
                    stored_evidence.tally_of_cause(self._connection, self.row.id, cause, standing.members),
                    reviews.get(cause.id, []),
                )
            )
        return found

    def heading(self, this: Page, caller: Caller, decided: Sequence[Member]) -> dict[str, Any]:
        """What each of a run's pages shows. `decided` are the changes that its buttons cover."""
        run, may_review = self.row, caller.may(self.row.project, Role.REVIEWER)
        latest = select(RunRow.id).where(
            RunRow.project == run.project, RunRow.line == run.line, RunRow.is_latest
        )
        is_author = (
            may_review
            and not this.alone
            and authors.is_author(self._connection, caller.name, [each.id for each in decided])
        )
        return {
            "run": run,
            "run_path": f"/p/{run.project}/runs/{run.id}",
            "newer": None if run.is_latest else self._connection.scalar(latest),
            "may_review": may_review,
            "is_author": is_author,
            "authors": authors.of_runs(self._connection, [run.id]),
            "filter": self._narrowed,
        }

    def comparison(self, member: Member, tab: Tab, window: Window, own: str | None = None) -> dict[str, Any]:
        sides = self._connection.execute(
            select(RunChangeRow).where(
                RunChangeRow.run_id == self.row.id, RunChangeRow.change_id == member.id
            )
        ).one()
        causes = self.causes(member.causes.split(), CauseRow.signatures)
        evidence = stored_evidence.evidence(self._connection, self.row.id, [member]).get(
            member.subject, Evidence()
        )
        code = evidence.machine_code or MachineCode()
        if tab == "asm":
            digests, kind, owners = (code.old, code.new), comparing.MACHINE_CODE, {}
        else:
            digests, kind = (sides.old_text, sides.new_text), sides.kind
            own_last = sorted(causes, key=lambda cause: cause.id == own)
            owners = {signature: cause.id for cause in own_last for signature in cause.signatures}
        old, new = (comparing.text(self._connection, self.row.project, digest) for digest in digests)
        expected = {"old": sides.status != "new", "new": sides.status != "removed"}
        return {
            "member": member,
            "sides": sides,
            "evidence": evidence,
            "compiles": kinds.compiles(sides.kind),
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
        covered = found.shown.of_causes(listed.rows)
        return this.render(
            "run.html",
            **found.heading(this, caller, covered),
            listed=listed,
            cards=cards,
            covered=sum(member.is_reviewable for member in covered),
            risks={risk: found.shown.risks[risk] for risk in Risk if risk in found.shown.risks},
            proven=_proven(connection, found),
            matching=len(found.matching.members),
            unpinned=found.shown.unpinned,
            faults=stored_evidence.faults(connection, run_id),
            kernels=stored_evidence.kernels(connection, run_id),
            heat=grid.heat_map(connection, found.row, found.shown.places, narrowed.family),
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
        if cause_id not in found.shown.by_cause:
            raise NotFound(f"run {run_id} has no cause {cause_id!r}. Open the run to see its causes.")
        ranked = found.ranked(cause_id)
        [card] = found.cards([cause_id], CauseRow.variants)
        member = _member(card.standing.members, case, run_id) if case else _telling(card, tab)
        listed = paged(card.matching, page or (position(card.matching, case) or 0) // _CASES + 1, _CASES)
        return this.render(
            "cause.html",
            **found.heading(this, caller, card.standing.members),
            **found.comparison(member, tab, window, cause_id),
            card=card,
            listed=listed,
            states=runs.states(connection, listed.rows),
            listed_evidence=stored_evidence.evidence(connection, run_id, listed.rows),
            near_causes=_neighbours(ranked, ranked.index(cause_id)),
            near_cases=_near_cases(card.matching, member),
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
        member = _member(found.shown.members, case, run_id)
        return this.render(
            "case.html",
            **found.heading(this, caller, [member]),
            **found.comparison(member, tab, window),
            state=runs.states(connection, [member])[member.id],
            tally=stored_evidence.tally_of(connection, run_id, [member]),
            reviews=stances.on(connection, member),
            near_cases=_near_cases(found.matching.members, member),
        )


def _proven(connection: Connection, found: _Run) -> tuple[Proof, int] | None:
    """The widest proof that any change has, and how many changes it covers, while one of them is pending."""
    proof = Proof.SAME_RESULTS if Risk.SAME_RESULTS in found.shown.risks else Proof.IDENTICAL
    members = [member for member in found.shown.proven(proof) if member.is_reviewable]
    return (proof, len(members)) if members and runs.any_pending(connection, members) else None


def _member(members: Sequence[Member], case: str, run_id: int) -> Member:
    if (at := position(members, case)) is None:
        raise NotFound(f"{case!r} is not among these changes. Open run {run_id} to see what changed.")
    return members[at]


def _telling(card: Card, tab: Tab) -> Member:
    """The case to show first: one with wrong results, the cause's own example, or the worst machine code."""
    candidates = card.matching or card.standing.members
    examples = [case for case, *_ in card.cause.samples]
    worst = [case for case, _ in card.tally.worst_code]
    preferred = [*worst, *examples] if tab == "asm" else [*card.tally.wrong_cases, *examples, *worst]
    return candidates[next((at for case in preferred if (at := position(candidates, case)) is not None), 0)]


def _near_cases(members: Sequence[Member], member: Member) -> list[str | None]:
    return [
        each.subject if each else None for each in _neighbours(members, position(members, member.subject))
    ]


def _neighbours(items: Sequence[_T], at: int | None) -> tuple[_T | None, _T | None]:
    if at is None:
        return None, None
    return items[at - 1] if at else None, items[at + 1] if at + 1 < len(items) else None
