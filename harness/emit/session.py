"""What the emissions of one command share: cores, scratch space and a progress display."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from harness.config import Project
from harness.emit.executor import Executor, Mode, Task
from harness.emit.plan import Plan, plan
from harness.emit.pool import cores, local_executor
from harness.outcomes import Outcome

_T = TypeVar("_T")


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

    @contextmanager
    def emitting(self, project: Project, hash_seed: int = 0) -> Iterator["Emission"]:
        """Fresh processes and empty caches."""
        with local_executor(project, self.scratch, self.jobs, hash_seed) as executor:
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
