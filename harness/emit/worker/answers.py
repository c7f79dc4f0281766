"""How a worker answers the coordinator."""

from typing import NamedTuple

from harness.emit.worker.trace.facts import Trace
from harness.outcomes import Outcome

HELD = 0.1
"""Seconds for which a worker may hold back its answers."""
PROGRESS = "progress"
"""The file in which a worker counts the cases before the one under way, so that a crash has its case."""


class Answers(NamedTuple):
    """A worker's, to the next few tasks of its batch."""

    outcomes: list[list[Outcome]]  # By task.
    used: Trace | None
    slowest: float  # The seconds of the batch's slowest case so far.
    is_last: bool  # If any of the batch is left, the worker hands it back.
