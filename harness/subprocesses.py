"""Child processes: how one ended, what it printed, killing its group, and mapping over several cores."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from harness.errors import GoldenError

_In = TypeVar("_In")
_Out = TypeVar("_Out")

LOG_TAIL = 8000


def ending(status: int) -> str:
    """How a process ended, from its status as subprocess reports it."""
    if status >= 0:
        return f"exited with status {status}"
    name = next((s.name for s in signal.Signals if s == -status), f"signal {-status}")
    return f"was killed by {name} ({signal.strsignal(-status)})"


def tail(log: Path) -> str:
    """The end of what a process printed."""
    with log.open("rb") as file:
        cut = max(0, file.seek(0, 2) - LOG_TAIL)
        file.seek(cut)
        return (f"[{cut:,} earlier bytes]\n" if cut else "") + file.read(LOG_TAIL).decode(errors="replace")


def kill_group(leader: int) -> None:
    """Kills a process group. One that has already gone is no error."""
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


@contextmanager
def mapped(
    function: Callable[[_In], _Out], inputs: Sequence[_In], jobs: int, chunk: int
) -> Iterator[Iterator[_Out]]:
    """Gives the results in order. A `multiprocessing.Pool` would wait for ever for a killed worker."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor  # Slow to import.
    from multiprocessing import get_context, get_start_method

    # A fork has this process's modules, which Python's default way of starting would import again.
    # A program that must not fork, such as the server, sets another way.
    method = get_start_method(allow_none=True) or ("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(jobs, get_context(method), _start)
    try:
        yield pool.map(function, inputs, chunksize=chunk)
    except BrokenProcessPool:
        raise GoldenError(
            "a process that was comparing texts was killed. See that memory is not short, or lower --jobs."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    import gc
    import threading

    gc.set_threshold(100_000)  # As in a command. Only a fork would have that already.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is handled by the parent.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A Python handler may not run during a lock wait.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
