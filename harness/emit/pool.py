"""The executor that emits on this machine's cores.

A worker emits for one family and then ends, so nothing that an emitter leaves in memory reaches another.
"""

import select
import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import ids
from harness.emit import environment, wire
from harness.emit.handles import Assignment, LauncherHandle, WorkerHandle
from harness.emit.protocol import SLOW, Catalog, Mode, Task, Watching
from harness.emit.worker.answers import HELD, Answers
from harness.emit.worker.trace.facts import Imports, Trace, digest
from harness.outcomes import Failure, Outcome
from harness.project.config import Project
from harness.session import cores
from harness.subprocesses import ending, tail

_LARGEST_BATCH = 32
_SECONDS_BETWEEN_ROUNDS = 0.2


@contextmanager
def local_executor(
    project: Project,
    scratch: Path,
    jobs: int | None,
    hash_seed: int = 0,
    watching: Watching = Watching.NOTHING,
) -> Iterator[Pool]:
    """Emitted texts are written to `scratch` and stay there. All processes end with the executor."""
    environment.install(project)
    launchers: dict[str, LauncherHandle] = {}
    jobs = jobs or cores()
    with ExitStack() as stack:
        for name, flavor in project.flavors.items():
            launcher = next((each for each in launchers.values() if each.flavor == flavor), None)
            if not launcher:
                launcher = LauncherHandle(project, name, flavor, scratch, hash_seed, watching, jobs)
                stack.callback(launcher.wait)
                stack.callback(launcher.hang_up)
            launchers[name] = launcher
        yield Pool(project, launchers, jobs)


class Pool:
    def __init__(self, project: Project, launchers: dict[str, LauncherHandle], jobs: int) -> None:
        self._project, self._launchers, self._jobs = project, launchers, jobs
        self._queues = OrderedDict[Assignment, deque[Task]]()  # None is empty.
        self._queued = 0
        self._busy: dict[wire.Wire, WorkerHandle] = {}
        self.traces: dict[str, Trace] = defaultdict(Trace)  # By family, if the pool is watching.
        self.slowest: dict[str, float] = {}  # The seconds of a family's slowest case, if that was slow.

    def catalogs(self) -> Mapping[str, Catalog]:
        return {name: launcher.catalog for name, launcher in self._launchers.items()}

    def imports(self) -> Imports:
        """What importing the families used, in all flavors together."""
        self.catalogs()
        each = [launcher.imports for launcher in dict.fromkeys(self._launchers.values()) if launcher.imports]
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
            assignment = Assignment(self._launchers.get(task.flavor, first), task.family)
            self._queues.setdefault(assignment, deque()).append(task)
        self._queued += len(tasks)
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
        """Starts a worker on each idle core. Returns whether any worker is busy."""
        while self._queues and len(self._busy) < self._jobs:
            assignment = self._next_assignment()
            worker = assignment.launcher.start_worker(assignment.family)
            worker.deadline = time.monotonic() + self._project.import_timeout
            self._busy[worker.connection] = worker
            self._take_batch(worker, mode)
        return bool(self._busy)

    def _next_assignment(self) -> Assignment:
        """A compiler is slow in a new process, so a family gets a second worker only when no other waits."""
        served = {worker.assignment for worker in self._busy.values()}
        waiting = next((each for each in self._queues if each not in served), None)
        return waiting or max(self._queues, key=lambda each: len(self._queues[each]))

    def _take_batch(self, worker: WorkerHandle, mode: Mode) -> None:
        """Batches shrink as the queues drain, so that all cores end together."""
        queue = self._queues[worker.assignment]
        share = min(max(self._queued // (4 * self._jobs), mode.smallest_batch), _LARGEST_BATCH)
        size = 1 if worker.family.isolate else min(share, len(queue))
        worker.tasks.extend(queue.popleft() for _ in range(size))
        self._queued -= size
        if not queue:
            del self._queues[worker.assignment]

    def _receive(self, worker: WorkerHandle, mode: Mode) -> Iterator[list[Outcome]]:
        try:
            answer: Answers | None = worker.connection.recv()
        except EOFError, OSError:
            yield self._abandon(worker)
            return
        family = worker.family
        worker.deadline = time.monotonic() + family.timeout + HELD
        if answer is None:  # A new worker says that it is ready.
            worker.send_batch(mode)
            return
        worker.answered += len(answer.outcomes)
        for _ in answer.outcomes:
            worker.tasks.popleft()
        if answer.slowest > self.slowest.get(family.name, SLOW):
            self.slowest[family.name] = answer.slowest
        if answer.used:
            self.traces[family.name].add(answer.used)
        if answer.is_last:
            self._queue_again(worker)
            if family.isolate or worker.assignment not in self._queues:
                self._busy.pop(worker.connection).stop()
                worker.release_folder()
            else:
                self._take_batch(worker, mode)
                worker.send_batch(mode)
        yield from answer.outcomes

    def _stop_runaways(self) -> Iterator[list[Outcome]]:
        limit = self._project.max_output
        for worker in list(self._busy.values()):
            if worker.connection.poll():
                continue
            if time.monotonic() > worker.deadline:
                worker.dump_stack()
                why = f"timed out after {worker.family.timeout:g} s. Raise `timeout` if it needs longer."
                yield self._abandon(worker, why)
            elif worker.log.stat().st_size > limit:
                yield self._abandon(worker, f"the emitter printed more than the limit of {limit >> 20} MB.")

    def _abandon(self, worker: WorkerHandle, why: str = "") -> list[Outcome]:
        """Fails the case that the worker was emitting, and queues the rest of its batch again."""
        status = self._busy.pop(worker.connection).stop()
        failure = Failure(why or f"the emitter {ending(status)}", tail(worker.log))
        worker.log.unlink()
        # A worker says which functions it ran only at the end of a batch.
        self.traces[worker.family.name].add(Trace(unseen="crashed or was stopped"))
        task = worker.take_task_under_way()
        worker.release_folder()
        self._queue_again(worker)
        return [
            Outcome(ids.output_id(task.id, name), failure) for name in worker.family.outputs_on(task.arch)
        ]

    def _queue_again(self, worker: WorkerHandle) -> None:
        if worker.tasks:
            self._queues.setdefault(worker.assignment, deque()).extendleft(reversed(worker.tasks))
            self._queued += len(worker.tasks)
            worker.tasks.clear()
