"""Which kept result is the checkout's drift: the last failed check's, until a whole check passes."""

from contextlib import suppress
from pathlib import Path

from harness.limits import RESULTS
from harness.project.config import STATE, Project


def link(project: Project) -> Path:
    return project.root / STATE / RESULTS.folder / ".latest"


def forget(project: Project) -> None:
    with suppress(OSError):
        link(project).unlink()
