"""Remembers what a pure function gave, since most lines, names and strings of IR have been seen before."""

from collections.abc import Callable, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Remembered = TypeVar("Remembered")


class _Memo(dict[Key, Remembered]):
    def __init__(self, function: Callable[[Key], Remembered], limit: int) -> None:
        self.function, self.limit = function, limit

    def __missing__(self, key: Key) -> Remembered:
        if len(self) >= self.limit:
            self.clear()
        value = self[key] = self.function(key)
        return value


def memo(limit: int) -> Callable[[Callable[[Key], Remembered]], Callable[[Key], Remembered]]:
    """As `lru_cache` for one argument, but a hit is a plain look-up in a dict, at half the cost."""
    return lambda function: _Memo(function, limit).__getitem__
