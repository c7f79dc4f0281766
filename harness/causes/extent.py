"""How many cases get compiled, and which."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import StrEnum

from harness import ids


class Extent(StrEnum):
    AUTO = "auto"
    NONE = "none"
    SAMPLE = "sample"
    ALL = "all"

    def resolved(self, for_review: bool = False) -> Extent:
        """`auto` means every case in CI and for a review, and a sample for a person who is waiting."""
        if self is not Extent.AUTO:
            return self
        return Extent.ALL if for_review or is_in_ci() else Extent.SAMPLE


def is_in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def spread(
    cases: Iterable[str], count: int, axes_of: Callable[[str], tuple[str, str]] = ids.axes_of
) -> list[str]:
    """Up to `count` cases, from as many archs, families and flavors as that allows. Always the same ones."""

    def interleaved(members: Iterable[str], axes: tuple[int, ...]) -> list[str]:
        if not axes:
            return sorted(members)
        groups: dict[str, list[str]] = defaultdict(list)
        for case in members:
            groups[(ids.family_of(case), *axes_of(case))[axes[0]]].append(case)
        rows = [interleaved(groups[name], axes[1:]) for name in sorted(groups)]
        # Each group starts one further on, so that the archs do not all show the first family.
        rows = [row[at % len(row) :] + row[: at % len(row)] for at, row in enumerate(rows)]
        return [case for column in itertools.zip_longest(*rows) for case in column if case]

    return interleaved(cases, (1, 0, 2))[:count]
