"""The size limits of the folders under .golden/ whose contents can be made again.

An entry's time of modification says when it was last used, and the least recently used go first. The
database and the journal are in no such folder, so trimming cannot delete them.
"""

import os
import shutil
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_BLOCK = 4096  # What the smallest file takes on disk.
_LEDGER = ".added"
_MB = 1 << 20


@dataclass(frozen=True)
class Limit:
    folder: str
    size: int
    entries: int | None = None
    pattern: str = "[!.]*"  # Of the entries, which are files or folders.

    def newest_first(self, folder: Path) -> list[Path]:
        found = []
        for path in folder.glob(self.pattern):
            with suppress(OSError):  # Another run may have just deleted it.
                found.append((path.lstat().st_mtime_ns, path))
        return [path for _, path in sorted(found, key=lambda each: each[0], reverse=True)]

    def trim(self, folder: Path, in_use: Container[Path] = (), spare: int = 0) -> None:
        """Deletes entries until the rest leave `spare` bytes free. The newest stays, whatever its size."""
        total = spare
        for number, path in enumerate(self.newest_first(folder)):
            with suppress(OSError):
                total += _size(path)
                is_over = total > self.size or (self.entries is not None and number >= self.entries)
                if is_over and number and path not in in_use:
                    delete(path)

    def added(self, folder: Path, size: int) -> None:
        """For a folder with too many entries to list after each write.

        Writers append a byte to a ledger for each block that they add. Whoever finds that an eighth of the
        limit was added trims the folder, and leaves room for the next eighth.
        """
        with suppress(OSError), (folder / _LEDGER).open("ab", buffering=0) as ledger:
            is_new = not ledger.tell()  # Nothing is known of what the folder holds.
            ledger.write(bytes(size // _BLOCK + 1))
            if is_new or ledger.tell() * _BLOCK > self.size // 8:
                ledger.truncate(1)
                self.trim(folder, spare=self.size // 8)


RESULTS = Limit("results", 512 * _MB, entries=8)
DIFFS = Limit("diffs", 256 * _MB, entries=64)
BLAME = Limit("blame", 256 * _MB, entries=8)
REPORTS = Limit("reports", 64 * _MB, entries=32)
MACHINE = Limit("machine", 1024 * _MB, pattern="??/*")
ENVIRONMENTS = Limit("environments", 20480 * _MB)

SERVED_RUNS = 8  # In the database, of the runs that `golden serve` showed and in which nothing was accepted.

# The cache is one file, which grows with the project. These limit the earlier states in it.
CACHE_STATES = 64


def of_earlier_states(current_size: int) -> int:
    return 4 * _MB + 3 * current_size


def mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def delete(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        # Renamed first, so that a run that is killed leaves no half of an entry under its name.
        shutil.rmtree(entry.rename(entry.with_suffix(f".deleted-{os.getpid()}")))
    else:
        entry.unlink(missing_ok=True)


def _size(entry: Path) -> int:
    inside = entry.rglob("*") if entry.is_dir() else ()
    return sum((path.lstat().st_size // _BLOCK + 1) * _BLOCK for path in (entry, *inside))
