"""Writing files so that a crash or a second writer cannot leave half of one."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY = ".writing"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so none is ever stale."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def write_atomically(path: Path, text: str) -> None:
    """Hold the folder's lock. The temporary name is fixed, so the next write replaces a crash's."""
    temporary = path.with_name(TEMPORARY)
    try:
        with temporary.open("wb") as file:
            file.write(text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
