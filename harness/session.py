"""What the stages of one command share: cores, scratch space and a progress display."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

_T = TypeVar("_T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Progress(Protocol):
    def __call__(self, steps: Iterable[_T], title: str, total: int, /) -> Iterable[_T]: ...


@dataclass(frozen=True)
class Session:
    scratch: Path
    jobs: int
    progress: Progress
    kept: Path | None = None  # The folder in which diffs are kept from one command to the next.

    @classmethod
    @contextmanager
    def open(cls, jobs: int | None = None, progress: Progress | None = None) -> Iterator[Session]:
        with tempfile.TemporaryDirectory(prefix="golden-", ignore_cleanup_errors=True) as scratch:
            yield cls(
                Path(scratch).resolve(), jobs or cores(), progress or (lambda steps, title, total: steps)
            )

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self.scratch))
