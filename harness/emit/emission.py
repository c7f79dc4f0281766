"""One emission of a project: its plan, and the outcomes of the cases that are asked for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property

from harness.emit.cache.eviction import Evicting, KeepsCache
from harness.emit.local import local_pool
from harness.emit.plan import Plan, plan
from harness.emit.protocol import Executor, Mode, Task, Watching
from harness.outcomes import Outcome
from harness.project.config import Project
from harness.session import Progress, Session

OpenExecutor = Callable[[Project, Session], AbstractContextManager[Executor]]
"""Opens an executor other than the local pool."""


@dataclass
class Emission:
    executor: Executor
    progress: Progress

    @cached_property
    def plan(self) -> Plan:
        return plan(self.executor.catalogs())

    def answers(self, tasks: Sequence[Task], mode: Mode, title: str) -> Iterator[Outcome]:
        for answer in self.progress(self.executor.run(tasks, mode), title, len(tasks)):
            yield from answer

    def outcomes(self, tasks: Sequence[Task], mode: Mode, title: str) -> dict[str, Outcome]:
        return {outcome.id: outcome for outcome in self.answers(tasks, mode, title)}


@contextmanager
def emitting(
    project: Project,
    session: Session,
    hash_seed: int = 0,
    source: OpenExecutor | None = None,
    watching: Watching = Watching.NOTHING,
) -> Iterator[Emission]:
    """Without a `source`, the emitters run in fresh processes and with empty caches."""
    with (
        source(project, session) if source else local_pool(project, session, hash_seed, watching) as executor
    ):
        # The cache's own executor replaces the entries of what it emits.
        checked = executor if isinstance(executor, KeepsCache) else Evicting(executor, project)
        yield Emission(checked, session.progress)
