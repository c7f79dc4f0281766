"""Telling when code may have read the line number that a class holds.

Since Python 3.13 each class has `__firstlineno__`, and reading it raises no audit event. Code can only
come by it by naming it, by going through a class's attributes, or as a metaclass.
"""

import dis
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType, MappingProxyType
from typing import Any

LINE = "__firstlineno__"

_WORDS = re.compile(r"(?<!co_)firstline|^__dict__$|\.__dict__\W")
_INHERITING = (dir, inspect.getmembers, inspect.getmembers_static, inspect.classify_class_attrs)
_METHODS = [getattr(kind, name) for kind in (dict, MappingProxyType) for name in ("items", "values", "copy")]
_LISTERS = {id(each): each for each in (vars, *_INHERITING, *_METHODS)}
_NAMES = frozenset({"__dict__", "vars", *(each.__name__ for each in _INHERITING)})
_SEEN_OR_KEYED = ("items", "values", "copy", "get", "pop", "setdefault", "update")


def may_list(code: CodeType) -> bool:
    """Whether its calls must be shown to `lines_listed`."""
    return not _NAMES.isdisjoint(code.co_names)


def is_lister(function: object) -> bool:
    return id(function) in _LISTERS


def lines_listed(function: object, subject: Any) -> list[object]:
    """The line numbers among what a lister gives for its first argument."""
    is_class = issubclass(type(subject), type)  # `isinstance` could run a proxy's code.
    if function in _INHERITING:
        return [vars(each).get(LINE) for each in (subject if is_class else type(subject)).__mro__]
    found = vars(subject) if is_class else subject
    return [found.get(LINE)] if type(found) in (dict, MappingProxyType) else []


def reads_unseen(code: CodeType) -> bool:
    """Whether it may get the line of any class, with no call that shows which."""
    # A part of a string is enough, as in a format or a name that is put together.
    if any(isinstance(each, str) and _WORDS.search(each) for each in code.co_consts):
        return True
    if LINE not in code.co_names and "__dict__" not in code.co_names:
        return False
    # The body of a class only sets its line, and there are too many to take each apart.
    if "__dict__" not in code.co_names and "__static_attributes__" in code.co_names:
        return False
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    return any(
        step.argval == LINE or (step.argval == "__dict__" and not _is_followed(steps, at))
        for at, step in enumerate(steps)
        if step.opname.startswith("LOAD_")
    )


def _is_followed(steps: list[dis.Instruction], at: int) -> bool:
    """True of `self.__dict__`, `x.__dict__.items()`, `key in x.__dict__` and `x.__dict__[a.key]`."""
    after = steps[at + 1]
    if steps[at - 1].argval == "self" or after.opname == "CONTAINS_OP":
        return True
    if after.opname == "LOAD_ATTR":
        return after.argval in _SEEN_OR_KEYED
    use = next(each for each in [*steps[at + 2 :], after] if each.opname != "LOAD_ATTR")
    return after.opname.startswith("LOAD_") and (use.opname == "STORE_SUBSCR" or use.argrepr == "[]")


def has_reading_metaclass() -> bool:
    """A metaclass is handed all that the body of a class has set."""
    return any(
        str(each.__module__).partition(".")[0] not in sys.stdlib_module_names
        and not vars(each).keys().isdisjoint(("__new__", "__init__", "__prepare__"))
        for each in _metaclasses(type)
    )


def _metaclasses(base: type) -> Iterator[type]:
    found: list[type] = type.__subclasses__(base)
    for each in found:
        yield each
        yield from _metaclasses(each)
