"""Runs one kernel: on declared arrays, or on the inputs of one inferred trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

import ml_dtypes
import numpy as np

from harness.errors import GoldenError, nearest
from harness.lanes import declared, results
from harness.lanes.entries import EntryPoint
from harness.lanes.errors import CannotRun
from harness.lanes.ir import modules
from harness.lanes.ir.formats import Array
from harness.lanes.launch import Launch
from harness.lanes.machine.execution import Execution
from harness.lanes.verdicts import Hazard, HazardKind
from harness.wording import clipped, listed

_ENDLESS_TRIPS = 1000
_TOLERANCE_IN_ULPS = {1: 1, 2: 2, 4: 100, 8: 1000}
"""By the size of a floating-point type."""


@dataclass(frozen=True)
class Ran:
    kernel: str
    arguments: list[Any]
    """As they are afterwards. The launch's own arrays are not changed."""
    hazards: tuple[Hazard, ...]


@contextmanager
def guarded() -> Iterator[None]:
    """The emulator does not verify IR, so IR that LLVM would refuse can fail anywhere in it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except CannotRun:
        raise
    except GoldenError as error:
        raise CannotRun(str(error)) from error
    except Exception as error:
        cause = clipped(f"{type(error).__name__}: {error}", 120)
        raise CannotRun(
            f"the emulator cannot follow this IR ({cause}). Check it with LLVM's verifier, and if it is "
            "valid, report this as a bug."
        ) from error


def entry_points(text: str, arch: str | None) -> dict[str, EntryPoint]:
    """Every function with a body. A name that several modules define is `name`, `name#2` and so on."""
    found: dict[str, EntryPoint] = {}
    counts: dict[str, int] = {}
    for module in modules.read(text):
        for routine in module.routines.values():
            counts[routine.name] = count = counts.get(routine.name, 0) + 1
            found[routine.name if count == 1 else f"{routine.name}#{count}"] = EntryPoint(routine, arch, text)
    if not found:
        raise CannotRun("the text defines no function. Is it LLVM IR, as text in UTF-8?")
    return found


def choose(entries: dict[str, EntryPoint], name: str | None) -> EntryPoint:
    if name is None:
        names = [name for name, each in entries.items() if each.routine.is_kernel] or list(entries)
        if len(names) > 1:
            raise CannotRun(
                f"there are several kernels: {listed(names, 8)}. Name one with --kernel or kernel=."
            )
        return entries[names[0]]
    if name.removeprefix("@") not in entries:
        raise CannotRun(f"there is no kernel {name!r}. {nearest(name, entries)}")
    return entries[name.removeprefix("@")]


def worst_first(hazards: list[Hazard]) -> tuple[Hazard, ...]:
    """One of each kind. A race comes first, since it often causes the rest."""
    by_kind = {hazard.kind: hazard for hazard in reversed(hazards)}
    return tuple(by_kind[kind] for kind in get_args(HazardKind) if kind in by_kind)


def endless(execution: Execution, trial: int) -> Hazard | None:
    """For a trial that was stopped, if it was going round one loop."""
    statement, who = execution.unfinished[trial]
    trips = max(execution.coverage.trips.values(), default=0) // execution.batches
    if trips < _ENDLESS_TRIPS:
        return None
    return Hazard(
        "endless", f"no end after {trips:,} trips round a loop", statement.function, str(statement), who
    )


def hazards_of(execution: Execution) -> tuple[Hazard, ...]:
    """For an execution of one trial."""
    found = [*execution.hazards[0].values(), *(hazard for _, hazard in results.stored_hazards(execution))]
    if execution.unfinished:
        if not (hazard := endless(execution, 0)):
            raise execution.too_long()
        found.append(hazard)
    return worst_first(found)


def run(text: str, arch: str | None, launch: Launch) -> Ran:
    with guarded():
        entry = choose(entry_points(text, arch), launch.kernel)
        execution, arguments = declared.prepare(entry, launch)
        execution.run(arguments)
        return Ran(entry.routine.name, declared.arrays_after(entry, launch, execution), hazards_of(execution))


def violations(text: str, arch: str | None, launch: Launch) -> list[str]:
    """The hazards of a launch, and each result that is not what it expects."""
    ran = run(text, arch, launch)
    return [*map(str, ran.hazards), *wrong_results(ran, launch)]


def wrong_results(ran: Ran, launch: Launch) -> list[str]:
    found = []
    for position, wanted in launch.expect.items():
        if position not in range(len(ran.arguments)) or not np.ndim(ran.arguments[position]):
            raise CannotRun(
                f"`expect` names argument {position!r}, which is no array. Use an array's position."
            )
        got, expected = np.asarray(ran.arguments[position]).reshape(-1), np.asarray(wanted).reshape(-1)
        if expected.size != got.size and np.ndim(wanted):
            raise CannotRun(
                f"`expect` has {expected.size:,} elements for argument {position}, which has {got.size:,}. "
                "Give the whole array."
            )
        expected = np.broadcast_to(expected, got.shape)
        with guarded():
            wrong = np.flatnonzero(~_agrees(got, expected, launch.tolerance))
        if len(wrong):
            at, more = wrong[0], f", and {len(wrong) - 1:,} more are wrong" if len(wrong) > 1 else ""
            found.append(
                f"a wrong result in @{ran.kernel}: element {at} of argument {position} is {got[at]!s}, "
                f"but should be {expected[at]!s}{more}"
            )
    return found


def _agrees(got: Array, expected: Array, tolerance: float | None) -> Array:
    if got.dtype.kind in "biu" or got.dtype.names:
        same: Array = got == expected
        return same
    if tolerance is None:
        tolerance = _TOLERANCE_IN_ULPS[got.itemsize] * float(ml_dtypes.finfo(got.dtype).eps)
    rounded = expected.astype(got.dtype).astype(np.float64)
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    size = np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
    is_close: Array = np.abs(got - expected) <= tolerance * (size + (np.median(size) if len(size) else 0))
    return is_close | (got == rounded) | (np.isnan(got) & np.isnan(expected))
