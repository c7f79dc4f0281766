"""What an object or a class holds, without what differs between releases of Python or between runs."""

import builtins
import hashlib
import os
import re
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING
from enum import Enum
from functools import cached_property, partial, partialmethod
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType
from typing import Any

from harness.project.rules.places import Owner, file_of_class, owner_of

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_FROZENDICT = getattr(builtins, "frozendict", dict)  # From Python 3.15.
# Types that Python 3.11 lacks, with the attributes that say all about one.
_PARTS = {
    "string.templatelib.Template": ("strings", "interpolations"),
    "string.templatelib.Interpolation": ("value", "expression", "conversion", "format_spec"),
    "typing.TypeAliasType": ("__value__",),
    "builtins.sentinel": ("__name__",),
}
_ADDED_BY_PYTHON = re.compile(r"__(?!call__)\w+__|_abc_impl|_is_(runtime_)?protocol")


def written_names(names: Mapping[str, object]) -> dict[str, object]:
    """A namespace without the names that Python itself put there."""
    return {name: value for name, value in sorted(names.items()) if not _ADDED_BY_PYTHON.fullmatch(name)}


def class_state(kind: type) -> list[object]:
    methods = {name: member for name, member in vars(kind).items() if _functions_in(member)}
    methods.pop("__annotate_func__", None)  # From Python 3.14, a class's annotations are a function.
    data = dict(kind.__members__) if issubclass(kind, Enum) else written_names(vars(kind))
    members = {name: member for name, member in data.items() if name not in methods}
    members |= {name: method for name, method in methods.items() if not _is_generated(method)}
    fields = vars(kind).get("__dataclass_fields__", {}).values()
    defaults = [field.default_factory for field in fields]
    if "__slots__" in vars(kind):  # Otherwise the class holds each default under the field's name.
        defaults += [field.default for field in fields]
    return [kind.__bases__, dict(sorted(members.items())), [each for each in defaults if each is not MISSING]]


def _is_generated(method: object) -> bool:
    """As for a dataclass, an enum or a named tuple."""
    files = (function.__code__.co_filename for function in _functions_in(method))
    return all(file.startswith("<") or owner_of(file) is Owner.PYTHON for file in files)


def _functions_in(member: object) -> list[FunctionType]:
    """The functions of a method, through `staticmethod`, `property` and wrappers."""
    parts: list[object] = [member.fget, member.fset] if isinstance(member, property) else [member]
    for part in parts:  # The list grows meanwhile.
        if isinstance(part, FunctionType | staticmethod | classmethod):
            parts += filter(None, [getattr(part, "__wrapped__", None)])
    return [part for part in parts if isinstance(part, FunctionType)]


def object_state(value: Any) -> list[object]:
    """What tells an object from the others of its class."""
    match value:
        case re.Pattern():
            return [value.pattern, value.flags]
        case PurePath():
            return [str(value)]
        case Enum():
            return [value.name, value.value]
        case partial() | partialmethod():
            return [value.func, value.args, dict(sorted(value.keywords.items()))]
        case MethodType():
            return [value.__func__, value.__self__]
        case BuiltinMethodType() | MethodWrapperType():
            return [value.__name__, value.__self__]
        case property():
            return [value.fget, value.fset]
        case staticmethod() | classmethod():
            return [value.__func__]
        case defaultdict():
            return [value.default_factory, dict(value)]
        case cached_property():
            return [value.func]
    if parts := _PARTS.get(f"{type(value).__module__}.{type(value).__name__}"):
        with suppress(Exception):  # An alias may name what only a type checker imports.
            return [getattr(value, part) for part in parts]
    if value is os.environ or value is os.environb:  # Like a file that the function reads, it is an input.
        return []
    held: Any = object.__getstate__(value)
    attributes = {
        name: v for part in (held if isinstance(held, tuple) else [held]) for name, v in (part or {}).items()
    }
    if "__wrapped__" in attributes and _owner(value) is Owner.PYTHON:  # As from `functools.cache`.
        return [attributes["__wrapped__"]]
    if isinstance(value, Mapping) and not isinstance(value, dict) and _owner(value) is not Owner.PROJECT:
        with suppress(Exception):  # A ConfigParser keeps its entries private, and may fail to expand one.
            return [dict(value)]
    return [*_contents(value, attributes), _attributes(value, attributes)]


def _attributes(value: object, attributes: Mapping[str, object]) -> dict[str, object]:
    """A library's private attributes change with its releases."""
    hidden = ("__",) if _owner(value) is Owner.PROJECT else ("_",)
    if type(value).__module__ == "logging":  # A logger leads to every other logger.
        return {}
    return {name: v for name, v in sorted(attributes.items()) if not name.startswith(hidden)}


def _contents(value: Any, attributes: Mapping[str, object]) -> list[object]:
    """What an object holds apart from attributes, since it or a base class is written in C."""
    if isinstance(value, _FROZENDICT):
        return [dict(value)]
    base: Any
    for base in (dict, list, tuple, deque, set, frozenset, int, float):
        if isinstance(value, base):
            return [base(value)]
    if isinstance(value, str):
        return [str.__str__(value)]
    with suppress(TypeError, ValueError, BufferError):  # An array, of which `repr` shows only a part.
        return [hashlib.sha256(memoryview(value).tobytes()).hexdigest()]
    if _owner(value) is not Owner.PROJECT and all(name.startswith("_") for name in attributes):
        with suppress(Exception):  # A library's `repr` may need what is not there, such as a GPU.
            return [_ADDRESS.sub("", repr(value))]
    return []


def _owner(value: object) -> Owner:
    return owner_of(file_of_class(type(value)))
