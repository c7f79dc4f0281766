"""Guesses the type that data really has. Triton loads and stores `<2 x half>` as `i32`, for example."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from harness.lanes.ir.types import IrType

_MOST_VISITS = 200
_Links = dict[int, list[tuple[int, int, bool]]]


class TypeHints:
    """Links registers that hold the same bits, and knows those that were cast to or from a float."""

    def __init__(self) -> None:
        self._floats: dict[int, str] = {}
        self._sources: _Links = defaultdict(list)
        self._users: _Links = defaultdict(list)
        self._staged: list[int] = []
        self._is_staging = False

    def mark(self, registers: Iterable[int], name: str) -> None:
        self._floats.update(dict.fromkeys(registers, name))

    def link(
        self,
        sources: Iterable[int],
        results: list[int],
        bits: int,
        is_exact: bool = True,
        is_sum: bool = False,
    ) -> None:
        """`bits` is the narrower side's width. A link that is not exact is a shift, a mask or a sum."""
        for source in sources:
            for result in results:
                self._sources[result].append((source, bits, is_exact))
                if not is_sum:
                    self._users[source].append((result, bits, is_exact))

    def stage(self, register: int) -> None:
        """Notes a store to LDS. The next loads from LDS probably read it."""
        self._staged = [*self._staged[-31:], register] if self._is_staging else [register]
        self._is_staging = True

    def unstage(self, registers: list[int]) -> None:
        self._is_staging = False
        self.link(self._staged, registers[:1], 64)

    def of_stored(self, registers: list[int], type_: IrType) -> Callable[[], str]:
        return self._guess(registers, type_, self._sources)

    def of_loaded(self, registers: list[int], type_: IrType) -> Callable[[], str]:
        """`registers` may be filled in later: nothing is looked up until the kernel runs."""
        return self._guess(registers, type_, self._users)

    def _guess(self, registers: list[int], type_: IrType, links: _Links) -> Callable[[], str]:
        if type_.element.kind == "float":
            return lambda: type_.element.name
        bits = next((each for each in (64, 32, 16) if type_.element.bits % each == 0), 8)
        return cache(lambda: self._search(registers, bits, links))

    def _search(self, registers: list[int], bits: int, links: _Links) -> str:
        """Breadth first, for the nearest float."""
        queue, seen, narrowest = [(each, bits, True) for each in registers[:8]], set(registers), bits
        for register, least, is_exact in queue:
            name = self._floats.get(register)
            if name and (is_exact or name != "f32"):
                return name
            if name and (least == 16 or links is self._users):  # The top half of an f32, moved by hand.
                return "bf16"
            if is_exact and least in (8, 16, 32):
                narrowest = min(narrowest, least)
            for other, width, exact in links.get(register, ()):
                if other not in seen and len(queue) < _MOST_VISITS and not name:
                    seen.add(other)
                    queue.append((other, min(least, width), is_exact and exact))
        return f"i{narrowest}"
