"""A run, one of its causes, and one of its cases."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from harness.causes.risk import Proof, Risk
from harness.pins.db.columns import AnyRow
from harness.service import runs, stored_evidence
from harness.service.context import Served, Viewer
from harness.service.errors import NotFound
from harness.service.laptop import accepting
from harness.service.models import CauseRow
from harness.service.pages import grid, stances
from harness.service.pages.comparing import Windowed
from harness.service.pages.filters import Filtered
from harness.service.pages.page import Number, Page, ThisPage, paged
from harness.service.pages.run_view import Card, RunView, Tab
from harness.service.run_changes import Member, position

router = APIRouter(prefix="/p/{project}/runs/{run_id}", include_in_schema=False)

_CAUSES, _CASES = 25, 50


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
    progress = accepting.follow(service, caller, run_id)
    with service.database.read() as connection:
        found = RunView(connection, project, run_id, narrowed)
        listed = paged(found.ranked(), page, _CAUSES)
        cards = found.cards(listed.rows)
        covered = found.shown.of_causes(listed.rows)
        return this.render(
            "run.html",
            progress=progress,
            **found.heading(this, caller, covered),
            listed=listed,
            cards=cards,
            members=found.shown.members,
            covered=progress.unpinned(covered) if progress else sum(each.is_reviewable for each in covered),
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
    progress = accepting.follow(service, caller, run_id)
    with service.database.read() as connection:
        found = RunView(connection, project, run_id, narrowed)
        if cause_id not in found.shown.by_cause:
            raise NotFound(f"run {run_id} has no cause {cause_id!r}. Open the run to see its causes.")
        ranked = found.ranked(cause_id)
        [card] = found.cards([cause_id], CauseRow.variants)
        member = _member(card.standing.members, case, run_id) if case else _telling(card, tab)
        listed = paged(card.matching, page or (position(card.matching, case) or 0) // _CASES + 1, _CASES)
        return this.render(
            "cause.html",
            progress=progress,
            **found.heading(this, caller, card.standing.members),
            **found.comparison(member, tab, window, cause_id),
            card=card,
            way_back=_way_back(this, found.row, ranked, [cause_id]),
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
    progress = accepting.follow(service, caller, run_id)
    with service.database.read() as connection:
        found = RunView(connection, project, run_id, narrowed)
        member = _member(found.shown.members, case, run_id)
        return this.render(
            "case.html",
            progress=progress,
            **found.heading(this, caller, [member]),
            **found.comparison(member, tab, window),
            way_back=_way_back(this, found.row, found.ranked(), member.causes.split()),
            state=runs.states(connection, [member])[member.id],
            tally=stored_evidence.tally_of(connection, run_id, [member]),
            reviews=stances.on(connection, member),
            near_cases=_near_cases(found.matching.members, member),
        )


def _way_back(this: Page, run: AnyRow, ranked: list[str], causes: list[str]) -> str:
    """The link to the first of these causes, on the page of the run's list that has its card."""
    path = f"/p/{run.project}/runs/{run.id}"
    if (at := next((at for at, cause in enumerate(ranked) if cause in causes), None)) is None:
        return this.to(path)
    return f"{this.to(path, page=at // _CAUSES + 1 if at >= _CAUSES else None)}#cause-{ranked[at]}"


def _proven(connection: Connection, found: RunView) -> tuple[Proof, int] | None:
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


def _neighbours[T](items: Sequence[T], at: int | None) -> tuple[T | None, T | None]:
    if at is None:
        return None, None
    return items[at - 1] if at else None, items[at + 1] if at + 1 < len(items) else None
