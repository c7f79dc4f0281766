"""Calling an emitter while the families are being found. The launcher must never emit, so a child does."""

import os
import pickle
import tempfile
from collections.abc import Callable
from typing import TypeVar, cast

from harness.emit.worker.trace.watch import WATCH

_Probed = TypeVar("_Probed")


def in_child(work: Callable[[], _Probed]) -> _Probed | None:
    """None if the child crashed or hung. What it read counts as read by the import."""
    WATCH.detach()
    with WATCH.paused(), tempfile.TemporaryFile() as answer:
        if not (child := os.fork()):
            try:
                WATCH.restart()
                found = work()
                WATCH.detach()
                answer.write(pickle.dumps((found, WATCH.news())))
                answer.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        answer.seek(0)
        written = answer.read()
    WATCH.attach_again()
    if not written:
        WATCH.unseen("crashes or hangs in an emitter")
        return None
    result, trace = pickle.loads(written)
    if trace:
        for question, fact in trace.facts.items():
            WATCH.record(question, fact)
        if trace.unseen:
            WATCH.unseen(trace.unseen)
    return cast(_Probed, result)
