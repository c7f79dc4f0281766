"""The executor that hands batches of cases to a Dask cluster."""

import itertools
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

from harness.emit import environment
from harness.emit.emission import OpenExecutor
from harness.emit.local import local_pool
from harness.emit.protocol import Catalog, Executor, Mode, Task, Watching
from harness.emit.worker.trace import facts
from harness.errors import GoldenError
from harness.gate.cluster import sources
from harness.llvm.toolchains.compilers import Delegated
from harness.outcomes import Outcome
from harness.project.config import Project
from harness.session import Session

try:
    from distributed import Client

    from harness.gate.cluster import remote
except ImportError:
    raise GoldenError("--dask needs Dask. Install it with: pip install 'golden-harness[dask]'") from None

_CONNECT_SECONDS, _NO_WORKER_SECONDS = 10, 60
_LARGEST_BATCH = 256


@contextmanager
def connected(address: str, project: Project) -> Iterator[tuple[Project, OpenExecutor]]:
    """Gives the project, set to compile and emulate on the cluster, and the executor that emits there."""
    if not address.strip():  # Dask would start a cluster of its own.
        raise GoldenError("--dask is empty. Give the scheduler's address, as in tcp://HOST:8786.")
    try:
        client = cast(Any, Client)(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise GoldenError(
            f"cannot reach a Dask scheduler at {address}: {error}. Check the address."
        ) from None
    with client:
        cluster = _Cluster(client, project)
        try:
            ask, emulate = partial(cluster.call, remote.ask_compilers), partial(cluster.call, remote.emulate)
            settings = Delegated(**vars(project.llvm), ask=ask, emulate=emulate, width=cluster.threads)
            yield replace(project, llvm=settings), cluster.opened
        finally:
            with suppress(Exception):  # A worker that is not told ends its processes once they are idle.
                client.run(remote.release, cluster.id, on_error="ignore", callback_timeout=_CONNECT_SECONDS)


class _Cluster:
    def __init__(self, client: Any, project: Project) -> None:
        self.id, self._client, self._project = uuid.uuid4().hex, client, project
        self._last_had_workers = time.monotonic()
        with _explained():
            while not (threads := self._threads()):
                time.sleep(0.2)
        self.threads = threads

    @contextmanager
    def opened(self, _: Project, session: Session) -> Iterator[Executor]:
        """The families are imported here too, so that each worker's sources can be compared with ours."""
        project, root = self._project, self._project.root
        with local_pool(project, session, watching=Watching.PYTHON) as pool:
            self._catalogs, imports = pool.catalogs(), pool.imports()
        names = [*sources.named(project), *sources.read_in(root, [*imports.shared.facts, *imports.catalog])]
        files, imported = sources.of_files(root, names), sources.imported(root, imports)
        passed, caches = environment.passed(project), project.llvm.cache is not None
        order = remote.Order(self.id, str(root), files, imported, passed, caches)
        with _explained():
            # A worker that joins later is checked before its first batch. One that dies now is no error.
            for answer in self._client.run(remote.verify, order, on_error="return").values():
                if isinstance(answer, GoldenError):
                    raise answer
            self._order = self._client.submit(replace, order, pure=False)  # Sent once, not with each batch.
        folder = session.folder()
        self._paths = (folder / str(number) for number in itertools.count())
        yield self

    def catalogs(self) -> Mapping[str, Catalog]:
        return self._catalogs

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        size = max(1, min(len(tasks) // (4 * self.threads), _LARGEST_BATCH))
        ours = cache(lambda name: facts.content(str(self._project.root / name)))
        with _explained():
            batches = (remote.Batch(tasks[at : at + size], mode) for at in range(0, len(tasks), size))
            waiting = {self._client.submit(remote.emit, self._order, each, pure=False) for each in batches}
            while waiting:
                for future in self._finished(waiting):
                    with suppress(TimeoutError):  # Its worker died with the result, and it is run again.
                        parcel, read, worker = future.result(_CONNECT_SECONDS)
                        sources.require_same({name: ours(name) for name in read}, read, worker)
                        waiting.remove(future)
                        future.release()
                        yield from parcel.unpack(self._paths)

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        with _explained():
            future = self._client.submit(function, self._order, *arguments, pure=False)
            while True:
                with suppress(TimeoutError):
                    return future.result(_CONNECT_SECONDS)
                self._threads()

    def _finished(self, futures: set[Any]) -> list[Any]:
        while True:
            for _ in range(50):
                if done := [future for future in futures if future.status not in ("pending", "lost")]:
                    return done
                time.sleep(0.02)
            self._threads()

    def _threads(self) -> int:
        """How many threads the cluster has. Fails if it stays empty, where Dask would wait for ever."""
        if threads := sum(self._client.nthreads().values()):
            self._last_had_workers = time.monotonic()
        elif time.monotonic() > self._last_had_workers + _NO_WORKER_SECONDS:
            raise GoldenError(f"the Dask cluster has had no worker for {_NO_WORKER_SECONDS} s. Start one.")
        return int(threads)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except GoldenError:
        raise
    except (Exception, CancelledError) as error:
        raise GoldenError(
            f"the Dask cluster failed: {type(error).__name__}: {error}\nSee its logs, and that the scheduler "
            "and every worker have this version of golden-harness."
        ) from None
