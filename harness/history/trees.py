"""Reading a commit's files without checking it out."""

import posixpath
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.outcomes import decoded

_FOLDER, _LINK = b"40000", b"120000"
_MOST_LINKS = 40  # As on Linux.


class Entry(NamedTuple):
    """A file, a folder, a link or a submodule in a commit."""

    mode: bytes
    object: str

    @property
    def is_folder(self) -> bool:
        return self.mode == _FOLDER

    @property
    def is_file(self) -> bool:
        return self.mode.startswith(b"100")


class Trees:
    """Looks paths up in commits. Links are followed inside the commit, and never in today's checkout."""

    def __init__(self, top: Path, read: Callable[[str], bytes]) -> None:
        self._top, self.read = top, read
        self.listing, self._root = cache(self._listing), cache(self._root_of)
        self.visited: set[str] = set()
        """Every link that a look-up followed, and every path at which one ended."""

    def find(self, commit: str, path: str) -> tuple[str, Entry | None]:
        """Gives the path without links, and what is there. A path that leaves the repository has nothing."""
        names: list[str] = []
        entries, links = [self._root(commit)], 0
        remaining = self._from_top(path).split("/")
        while remaining:
            name = remaining.pop(0)
            if name in ("", "."):
                continue
            if name == "..":
                if not names:
                    return path, None
                del names[-1], entries[-1]
                continue
            entry = self.listing(entries[-1].object).get(name) if entries[-1].is_folder else None
            if entry is None or links > _MOST_LINKS:
                self.visited.add(posixpath.join(*names, name))
                return path, None
            if entry.mode == _LINK:
                self.visited.add(posixpath.join(*names, name))
                target, links = decoded(self.read(entry.object)), links + 1
                if posixpath.isabs(target):
                    del names[:], entries[1:]
                remaining[:0] = self._from_top(target).split("/")
            else:
                names.append(name)
                entries.append(entry)
        self.visited.add(found := "/".join(names) or ".")
        return found, entries[-1]

    def text(self, entry: Entry) -> str:
        """With neither a BOM nor CRLF."""
        return self.read(entry.object).decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")

    def _from_top(self, path: str) -> str:
        """An absolute path outside the repository starts with `..` afterwards."""
        if path.startswith(inside := f"{self._top}/"):
            return path.removeprefix(inside)
        return posixpath.relpath(path, self._top) if posixpath.isabs(path) else path

    def _root_of(self, commit: str) -> Entry:
        return Entry(_FOLDER, self.read(commit).split(maxsplit=2)[1].decode())

    def _listing(self, tree: str) -> dict[str, Entry]:
        """A tree object is a run of `MODE NAME\\0`, each followed by an object id in binary."""
        data, entries, start = self.read(tree), {}, 0
        while start < len(data):
            end = data.index(b"\0", start)
            mode, _, name = data[start:end].partition(b" ")
            start = end + 1 + len(tree) // 2
            entries[decoded(name)] = Entry(mode, data[end + 1 : start].hex())
        return entries
