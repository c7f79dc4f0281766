"""Narrowing what a run's pages list. A filter never changes what a decision covers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends

from harness import ids
from harness.db.columns import AnyRow


@dataclass(frozen=True)
class Filter:
    family: str = ""
    arch: str = ""
    flavor: str = ""
    state: Literal["", "pending", "approved", "rejected"] = ""
    q: str = ""  # Part of a case id.

    @property
    def active(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value}

    def of(self, members: Iterable[AnyRow]) -> list[AnyRow]:
        return [row for row in members if self._admits(row)] if self.active else list(members)

    def _admits(self, row: AnyRow) -> bool:
        _, subject, state, *_ = row
        if self.state not in ("", state) or self.family not in ("", ids.family_of(subject)):
            return False
        arch, flavor = ids.axes_of(subject)
        return self.arch in ("", arch) and self.flavor in ("", flavor) and self.q.strip() in subject


Filtered = Annotated[Filter, Depends()]
