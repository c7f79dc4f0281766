"""What running two versions of a kernel found, as plain data."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

Conclusion = Literal["hazard", "differs", "unknown", "rounding", "same"]
WORST_FIRST: tuple[Conclusion, ...] = get_args(Conclusion)

HazardKind = Literal["race", "uninitialized", "bounds", "alignment", "barrier", "promise", "endless"]


@dataclass(frozen=True)
class Hazard:
    kind: HazardKind
    what: str
    function: str
    instruction: str
    who: str
    """The lanes or waves, in words."""

    def __str__(self) -> str:
        return f"{self.what} ({self.who}), in @{self.function} at `{self.instruction}`"


@dataclass(frozen=True)
class Difference:
    """One element that differs. Values are text, since JSON has no NaN."""

    element: int
    old: str
    new: str
    workgroup: int
    lane: int
    """The flat id, in its workgroup, of the work-item that wrote it: the new side's, if that wrote it."""


@dataclass(frozen=True)
class Witness:
    kernel: str
    argument: int | None
    """The parameter's position. None for a global variable or a function's return value."""
    name: str
    type: str
    element: int
    old: str
    new: str
    differing: int
    written: int
    """How many elements of this argument either side wrote."""
    span: tuple[int, int]
    """The first and the last of them."""
    differences: tuple[Difference, ...]
    """The first few hundred that differ."""
    block: int
    wave: int
    """Lanes in a workgroup and in a wave, on the new side."""
    special: bool = False
    """Whether only special values show it: ±0, ±inf, NaN and extreme integers."""


@dataclass(frozen=True)
class Behaviour:
    verdict: Conclusion
    detail: str
    trials: int = 0
    ulps: float | None = None
    """For `rounding`, the largest error in units of the last place."""
    witness: Witness | None = None
    hazards: tuple[Hazard, ...] = ()
    options: tuple[str, ...] = ()
    """For `differs` and `hazard`, the options with which `golden run` repeats the trial."""

    def command(self, target: str) -> str | None:
        """The `golden run` that repeats the trial on `target`, a file or a case id."""
        return shlex.join(["golden", "run", target, *self.options]) if self.options else None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Behaviour:
        witness = data.get("witness")
        if witness:
            differences = tuple(Difference(**each) for each in witness["differences"])
            witness = Witness(**{**witness, "span": tuple(witness["span"]), "differences": differences})
        hazards = tuple(Hazard(**each) for each in data.get("hazards", ()))
        options = tuple(data.get("options", ()))
        trials, ulps = data.get("trials", 0), data.get("ulps")
        return cls(data["verdict"], data["detail"], trials, ulps, witness, hazards, options)
