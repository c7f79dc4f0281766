"""Asking an emitter something while the families are found. The launcher must not emit, so a child does."""

import os
import pickle
import tempfile
from collections.abc import Callable

from harness.emit.worker.trace.watch import WATCH


def in_child(work: Callable[[], int]) -> int | None:
    """None if the child crashed or hung. What it read counts as read by the import."""
    with WATCH.paused(), tempfile.TemporaryFile() as answer:
        if not (child := os.fork()):
            try:
                WATCH.restart()
                answer.write(pickle.dumps((work(), WATCH.news())))
                answer.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        answer.seek(0)
        written = answer.read()
    if not written:
        WATCH.unseen("crashes or hangs in an emitter")
        return None
    result, trace = pickle.loads(written)
    if trace:
        for question, fact in trace.facts.items():
            WATCH.record(question, fact)
        if trace.unseen:
            WATCH.unseen(trace.unseen)
    return int(result)
