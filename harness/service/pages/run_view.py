"""What the pages of a run read from the database, in a fixed number of queries."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, select

from harness import kinds
from harness.causes.evidence.model import Evidence, MachineCode
from harness.causes.evidence.tally import Tally
from harness.pins.db.columns import AnyRow
from harness.pins.db.connection import batches
from harness.report.html import diffs
from harness.service import authors, run_changes, runs, stored_evidence
from harness.service.access import Caller, Role
from harness.service.models import CauseRow, RunChangeRow, RunRow
from harness.service.pages import comparing, examples, stances
from harness.service.pages.comparing import Window
from harness.service.pages.filters import Filter
from harness.service.pages.page import Page
from harness.service.pages.stances import StandingReview
from harness.service.run_changes import Member

Tab = Literal["text", "asm"]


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


class RunView:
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
        connection, run = self._connection, self.row
        standings, reviews = runs.standings(connection, run, self.shown), stances.by_cause(connection, run.id)
        shown = CauseRow.reach, CauseRow.places, CauseRow.samples, CauseRow.tally, CauseRow.notable_variants
        causes = self.causes(named, *shown, *columns)
        narrowed = examples.filtered(connection, run, causes, self.matching) if self._narrowed.active else {}
        return [
            Card(
                cause,
                standings[cause.id],
                self.matching.by_cause.get(cause.id, []),
                narrowed.get(cause.id) or examples.stored(cause),
                stored_evidence.tally_of_cause(connection, run.id, cause, standings[cause.id].members),
                reviews.get(cause.id, []),
            )
            for cause in causes
        ]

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
            "file_names": [comparing.file_name(member.subject, side, kind) for side in ("old", "new")],
            "lacking": [
                name for name, text in (("old", old), ("new", new)) if expected[name] and text is None
            ],
            "diff": comparing.compared(old, new, kind, window, owners, own),
        }
