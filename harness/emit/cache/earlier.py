"""Entries that no longer fit the files. They are kept in case the files change back."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.emit.cache import store
from harness.emit.cache.recheck import FileState
from harness.emit.cache.store import CacheEntry, Stored


class Earlier:
    """Each state has some entries, and what the import that they rest on used. The newest is first."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._partial: Stored | None = None  # For the single entries that this run sets aside.

    @cached_property
    def states(self) -> list[Stored]:
        """Read on first use, so that a check that reuses everything does not pay for them."""
        return store.read_earlier(self._file)

    @property
    def is_read(self) -> bool:
        return "states" in vars(self)

    def keep_state(self, state: Stored) -> None:
        self.states.insert(0, replace(state, hashes={}, slowest={}))
        self._partial = None

    def keep_entry(self, state: Stored, family: str) -> None:
        """Moves the family's entry out of the current state."""
        if entry := state.families.pop(family, None):
            if not self._partial or self._partial.shared != state.shared or family in self._partial.families:
                self._partial = Stored(state.setting, shared=dict(state.shared), effects=state.effects)
                self.states.insert(0, self._partial)
            self._partial.families[family] = entry

    def take_state(self, setting: dict[str, str], files: FileState) -> Stored | None:
        """A state that was kept whole, and whose import would go the same way now."""
        for number, state in enumerate(self.states):
            if state.catalogs and state.setting == setting and not files.change(state.shared):
                return self.states.pop(number)
        return None

    def fitting(self, now: Stored, family: str, files: FileState) -> Iterator[tuple[Stored, CacheEntry]]:
        """The family's entries whose facts all hold, each with its state."""
        for state in list(self.states):
            entry = state.families.get(family)
            is_alike = entry and (state.effects, state.setting) == (now.effects, now.setting)
            if entry and is_alike and not (files.change(entry.facts) or files.change(state.shared)):
                yield state, entry
