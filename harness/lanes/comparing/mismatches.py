"""The elements that two sides wrote differently, and how much of that rounding explains."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from harness.lanes.ir.formats import FLOATS, Array, element_width
from harness.lanes.machine.values import UNDEFINED, reasons
from harness.lanes.results import Snapshot

_REORDERING = 32
"""Another order may move a sum by this many units of the last place of its type, or of f32 if narrower."""
_NOISE_MARGIN = 8


class Mismatch:
    """The elements of one type, in one buffer and trial, whose bits differ."""

    def __init__(self, key: int | str, old: Snapshot, new: Snapshot, element: str, written: Array) -> None:
        self.key, self.old, self.new, self.element = key, old, new, element
        self.format, dtype = FLOATS.get(element), element_width(element).dtype
        self.size = dtype.itemsize
        self.written = np.flatnonzero(written.view(dtype))
        self.before, self.after = (side.data.view(dtype)[self.written] for side in (old, new))
        trusted = (old.flaws == 0).view(np.uint8) * np.uint8(255)
        self.is_undefined = reasons((new.flaws & trusted).view(dtype)[self.written]) == UNDEFINED
        trusted = (trusted * (new.flaws == 0)).view(dtype)[self.written]
        self.differs = ((self.before ^ self.after) & trusted != 0) | self.is_undefined
        if self.format:
            self.differs &= ~(np.isnan(self._numbers[0]) & np.isnan(self._numbers[1]))
        self.unexplained = self.differs
        self._is_strict = self.is_undefined  # Where no rounding is an excuse.
        self.is_unstable = False
        """Whether all that is unexplained also changes when the old side is shaken."""

    @cached_property
    def _numbers(self) -> tuple[Array, Array]:
        assert self.format
        return self.format.read(self.before).astype(np.float64), self.format.read(self.after).astype(
            np.float64
        )

    @cached_property
    def is_written_by(self) -> tuple[Array, Array]:
        old, new = (
            side.column("element").view(self.before.dtype)[self.written] != 0 for side in (self.old, self.new)
        )
        return old, new

    @property
    def is_one_sided(self) -> bool:
        return not (self.unexplained & self.is_written_by[0] & self.is_written_by[1]).any()

    @cached_property
    def _error(self) -> Array:
        return self._distance(self._numbers[1])

    def _distance(self, numbers: Array) -> Array:
        """From the old results. An infinity counts as the largest number, since rounding can overflow."""
        assert self.format
        limit = self.format.largest
        distance: Array = np.abs(np.clip(numbers, -limit, limit) - np.clip(self._numbers[0], -limit, limit))
        return distance

    @cached_property
    def _scale(self) -> Array:
        """Each result's magnitude, or the typical one if that is larger, as it is after cancellation."""
        magnitudes = np.abs(self._numbers[0])
        finite = magnitudes[np.isfinite(magnitudes)]
        typical = np.partition(finite, len(finite) // 2)[len(finite) // 2] if len(finite) else 0
        assert self.format
        return np.clip(magnitudes, typical, self.format.largest)

    @property
    def ulps(self) -> float:
        assert self.format
        errors = (self._error / self.format.ulp(self._scale))[self.differs & np.isfinite(self._error)]
        return float(errors.max(initial=0))

    def allow_rounding(self, noise: Array | float = 0) -> None:
        if self.format:
            own = self.format.ulp(self._scale)
            reordering = _REORDERING * min(self.format.epsilon, FLOATS["f32"].epsilon) * self._scale
            is_close = self._error <= own + reordering + _NOISE_MARGIN * noise
            both = self.is_written_by[0] & self.is_written_by[1]
            self.unexplained = self.unexplained & ~(is_close & both & ~self._is_strict)

    @property
    def _traits(self) -> set[str]:
        return self.old.region.execution.program.traits

    def may_be_noise(self) -> bool:
        """Whether it is worth running the old side again to find out."""
        if self._traits >= {"atomics", "polls"}:
            return True
        if (
            "rounds" not in self._traits
            or not (self.is_written_by[0] & self.is_written_by[1])[self.unexplained].all()
        ):
            return False
        if not self.format:
            return bool(self.unexplained.sum() <= 1 + len(self.written) // 20)
        is_gross = ~(self._error <= self._scale / 4)
        return bool((is_gross & self.unexplained).sum() <= 1 + len(self.written) // 20)

    def allow_noise(self, shaken: Sequence[Snapshot]) -> None:
        """Allows for how far the old side's own results move when it rounds at random."""
        samples = [each.data.view(self.before.dtype)[self.written] for each in shaken]
        if not samples:
            return
        moved = np.any([sample != self.before for sample in samples], axis=0)
        if self.format:
            moves = np.max(
                [self._distance(self.format.read(each).astype(np.float64)) for each in samples], axis=0
            )
            # The last rounding is allowed for already, and must not be multiplied by the margin.
            last = self.format.ulp(np.abs(self._numbers[0]))
            moves = np.maximum(np.nan_to_num(moves) - last, 0)
            self.allow_rounding(
                np.maximum(moves, np.median(np.nan_to_num(moves / self._scale)) * self._scale)
            )
            moved &= ~(moves < self._scale * _REORDERING * self.format.epsilon)  # By more than rounding.
        if self.unexplained.any() and (not self.format or self._traits >= {"atomics", "polls"}):
            self.is_unstable = moved[self.unexplained].mean() > (0.9 if "polls" in self._traits else 0.999)

    def waive(self, signed_zeros: bool, infinities: bool) -> None:
        """For special values. Otherwise -0 differs from 0, and one result that is not finite from another."""
        if self.format:
            before, after = self._numbers
            zeros = (before == 0) & (after == 0)
            waived = zeros & signed_zeros | ~np.isfinite(before) & ~np.isfinite(after) & infinities
            self.differs, self._is_strict = self.differs & ~waived, self._is_strict | zeros
            self.unexplained = (self.unexplained | zeros) & self.differs


def mismatches(key: int | str, old: Snapshot, new: Snapshot) -> list[Mismatch]:
    found, taken = [], np.zeros(len(old.data), bool)
    # Where the sides disagree on the type, one of them only copies bits.
    for element, written in sorted(
        [*old.types.items(), *new.types.items()], key=lambda each: each[0] not in FLOATS
    ):
        written = (written | new.types.get(element, False)) & ~taken
        if written.any():
            taken |= written
            found.append(Mismatch(key, old, new, element, written))
    return [each for each in found if each.differs.any()]
