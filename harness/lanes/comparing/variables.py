"""Changed initial values of global variables, which show only where a trial reads them."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np

from harness.kinds.llvm.lexer import unmask
from harness.lanes.errors import CannotRun, NotModelled
from harness.lanes.ir.formats import Array
from harness.lanes.ir.modules import ParsedModule
from harness.lanes.machine.execution import Execution
from harness.lanes.machine.program import Program
from harness.lanes.machine.regions import VariableRegion


def initial_bytes(program: Program) -> dict[str, bytes]:
    return {each.name: each.initial for each in program.allocations.values() if each.scope == "grid"}


class UnreadChanges:
    """The bytes of the new side's variables that differ from the old side's, until a trial reads them."""

    def __init__(self, old: Program, new: Program) -> None:
        before, after = initial_bytes(old), initial_bytes(new)
        gone, added = [name for name in before if name not in after], [n for n in after if n not in before]
        if len(gone) == len(added):  # They were renamed.
            before |= {name: before[old_name] for name, old_name in zip(added, gone, strict=True)}
        self._unread: dict[str, Array] = {}
        for name, data in after.items():
            if before.get(name, data) != data:
                was = before[name].ljust(len(data), b"\0")[: len(data)]
                self._unread[name] = np.frombuffer(was, np.uint8) != np.frombuffer(data, np.uint8)

    def add(self, new: Execution, trials: list[int]) -> None:
        for region in new.regions.values():
            if isinstance(region, VariableRegion) and region.name in self._unread:
                self._unread[region.name] &= ~region.read_in(trials)

    def __bool__(self) -> bool:
        return any(each.any() for each in self._unread.values())

    def check(self) -> None:
        for name, unread in self._unread.items():
            if unread.any():
                raise CannotRun(
                    f"byte {unread.argmax():,} of {name} changed, and no trial read it. "
                    "Declare a launch that does."
                )


def check_unused(old: Iterable[ParsedModule], new: Iterable[ParsedModule], used: Collection[str]) -> None:
    """The host or another module may read a variable that no trial used. `@__…` are the compiler's own."""
    for before, after in zip(old, new, strict=False):
        for symbol, text in after.named.items():
            if symbol[0] != "@" or before.named.get(symbol, text) == text or unmask(symbol) in used:
                continue
            with suppress(NotModelled):  # It is an alias, or has a type that no kernel could load.
                is_changed = before.variable(symbol).initial != (variable := after.variable(symbol)).initial
                has_value = variable.initial and variable.initial.value is not None
                if is_changed and has_value and not symbol.startswith(("@__", "@llvm.")):
                    raise CannotRun(f"{unmask(symbol)} changed, and no trial read it. Review it by hand.")
