"""What the emissions of one command share: cores, scratch space and a progress display."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from harness.config import Project
from harness.emit.executor import Executor, Mode, Task, cores
from harness.emit.plan import Plan, plan
from harness.outcomes import Outcome

if TYPE_CHECKING:
    from harness.emit.pool import Pool

_T = TypeVar("_T")

Source = Callable[[Project, "Session"], AbstractContextManager[Executor]]
"""Opens an executor other than the local pool."""


class Progress(Protocol):
    def __call__(self, steps: Iterable[_T], title: str, total: int, /) -> Iterable[_T]: ...


@dataclass(frozen=True)
class Session:
    scratch: Path
    jobs: int
    progress: Progress

    @classmethod
    @contextmanager
    def open(cls, jobs: int | None = None, progress: Progress | None = None) -> Iterator["Session"]:
        with tempfile.TemporaryDirectory(prefix="golden-", ignore_cleanup_errors=True) as scratch:
            yield cls(
                Path(scratch).resolve(), jobs or cores(), progress or (lambda steps, title, total: steps)
            )

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self.scratch))

    def pool(
        self, project: Project, hash_seed: int = 0, watching: bool = False
    ) -> AbstractContextManager["Pool"]:
        from harness.emit.pool import local_executor  # A fully cached run starts no process.

        return local_executor(project, self.scratch, self.jobs, hash_seed, watching)

    @contextmanager
    def emitting(
        self, project: Project, hash_seed: int = 0, source: Source | None = None
    ) -> Iterator["Emission"]:
        """Without a `source`, in fresh processes and with empty caches."""
        with source(project, self) if source else self.pool(project, hash_seed) as executor:
            yield Emission(executor, self.progress)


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
