"""The executor that emits on this machine's cores."""

import select
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import ids
from harness.emit import wire
from harness.emit.handles import LauncherHandle, WorkerHandle
from harness.emit.protocol import SLOW, Catalog, Description, Mode, Task
from harness.emit.worker.trace.facts import Imports, Trace, digest, is_installed
from harness.outcomes import Failure, Outcome
from harness.project.config import Project
from harness.session import cores
from harness.subprocesses import ending, tail

_LARGEST_BATCH = 32
_SECONDS_BETWEEN_ROUNDS = 0.2


@contextmanager
def local_executor(
    project: Project, scratch: Path, jobs: int | None, hash_seed: int = 0, watching: bool = False
) -> Iterator["Pool"]:
    """Texts go to `scratch`, and outlive the executor. No process does."""
    launchers: dict[str, LauncherHandle] = {}
    with ExitStack() as stack:
        for name, flavor in project.flavors.items():
            launcher = next((each for each in launchers.values() if each.flavor == flavor), None)
            if not launcher:
                launcher = LauncherHandle(project, name, flavor, scratch, hash_seed, watching)
                stack.callback(launcher.wait)
                stack.callback(launcher.hang_up)
            launchers[name] = launcher
        yield Pool(project, launchers, jobs or cores())


class Pool:
    def __init__(self, project: Project, launchers: dict[str, LauncherHandle], jobs: int) -> None:
        self._project, self._launchers, self._jobs = project, launchers, jobs
        self._queues: dict[LauncherHandle, deque[Task]] = {each: deque() for each in launchers.values()}
        self._busy: dict[wire.Wire, WorkerHandle] = {}
        self.traces: dict[str, Trace] = defaultdict(Trace)  # By family, if it is watching.
        self.slowest: dict[str, float] = {}  # The seconds of a family's slowest case, if that was slow.

    def catalogs(self) -> Mapping[str, Catalog]:
        return {name: launcher.catalog for name, launcher in self._launchers.items()}

    def imports(self) -> Imports:
        """Of all flavors together."""
        self.catalogs()
        each = [launcher.imports for launcher in self._queues if launcher.imports]
        shared, catalog, own = Trace(), Trace(), defaultdict[str, Trace](Trace)
        for imports in each:
            shared.add(imports.shared)
            catalog.add(Trace(imports.catalog))
            for family, facts in imports.own.items():
                own[family].add(Trace(facts))
        effects = digest([imports.effects for imports in each])
        return Imports(shared, effects, catalog.facts, {name: trace.facts for name, trace in own.items()})

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        self.catalogs()
        first = next(iter(self._launchers.values()))  # It emits the families that do not vary by flavor.
        for task in tasks:
            self._queues[self._launchers.get(task.flavor, first)].append(task)
        next_round = 0.0
        while self._fill(mode):
            for worker in self._answering():
                yield from self._receive(worker, mode)
            if time.monotonic() > next_round:
                next_round = time.monotonic() + _SECONDS_BETWEEN_ROUNDS
                yield from self._stop_runaways()

    def _answering(self) -> list[WorkerHandle]:
        """This runs once for each case, where `multiprocessing`'s `wait` would be most of our cost."""
        poll, workers = select.poll(), {each.fileno(): worker for each, worker in self._busy.items()}
        for descriptor in workers:
            poll.register(descriptor, select.POLLIN)
        return [workers[descriptor] for descriptor, _ in poll.poll(1000 * _SECONDS_BETWEEN_ROUNDS)]

    def _fill(self, mode: Mode) -> bool:
        while len(self._busy) < self._jobs:
            launcher = max(self._queues, key=lambda each: len(self._queues[each]))
            if not self._queues[launcher]:
                break
            worker = launcher.start_worker()
            worker.deadline = time.monotonic() + self._project.import_timeout
            self._busy[worker.connection] = worker
            worker.tasks.extend(self._batch(launcher, mode))
        return bool(self._busy)

    def _batch(self, launcher: LauncherHandle, mode: Mode) -> list[Task]:
        """Neighbours of one family, and fewer of them as the queue drains, so that all cores end together."""
        queue = self._queues[launcher]
        batch = [queue.popleft()]
        share = len(queue) // (4 * self._jobs)
        size = min(max(share, mode.smallest_batch), _LARGEST_BATCH)
        if not _family(launcher, batch[0]).isolate:
            while queue and len(batch) < size and queue[0].family == batch[0].family:
                batch.append(queue.popleft())
        return batch

    def _receive(self, worker: WorkerHandle, mode: Mode) -> Iterator[list[Outcome]]:
        try:
            answer = worker.connection.recv()
        except (EOFError, OSError):
            yield self._abandon(worker)
            return
        launcher, queue = worker.launcher, self._queues[worker.launcher]
        send = answer is None  # A new worker says that it is ready.
        if not send:
            done = worker.tasks.popleft()
            outcomes, news, seconds, hands_back = answer
            if seconds > self.slowest.get(done.family, SLOW):
                self.slowest[done.family] = seconds
            if hands_back:
                self._queue_again(worker)
            if news:
                worker.trace.add(news)
            if news or worker.family != done.family:
                self.traces[done.family].add(news if worker.family == done.family else worker.trace)
            worker.family = done.family
            yield outcomes
            if not worker.tasks:
                if not queue or _family(launcher, done).isolate or not _may_emit(worker, queue[0]):
                    self._busy.pop(worker.connection).stop()
                    return
                worker.tasks.extend(self._batch(launcher, mode))
                send = True
        worker.deadline = time.monotonic() + _family(launcher, worker.tasks[0]).timeout
        if send:
            with suppress(OSError):  # If it has died, the next read finds that out.
                worker.connection.send((list(worker.tasks), mode))

    def _stop_runaways(self) -> Iterator[list[Outcome]]:
        limit = self._project.max_output
        for worker in list(self._busy.values()):
            if worker.connection.poll():
                continue
            if time.monotonic() > worker.deadline:
                worker.dump_stack()
                seconds = _family(worker.launcher, worker.tasks[0]).timeout
                yield self._abandon(
                    worker, f"timed out after {seconds:g} s. Raise `timeout` if it needs longer."
                )
            elif worker.log.stat().st_size > limit:
                yield self._abandon(worker, f"the emitter printed more than the limit of {limit >> 20} MB.")

    def _abandon(self, worker: WorkerHandle, why: str = "") -> list[Outcome]:
        """Fails the case that the worker was emitting, and queues the rest of its batch again."""
        status = self._busy.pop(worker.connection).stop()
        failure = Failure(why or f"the emitter {ending(status)}", tail(worker.log))
        worker.log.unlink()
        task = worker.tasks.popleft()
        self._queue_again(worker)
        outputs = _family(worker.launcher, task).outputs
        return [Outcome(ids.output_id(task.id, name), failure) for name in outputs]

    def _queue_again(self, worker: WorkerHandle) -> None:
        self._queues[worker.launcher].extendleft(reversed(worker.tasks))
        worker.tasks.clear()


def _may_emit(worker: WorkerHandle, task: Task) -> bool:
    """A family is charged with all that its worker has used, so it is spared another family's files."""
    family, imports, trace = _family(worker.launcher, task), worker.launcher.imports, worker.trace
    if family.isolate:
        return False
    # Where native code is loaded, a first emission is slow, and a new worker would gain little.
    if not imports or imports.shared.unseen or task.family == worker.family:
        return True
    return not trace.unseen and all(map(is_installed, trace.facts))


def _family(launcher: LauncherHandle, task: Task) -> Description:
    return launcher.catalog.families[task.family]
