"""The places that hold a rule's values, so that a change to one can be noticed after the fingerprint.

Taking the fingerprint again for each case would be slow. A shallow copy of each place is quick, and since
all the places that the fingerprint went through are copied, no change is too deep.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from pathlib import PurePath
from re import Pattern
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

from harness.project.rules.state import object_state

_MUTABLE = frozenset((dict, MappingProxyType, list, deque, set))
_MOST_ADDED = 1000


class Holder(NamedTuple):
    name: str  # Of the variable that leads to it.
    copy: Callable[[], object]


def of_variable(name: str, read: Callable[[], Any]) -> Holder:
    """If it is bound to a new collection, as by a rule that builds a table once, that is copied too."""
    first = read()

    def copy() -> object:
        value = read()
        return _copy(value, 0) if value is not first and type(value) in _MUTABLE else value

    return Holder(name, copy)


def of_function(function: FunctionType) -> Holder:
    return Holder(function.__name__, lambda: {**vars(function), **(function.__kwdefaults__ or {})})


def of_module(names: Mapping[str, object]) -> Holder:
    """For its new names. Those of submodules come as others import them."""
    known = set(names)

    def added() -> set[str]:
        new = names.keys() - known
        return {name for name in new if name[:2] != "__" and not isinstance(names[name], ModuleType)}

    return Holder(f"the module {names.get('__name__')}", added)


def of_value(name: str, value: Any) -> list[Holder]:
    """For a collection, a class or an object."""
    if type(value) in _MUTABLE:
        return [Holder(name, partial(_copy, value, len(value)))]
    if isinstance(value, type):
        return [Holder(name, partial(_class_copy, value))]
    if type(value) in (tuple, frozenset) or isinstance(value, Enum | Pattern | PurePath):
        return []
    size = len(value) if isinstance(value, dict | list | set) else 0
    return [Holder(name, partial(_object_copy, value, size))]


def _copy(collection: Any, size: int) -> object:
    """What has grown far past its `size` is a memo or a log. Copying it for each case would be quadratic."""
    return len(collection) if len(collection) > size + _MOST_ADDED else collection.copy()


def _class_copy(kind: type) -> object:
    """Python adds names such as `__slotnames__` when a class is used."""
    return {name: v for name, v in vars(kind).items() if name[0] != "_" or name[-1] != "_" or callable(v)}


def _object_copy(value: object, size: int) -> object:
    if isinstance(value, dict | list | set) and len(value) > size + _MOST_ADDED:
        return len(value)
    state = object_state(value)
    if state and isinstance(last := state[-1], Mapping) and hasattr(value, "__dict__"):
        # Whoever asks for a cached property first, pinned code computes it.
        kind = type(value)
        state[-1] = {
            n: v for n, v in last.items() if not isinstance(getattr(kind, str(n), None), cached_property)
        }
    return state


def copies(holders: Sequence[Holder]) -> list[object]:
    return [copy() for _, copy in holders]


def changed(holders: Sequence[Holder], before: list[object]) -> set[str]:
    """The names of those that differ from their earlier `copies`."""
    if _is_same(before, after := copies(holders)):
        return set()
    return {each.name for each, a, b in zip(holders, before, after, strict=True) if not _is_same([a], [b])}


def _is_same(before: list[object], after: list[object]) -> bool:
    """Lists compare their members by identity first, so only what was replaced is asked."""
    with suppress(Exception):  # Two arrays cannot say.
        return before == after
    return False
