"""A function of ours over many inputs, on several cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from harness.errors import GoldenError

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@contextmanager
def mapped(
    function: Callable[[_In], _Out], inputs: Sequence[_In], jobs: int, chunk: int
) -> Iterator[Iterator[_Out]]:
    """In order. Not a `multiprocessing.Pool`, which waits for ever for a worker that was killed."""
    pool = ProcessPoolExecutor(jobs, initializer=_start)
    try:
        yield pool.map(function, inputs, chunksize=chunk)
    except BrokenProcessPool:
        raise GoldenError(
            "a process that was comparing texts was killed. See that memory is not short, or lower --jobs."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A handler in Python can miss it while waiting for a lock.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
