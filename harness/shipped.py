"""The harness's own files. Data files are at the top of a checkout, and inside the package of a wheel."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent
"""The folder of the `harness` package."""

_CARRIED = PACKAGE / "shipped-files"  # A name that no module can have.


def shipped(name: str = "") -> Path:
    return (_CARRIED if _CARRIED.is_dir() else PACKAGE.parent) / name


@cache
def code_stamp() -> str:
    """Changes whenever a module of the harness is edited or installed again."""
    files = sorted((each.st_ctime_ns, each.st_size, each.st_ino) for each in _modules(str(PACKAGE)))
    return hashlib.sha256(ascii(files).encode()).hexdigest()


def _modules(folder: str) -> Iterator[os.stat_result]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield entry.stat()
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _modules(entry.path)
