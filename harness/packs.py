"""A pack: one file of named parts, of which a reader loads only those that it asks for.

The parts are compressed pickles, and an index with their checksums ends the file. The index's own checksum
also covers the folder's path and this installation of the harness. So a file that is damaged, that other
code wrote or that was copied in is never unpickled: it is a miss.
"""

import hashlib
import io
import os
import pickle
import sys
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from compression import zstd
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from harness.limits import Limit
from harness.shipped import code_stamp

_OFFSET, _CHECKSUM = 8, 32  # The bytes of the two fields after the index.

Reducers = Mapping[type, Callable[[Any], tuple[Any, ...]]]
"""As for `pickle.Pickler.dispatch_table`."""


class Missing(Exception):
    """What was kept is not there, or cannot be trusted. The work must be done again."""


def pickled(value: object, reducers: Reducers | None = None) -> bytes:
    data = io.BytesIO()
    pickler = pickle.Pickler(data)
    if reducers:
        pickler.dispatch_table = reducers
    pickler.dump(value)
    return data.getvalue()


class PackWriter:
    """A pack that cannot be written changes no verdict, so errors only make it give up."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{time.time_ns():x}-{os.getpid()}"
        self._index: dict[Hashable, tuple[int, int, bytes]] = {}
        self._size, self._has_failed = 0, False

    def put(self, name: Hashable, value: object, reducers: Reducers | None = None) -> None:
        data = zstd.compress(pickled(value, reducers), 1)
        self._index[name] = self._size, len(data), hashlib.sha256(data).digest()
        self._append(data)

    def _append(self, data: bytes) -> None:
        try:
            if not self._has_failed:
                self.path.parent.mkdir(exist_ok=True)
                with self.path.open("ab") as file:
                    self._size += file.write(data)
        except OSError:
            self._has_failed = True

    def finish(self) -> bool:
        """Whether there is now a whole pack."""
        if self._index:
            index = pickled(self._index)
            self._append(index + self._size.to_bytes(_OFFSET) + _seal(self.path.parent, index))
        return bool(self._index) and not self._has_failed


@contextmanager
def writing(state: Path, limit: Limit) -> Iterator[PackWriter]:
    """Until the block ends, the file has no index, and readers pass over it."""
    writer, is_whole = PackWriter(state / limit.folder), False
    try:
        yield writer
        is_whole = writer.finish()
    finally:
        if is_whole:
            limit.trim(writer.path.parent)
        else:
            with suppress(OSError):
                writer.path.unlink()


class Pack:
    """It holds the file open, so another run may evict it meanwhile."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file
        end = file.seek(-_OFFSET - _CHECKSUM, os.SEEK_END)
        start, seal = int.from_bytes(file.read(_OFFSET)), file.read()
        index = self._read(start, end - start) if start < end else b""
        if seal != _seal(path.parent, index):
            raise Missing
        self._index: dict[Hashable, tuple[int, int, bytes]] = pickle.loads(index)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._index

    def get(
        self, name: Hashable, unpickler: Callable[[BinaryIO], pickle.Unpickler] = pickle.Unpickler
    ) -> Any:
        try:
            start, size, checksum = self._index[name]
            data = self._read(start, size)
        except KeyError, OSError:
            raise Missing from None
        if hashlib.sha256(data).digest() != checksum:
            raise Missing
        return unpickler(io.BytesIO(zstd.decompress(data))).load()

    def _read(self, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, start)


@contextmanager
def opened(path: Path) -> Iterator[Pack]:
    """Raises Missing."""
    try:
        file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")  # A pipe would wait for a writer.
    except OSError:
        raise Missing from None
    with file:
        try:
            pack = Pack(path, file)
        except OSError:
            raise Missing from None
        yield pack


def _seal(folder: Path, index: bytes) -> bytes:
    return hashlib.sha256(ascii((code_stamp(), sys.version, str(folder.resolve()))).encode() + index).digest()
