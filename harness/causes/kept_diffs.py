"""What diffing found, kept by the digest of its inputs, so that no later command diffs the same texts."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness import limits, packs
from harness.causes.diff.model import Diff, Edit, Row, Signature
from harness.packs import Missing, Pack, PackWriter

_TOGETHER = 128  # Findings that are pickled together share their strings.
_CONTENTS = "contents"  # For each part with findings, the digests that it has.


def excerpt(diff: Diff) -> bytes:
    """The changed entries with their context, which is all that a terminal shows."""
    entries: dict[Signature, list[int]] = defaultdict(list)
    for edit in diff.edits:
        entries[edit.signature] += edit.entries
    changed = {entry for each in entries.values() for entry in each}
    rows = {entry: [*map(tuple, diff.rows(entry))] for entry in diff.around(changed)}
    return pickle.dumps((diff.size, rows, entries))


def of_excerpt(data: bytes) -> Diff:
    size, rows, entries = pickle.loads(data)
    edits = [Edit(signature, each, place=0) for signature, each in entries.items()]
    return Diff(size, lambda entry: [*map(Row._make, rows[entry])], edits)


def kept_excerpts(state: Path, contents: Set[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each of these digests whose excerpt is kept, with the excerpt."""
    wanted = set(contents)
    for path in limits.DIFFS.newest_first(state / limits.DIFFS.folder):
        if not wanted:
            return
        with suppress(Missing), packs.opened(path) as pack:
            for content in [each for each in wanted if each in pack]:
                yield content, pack.get(content)
                wanted.remove(content)


class KeptDiffs:
    def __init__(self, writer: PackWriter) -> None:
        self._writer = writer
        self._places: dict[bytes, tuple[Pack, int]] = {}
        self._part = lru_cache(limits.DIFFS.entries)(Pack.get)  # Each pack is read mostly in order.
        self._waiting: dict[bytes, object] = {}
        self._written: list[list[bytes]] = []

    def look_in(self, pack: Pack, wanted: Set[bytes]) -> bool:
        """Returns whether the pack has any findings that no newer one has."""
        before = len(self._places)
        for number, contents in enumerate(pack.get(_CONTENTS)):
            for content in filter(wanted.__contains__, contents):
                self._places.setdefault(content, (pack, number))
        return len(self._places) > before

    @property
    def contents(self) -> Set[bytes]:
        return self._places.keys()

    def get(self, content: bytes) -> Any:
        """Raises Missing."""
        return self._part(*self._places[content])[content]

    def put(self, content: bytes, found: object, excerpt: bytes | None) -> None:
        if excerpt:
            self._writer.put(content, excerpt)
        self._waiting[content] = found
        if len(self._waiting) >= _TOGETHER or excerpt:  # Findings of large texts would fill the memory.
            self._write()

    def finish(self) -> None:
        self._write()
        if self._written:
            self._writer.put(_CONTENTS, self._written)

    def _write(self) -> None:
        if self._waiting:
            self._writer.put(len(self._written), self._waiting)
            self._written.append(list(self._waiting))
            self._waiting = {}


@contextmanager
def kept_diffs(state: Path, wanted: Set[bytes]) -> Iterator[KeptDiffs]:
    """It offers what is kept of the `wanted`, and keeps what it is given."""
    with ExitStack() as stack:
        kept = KeptDiffs(stack.enter_context(packs.writing(state, limits.DIFFS)))
        for path in limits.DIFFS.newest_first(state / limits.DIFFS.folder):
            with suppress(Missing):
                if len(kept.contents) < len(wanted) and kept.look_in(
                    stack.enter_context(packs.opened(path)), wanted
                ):
                    limits.mark_used(path)
        yield kept
        kept.finish()
