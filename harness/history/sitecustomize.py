"""Keeps today's sources out of every Python that runs for another revision.

It is copied onto PYTHONPATH, so it also reaches the programs of command families, and runs after
editable installs have added their paths and finders. It must work in an old Python, with nothing installed.
"""

from __future__ import annotations

import csv
import json
import os
import site
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit


class Relocation:
    """Maps paths in today's checkout to the same ones in another revision's."""

    def __init__(self, today: str, then: str, kept: Sequence[str]) -> None:
        self.today, self.then = Path(today), Path(then)
        self._kept = {self.then, *map(Path, kept)}

    def moved(self, path: str) -> str:
        real = Path(os.path.realpath(path))
        if self.today not in (real, *real.parents):
            return path
        for folder in (real, *real.parents):
            if folder == self.today:
                break
            if folder in self._kept or (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists():
                return path  # Tools, which git does not keep.
        return str(self.then / real.relative_to(self.today))


class _Finder:
    """Asks the other finders, and moves what they find."""

    def __init__(self, relocation: Relocation) -> None:
        self._moved = relocation.moved
        self._copies = set(_installed_from(relocation.today))

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == "harness":  # Workers must speak today's protocol.
            return None
        todays = None
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            if spec := finder.find_spec(name, path, target):
                if found := self._at_revision(spec):
                    return found
                todays = spec.origin
        if todays:
            raise ModuleNotFoundError(
                f"{name} is only to be had from today's sources ({todays}). "
                "Put this revision's on `pythonpath`, or build it with `setup`, in golden.toml.",
                name=name,
            )
        return None

    def _at_revision(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            if (moved := [self._moved(folder) for folder in folders]) != folders:
                spec.submodule_search_locations = moved
            return spec
        if spec.origin in self._copies:
            return None
        file = Path(self._moved(spec.origin))
        if file == Path(spec.origin):
            return spec
        if file.exists():
            return spec_from_file_location(spec.name, file)
        # A package may have been a module then, or the other way round.
        return PathFinder.find_spec(spec.name, [str(file.parents[file.stem == "__init__"])])


def _installed_from(checkout: Path) -> Iterator[str]:
    """The files that a plain `pip install .` copied out of the checkout."""
    if Path(sys.prefix, "golden-built").exists():  # The environment was built from this revision's files.
        return
    for folder in map(Path, [*site.getsitepackages(), site.getusersitepackages()]):
        for file in folder.glob("*.dist-info/direct_url.json"):
            origin = json.loads(file.read_bytes())
            source = Path(unquote(urlsplit(origin["url"]).path)).resolve()
            is_copy = origin["url"].startswith("file:") and not origin.get("dir_info", {}).get("editable")
            if is_copy and checkout in (source, *source.parents) and file.with_name("RECORD").exists():
                rows = csv.reader(file.with_name("RECORD").read_text("utf-8").splitlines())
                yield from (str(folder / row[0]) for row in rows if row)


def _install() -> None:
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if entry != str(here)]
    if hidden := PathFinder.find_spec("sitecustomize"):
        assert hidden.loader
        hidden.loader.exec_module(module_from_spec(hidden))
    relocation = Relocation(**json.loads((here / "relocation.json").read_bytes()))
    # Today's entries stay behind the moved ones, since they may hold links that the finder can follow.
    sys.path[:] = dict.fromkeys([*map(relocation.moved, sys.path), *sys.path])
    sys.meta_path.insert(0, _Finder(relocation))


if __name__ == "sitecustomize":
    _install()
