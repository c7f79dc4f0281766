"""A run that does not use the cache still checks it, and evicts every entry that it contradicts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from harness import ids
from harness.emit import catalogs
from harness.emit.cache import store
from harness.emit.cache.store import Stored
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
        self._executor, self._file = executor, store.file_of(project)

    def catalogs(self) -> Mapping[str, Catalog]:
        try:
            return self._executor.catalogs()
        except GoldenError:  # The cache may say that the families can be imported.
            with suppress(OSError):
                self._file.unlink()
            raise

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        stored = store.read(self._file)
        if isinstance(stored, str):
            stored = Stored()
        for known in (stored.catalogs or {}).values():
            if catalogs.from_json(known) != self.catalogs():
                self._evict(None)
        for outcomes in self._executor.run(tasks, mode):
            for outcome in outcomes:
                entry = stored.families.get(family := ids.family_of(outcome.id))
                if entry and outcome.id in entry.cases and entry.cases[outcome.id] != store.spelled(outcome):
                    del stored.families[family]
                    self._evict(outcome.id)
            yield outcomes

    def _evict(self, case: str | None) -> None:
        """Evicts the entry of a case's family, or with None the list of families."""
        with suppress(OSError), locked(self._file.parent):
            if isinstance(stored := store.read(self._file), str):
                return
            self._file.unlink()  # First, so that a full disk cannot leave the entry in place.
            if case:
                stored.families.pop(ids.family_of(case), None)
                stored.evicted[ids.family_of(case)] = case
            else:
                stored.catalogs = None
            store.write(self._file, stored)
