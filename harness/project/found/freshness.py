"""Whether the files of a build are newer than its inputs."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.errors import GoldenError
from harness.outcomes import sha256
from harness.project.found.deleted import deleted_files

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".def", ".td")
_SOURCES = (*_HEADERS, ".c", ".cc", ".cpp", ".cxx", ".cl", ".cu", ".hip", ".py", ".jl", ".rs")


@dataclass(frozen=True)
class Build:
    root: Path
    folder: Path
    outputs: Sequence[Path]
    inputs: Sequence[str]
    state: Callable[[], Path]  # The folder for what git does not keep.
    unwatched: Callable[[], AbstractContextManager[None]]

    def require_fresh(self, output: Path) -> None:
        newest = self._newest_inputs
        time, source = max(newest.get(stem, (0, output)) for stem in (None, _stem(output)))
        if time > output.stat().st_mtime_ns:
            built, source_name = (os.path.relpath(path, self.root) for path in (output, source))
            if not source.exists():
                raise GoldenError(
                    f"{built} was built before its input {source_name} was deleted. "
                    "Delete it, and build again."
                )
            raise GoldenError(f"{built} is older than its input {source_name}. Build it again.")

    @cached_property
    def _newest_inputs(self) -> dict[str | None, tuple[int, Path]]:
        """By the stem of the outputs that it is an input of, and under None for the inputs of all.

        An incremental build leaves b.ll alone after an edit to a.c, so a.c counts only for a.ll.
        """
        outputs, stems = set(self.outputs), set(map(_stem, self.outputs))
        times: dict[Path, int] = {}
        for pattern in self.inputs:
            if not (paths := list(self._files(pattern))):
                raise GoldenError(f"the input {pattern!r} matches no file. Fix `inputs`.")
            times |= {path: path.stat().st_mtime_ns for path in set(paths) - outputs}
        newest: dict[str | None, tuple[int, Path]] = {}
        for path, time in (self._deleted(set(times), stems) | times).items():
            stem = _stem(path) if _stem(path) in stems and path.suffix not in _HEADERS else None
            newest[stem] = max(newest.get(stem, (0, path)), (time, path))
        return newest

    def _deleted(self, present: set[Path], stems: set[str]) -> dict[Path, int]:
        """A source that went together with its own output leaves the other outputs fresh."""
        if not self.inputs:
            return {}
        name = sha256(ascii([os.path.relpath(self.folder, self.root), *self.inputs]).encode())[:12]
        with self.unwatched():  # The cache sees a deletion in the listing of the folder.
            built = min(output.stat().st_mtime_ns for output in self.outputs)
            memory = self.state() / f"inputs-{name}.json"
            deleted = deleted_files(self.root, memory, self.inputs, {*present, *self.outputs}, built)
        suffixes = {output.suffix for output in self.outputs}
        outputs = {path for path in deleted if path.is_relative_to(self.folder) and path.suffix in suffixes}
        retired = set(map(_stem, outputs)) - stems
        return {
            path: time
            for path, time in deleted.items()
            if path not in outputs and (_stem(path) not in retired or path.suffix in _HEADERS)
        }

    def _files(self, pattern: str) -> Iterator[Path]:
        """A folder stands for its files, apart from hidden ones and Python's caches.

        In the build's own folder only sources count, since a build also writes objects and logs there.
        """
        for name in glob.glob(pattern, root_dir=self.root, recursive=True):  # noqa: PTH207
            match = self.root / name
            if match.is_file():
                yield match
            for inside, folders, files in os.walk(match, followlinks=True):
                folders[:] = [f for f in folders if f[0] != "." and f != "__pycache__"]
                is_built = Path(inside).is_relative_to(self.folder) and not match.is_relative_to(self.folder)
                paths = (Path(inside, f) for f in files if f[0] != ".")
                yield from (p for p in paths if p.is_file() and (p.suffix in _SOURCES or not is_built))


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
