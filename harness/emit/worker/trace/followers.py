"""Learning which code objects have run, without changing any of them.

A marker compiled into each function would be seen by whatever reads bytecode, such as Numba.
"""

import sys
from types import CodeType

_TOOL = 4  # One of the ids that sys.monitoring does not reserve.


class CannotTell(Exception):
    """This interpreter does not show what has run."""


class Follower:
    """Each code object reports its first start and then costs nothing."""

    def __init__(self) -> None:
        self._started: list[int] = []
        if sys.implementation.name != "cpython" or not hasattr(sys, "monitoring"):
            raise CannotTell
        monitoring = sys.monitoring

        def start(code: CodeType, _: int) -> object:
            self._started.append(id(code))
            return monitoring.DISABLE

        if monitoring.get_tool(_TOOL) or "t" in sys.abiflags:  # Without the GIL, threads could lose a mark.
            raise CannotTell
        monitoring.use_tool_id(_TOOL, "golden-harness")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, start)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def news(self) -> list[int]:
        """The ids of the code objects that have started since the last call."""
        return [self._started.pop() for _ in range(len(self._started))]
