"""What runs in a Dask worker. It never imports a family: each thread drives a local pool that does."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from distributed import get_worker

from harness.emit.pool import Pool, local_executor
from harness.emit.protocol import Mode, Task, Watching
from harness.gate.cluster import sources
from harness.gate.cluster.parcels import Parcel
from harness.gate.cluster.sources import Sources
from harness.llvm.toolchains.compilers import Compilers
from harness.project import config

_IDLE_SECONDS = 60  # A run's processes end after this long unused, in case its coordinator has died.


@dataclass(frozen=True)
class Order:
    """One run, as its coordinator describes it."""

    id: str
    root: str
    files: Sources
    imported: Sources
    passed: Mapping[str, str]  # The coordinator's values for `pass_env`.
    caches_machine_code: bool


class _Site:
    """One thread's processes for one run."""

    def __init__(self, order: Order) -> None:
        self._order, self._stack = order, ExitStack()
        self._pool: Pool | None = None
        self.worker = str(get_worker().address)
        project = config.load(_verified_root(order, self.worker))
        flavors = {name: replace(f, env={**order.passed, **f.env}) for name, f in project.flavors.items()}
        self.project = replace(project, pass_env=(), flavors=flavors)
        settings = project.llvm if order.caches_machine_code else replace(project.llvm, cache=None)
        self.compilers = self._stack.enter_context(Compilers(settings))

    def pool(self) -> Pool:
        if not self._pool:
            # Dask clears its own folder after a worker is killed.
            folder = tempfile.TemporaryDirectory(dir=get_worker().local_directory, ignore_cleanup_errors=True)
            scratch = Path(self._stack.enter_context(folder)).resolve()
            pool = self._stack.enter_context(
                local_executor(self.project, scratch, 1, watching=Watching.PYTHON)
            )
            theirs = sources.imported(self.project.root, pool.imports())
            sources.require_same(self._order.imported, theirs, self.worker)
            self._pool = pool
        return self._pool

    def close(self) -> None:
        self._stack.close()


_lock = threading.Lock()
_emulating = threading.Lock()  # The emulator is written for one thread, and would gain nothing from more.
_idle: dict[_Site, tuple[str, threading.Timer]] = {}


def _verified_root(order: Order, worker: str) -> Path:
    root = Path(os.environ.get("GOLDEN_PROJECT") or order.root).resolve()
    sources.require_same(order.files, sources.of_files(root, order.files), worker)
    return root


@contextmanager
def _site(order: Order) -> Iterator[_Site]:
    with _lock:
        site = next((each for each, (run, _) in _idle.items() if run == order.id), None)
        if site:
            _idle.pop(site)[1].cancel()
    site = site or _Site(order)
    try:
        yield site
    except BaseException:
        site.close()
        raise
    timer = threading.Timer(_IDLE_SECONDS, _retire, [site])
    timer.daemon = True
    with _lock:
        _idle[site] = order.id, timer
        timer.start()


def _retire(site: _Site) -> None:
    with _lock:
        found = _idle.pop(site, None)
    if found:
        found[1].cancel()
        site.close()


async def verify(order: Order, dask_worker: Any) -> None:
    await asyncio.to_thread(_verified_root, order, dask_worker.address)


async def release(run: str) -> None:
    with _lock:
        sites = [site for site, (owner, _) in _idle.items() if owner == run]
    for site in sites:
        await asyncio.to_thread(_retire, site)


@dataclass(frozen=True)
class Batch:
    """A class, so that Dask does not search every task for futures."""

    tasks: Sequence[Task]
    mode: Mode


def emit(order: Order, batch: Batch) -> tuple[Parcel, Sources, str]:
    """Returns the outcomes, the project's files that were read for them, and this worker's address."""
    with _site(order) as site:
        pool, root = site.pool(), site.project.root
        pool.traces.clear()
        parcel = Parcel.pack(list(pool.run(batch.tasks, batch.mode)))
        read = sources.read_in(root, {question for each in pool.traces.values() for question in each.facts})
        return parcel, sources.of_files(root, read), site.worker


def ask_compilers(order: Order, method: str, *arguments: str) -> Any:
    with _site(order) as site:
        return getattr(site.compilers, method)(*arguments)


def emulate(order: Order, question: Callable[..., Any], *arguments: str) -> Any:
    with _site(order) as site:
        site.pool()  # It checks that this worker has the coordinator's version of the emulator.
    with _emulating:
        return question(*arguments)
