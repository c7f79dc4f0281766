"""Opens the pool of this machine's processes, without importing it until then."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from harness.emit.protocol import Watching
from harness.project.config import Project
from harness.session import Session
lazy from harness.emit.pool import local_executor

if TYPE_CHECKING:
    from harness.emit.pool import Pool


def local_pool(
    project: Project, session: Session, hash_seed: int = 0, watching: Watching = Watching.NOTHING
) -> AbstractContextManager[Pool]:
    return local_executor(project, session.scratch, session.jobs, hash_seed, watching)
