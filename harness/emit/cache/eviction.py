"""A run that does not use the cache still checks it, and evicts every entry that it contradicts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from harness import ids
from harness.emit import catalogs
from harness.emit.cache import store
from harness.emit.cache.recheck import FileState
from harness.emit.cache.store import CacheEntry, Stored
from harness.emit.protocol import Catalog, Executor, Mode, Task
from harness.errors import GoldenError
from harness.files import locked
from harness.outcomes import Outcome
from harness.project.config import Project


class KeepsCache:
    """The base of an executor that keeps the cache up to date itself."""


class Evicting:
    """Wraps any other executor. It evicts as outcomes arrive, so an interrupted run counts too."""

    def __init__(self, executor: Executor, project: Project) -> None:
        self._executor, self._project, self._file = executor, project, store.file_of(project)

    def catalogs(self) -> Mapping[str, Catalog]:
        try:
            return self._executor.catalogs()
        except GoldenError:  # The cache may say that the families can be imported.
            with suppress(OSError):
                self._file.unlink()
            raise

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        states = self._states()
        if any(map(self._has_other_families, states)):
            self._evict(None)
        entries = defaultdict(list)
        for state in states:
            for family, entry in state.families.items():
                entries[family].append((state, entry))
        files = FileState(self._project, states[0].hashes if states else {}, since=0)
        for outcomes in self._executor.run(tasks, mode):
            for outcome in outcomes:
                waiting = entries.get(ids.family_of(outcome.id), [])
                for state, entry in [each for each in waiting if _contradicts(outcome, each[1])]:
                    waiting.remove((state, entry))
                    # An entry for other sources is not contradicted, and those may come back.
                    if not (files.change(entry.facts) or files.change(state.shared)):
                        self._evict(outcome, files)
            yield outcomes

    def _states(self) -> list[Stored]:
        """The current one first."""
        stored = store.read(self._file)
        return [] if isinstance(stored, str) else [stored, *store.read_earlier(self._file)]

    def _has_other_families(self, state: Stored) -> bool:
        return any(catalogs.from_json(known) != self.catalogs() for known in (state.catalogs or {}).values())

    def _evict(self, outcome: Outcome | None, files: FileState | None = None) -> None:
        """Evicts the entries that an outcome contradicts, or with None the lists of families."""
        with suppress(OSError), locked(self._file.parent):
            states = self._states()
            self._file.unlink()  # First, so that a full disk cannot leave the entry in place.
            for state in states:
                if outcome and files:
                    entry = state.families.get(family := ids.family_of(outcome.id))
                    if entry and not (files.change(entry.facts) or files.change(state.shared)):
                        del state.families[family]
                        state.evicted[family] = outcome.id
                elif self._has_other_families(state):
                    state.catalogs = None
            if states:
                store.write(self._file, states[0], states[1:])


def _contradicts(outcome: Outcome, entry: CacheEntry) -> bool:
    return outcome.id in entry.cases and entry.cases[outcome.id] != store.spelled(outcome)
