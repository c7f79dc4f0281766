"""Learning which code objects have run, without changing any of them.

A marker compiled into each function would be seen by whatever reads bytecode, such as Numba.
"""

import sys
from collections.abc import Iterable
from operator import itemgetter
from types import CodeType
from typing import Any

_TOOL = 4  # One of the ids that sys.monitoring does not reserve.
_COUNTER = 52  # The offset of `co_warmup` in a code object of 64-bit CPython 3.11.
_NEVER_RUN = -8


class CannotTell(Exception):
    """This interpreter does not show what has run."""


class Monitored:
    """From Python 3.12, each code object reports its first start and then costs nothing."""

    def __init__(self) -> None:
        self._started: list[int] = []
        monitoring = vars(sys)["monitoring"]

        def start(code: CodeType, _: int) -> object:
            self._started.append(id(code))
            return monitoring.DISABLE

        if monitoring.get_tool(_TOOL) or "t" in sys.abiflags:  # Without the GIL, threads could lose a mark.
            raise CannotTell
        monitoring.use_tool_id(_TOOL, "golden-harness")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, start)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def add(self, codes: Iterable[CodeType]) -> None:
        pass

    def news(self) -> list[int]:
        """The ids of the code objects that have started since the last call."""
        return [self._started.pop() for _ in range(len(self._started))]


class Counted:
    """Python 3.11 counts the first eight starts of each code object, to decide when to specialize it."""

    def __init__(self) -> None:
        self._waiting: list[int] = []
        self._probe = compile("", "", "exec")
        self._memory: Any = None

    def add(self, codes: Iterable[CodeType]) -> None:
        """The caller keeps them alive."""
        self._waiting += map(id, codes)

    def news(self) -> list[int]:
        if not (waiting := self._waiting[:]):
            return []
        base = id(self._probe)
        counts = itemgetter(*(each - base for each in waiting), 0)(self._counters())
        pairs = list(zip(waiting, counts, strict=False))
        self._waiting[: len(waiting)] = [each for each, count in pairs if count == _NEVER_RUN]
        return [each for each, count in pairs if count != _NEVER_RUN]

    def _counters(self) -> Any:
        """A pointer to the probe's counter, once running the probe has shown that it is one."""
        if self._memory is None:
            try:
                import ctypes
            except ImportError:
                raise CannotTell from None
            memory = ctypes.pointer(ctypes.c_byte.from_address(id(self._probe) + _COUNTER))
            before = memory[0]
            exec(self._probe, {})
            if (before, memory[0]) != (_NEVER_RUN, _NEVER_RUN + 1):
                raise CannotTell
            self._memory = memory
        return self._memory


def follower() -> Monitored | Counted:
    if sys.implementation.name != "cpython":
        raise CannotTell
    return Monitored() if hasattr(sys, "monitoring") else Counted()
