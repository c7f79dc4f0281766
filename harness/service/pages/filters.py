"""Narrowing what a run's pages list. A filter never changes what a decision covers."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import Depends
from sqlalchemy import Connection

from harness import ids
from harness.pins.db.columns import AnyRow
from harness.service import runs
from harness.service.pages.search import SearchText, words_of
from harness.service.run_changes import RunChanges


@dataclass(frozen=True)
class Filter:
    family: str = ""
    arch: str = ""
    flavor: str = ""
    state: Literal["", "pending", "approved", "rejected"] = ""
    risk: str = ""
    q: SearchText = ""

    @property
    def active(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value}

    def of(self, connection: Connection, run: AnyRow, shown: RunChanges) -> RunChanges:
        if not self.active:
            return shown
        places = set(filter(self._admits, shown.places))
        members = [each for each in shown.members if each.place in places]
        for word in words_of(self.q):
            members = [each for each in members if word.finds(each.subject, each.causes)]
        if self.risk:
            members = [each for each in members if each.risk == self.risk]
        if self.state:
            changes = set(runs.in_state(connection, run, self.state))
            members = [each for each in members if each.id in changes]
        return replace(shown, members=members)

    def _admits(self, place: str) -> bool:
        arch, flavor = ids.axes_of(place)
        return (
            self.family in ("", ids.family_of(place))
            and self.arch in ("", arch)
            and self.flavor in ("", flavor)
        )


Filtered = Annotated[Filter, Depends()]
