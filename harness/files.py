"""Writing files so that a crash or a second writer cannot leave half of one."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY = ".writing"


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """The kernel drops the lock when its holder dies, so none is ever stale. Yields its descriptor."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def write_atomically(path: Path, text: str) -> None:
    """The caller holds the folder's lock, since all writers use one temporary name."""
    temporary = path.with_name(TEMPORARY)
    try:
        with temporary.open("wb") as file:
            file.write(text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
