"""The machine code that a run's uploader compiled."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.service.run_changes import Compiled, Member


@dataclass(frozen=True)
class Evidence:
    """Of some changes. Each list has cases with what was found, worst first."""

    total: int
    rejected: list[tuple[str, Compiled]]
    compared: list[tuple[str, Compiled]]
    not_verified: Mapping[str, int]
    toolchains: list[str]

    @property
    def examined(self) -> int:
        return len(self.rejected) + len(self.compared)

    @property
    def differing(self) -> list[tuple[str, Compiled]]:
        return [each for each in self.compared if not each[1]["identical"]]


def gathered(members: Sequence[Member], compiled: Mapping[int, Compiled]) -> Evidence:
    found = [(each.subject, compiled[each.id]) for each in members if each.id in compiled]
    compared = [each for each in found if "severity" in each[1]]
    return Evidence(
        total=len(members),
        rejected=[each for each in found if each[1].get("rejected")],
        compared=sorted(compared, key=lambda each: each[1]["severity"], reverse=True),
        not_verified=Counter(each["note"] for _, each in found if "note" in each and not each["rejected"]),
        toolchains=sorted({each["toolchain"] for _, each in found} - {""}),
    )
