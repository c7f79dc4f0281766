"""Learning which code objects have run, without changing any of them.

A marker compiled into each function would be seen by whatever reads bytecode, such as Numba.
"""

import sys
from types import CodeType

from harness.emit.worker.trace import class_lines
from harness.emit.worker.trace.callers import is_stdlib
from harness.shipped import PACKAGE

_TOOL = 4  # One of the ids that sys.monitoring does not reserve.
_OURS = (f"{PACKAGE}/", "<frozen ")


class CannotTell(Exception):
    """This interpreter does not show what has run."""


class Follower:
    """Each code object reports its first start and then costs nothing."""

    def __init__(self) -> None:
        self._started: list[int] = []
        self.listed: set[object] = set()  # The line numbers of the classes whose attributes were listed.
        self.reads_any_class = False
        if sys.implementation.name != "cpython" or not hasattr(sys, "monitoring"):
            raise CannotTell
        monitoring = sys.monitoring

        def start(code: CodeType, _: int) -> object:
            self._started.append(id(code))
            if not (is_stdlib(code.co_filename) or code.co_filename.startswith(_OURS)):
                self.reads_any_class = self.reads_any_class or class_lines.reads_unseen(code)
                if class_lines.may_list(code):
                    monitoring.set_local_events(_TOOL, code, monitoring.events.CALL)
            return monitoring.DISABLE

        def call(_code: CodeType, _offset: int, function: object, first: object) -> object:
            if class_lines.is_lister(function):
                self.listed.update(class_lines.lines_listed(function, first))
                return None
            self.reads_any_class |= class_lines.is_lister(first)  # As in `map(vars, classes)`.
            return monitoring.DISABLE

        if monitoring.get_tool(_TOOL) or "t" in sys.abiflags:  # Without the GIL, threads could lose a mark.
            raise CannotTell
        monitoring.use_tool_id(_TOOL, "golden-harness")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, start)
        monitoring.register_callback(_TOOL, monitoring.events.CALL, call)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def news(self) -> list[int]:
        """The ids of the code objects that have started since the last call."""
        return [self._started.pop() for _ in range(len(self._started))]
