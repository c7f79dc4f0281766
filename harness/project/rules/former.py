"""How the first release named a function in a pin file.

It is only compared with old headers, so that upgrading is no change of rules. Its results must never change.
"""

import ast
import hashlib
import inspect
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from harness.functions import ANY_SOURCE, name_of
from harness.project.rules.places import Owner, file_of_class, owner_of


def former_fingerprint(function: Callable[..., Any]) -> str:
    """The name, a digest of the function's own source, and its plain bound values."""
    found, bound = function, list[object]()
    if isinstance(found, partial):
        bound += [*found.args, *sorted(found.keywords.items())]
        found = found.func
    bound.append(getattr(found, "__self__", None))  # As in `re.compile(...).sub`.
    for cell in getattr(found, "__closure__", None) or ():
        with suppress(ValueError):  # Not assigned yet.
            bound.append(cell.cell_contents)
    values = [value for value in map(_plain, bound) if value is not None]
    return name_of(found) + _source_digest(found) + (f" with {json.dumps(values)}" if values else "")


def _plain(value: object) -> object:
    """None for what has no spelling that is the same in every process."""
    if isinstance(value, re.Pattern):
        return str(value.pattern)
    if isinstance(value, tuple | list):
        return [_plain(member) for member in value if member is not value]
    if isinstance(value, dict):
        return [[_plain(key), _plain(member)] for key, member in value.items() if member is not value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    return (
        repr(value) if isinstance(value, bytes) else value if isinstance(value, str | int | float) else None
    )


def _source(function: Callable[..., Any]) -> str:
    if not (inspect.isfunction(function) and function.__name__ == "<lambda>"):
        return inspect.getsource(function if inspect.isroutine(function) else type(function))
    # For a lambda in a decorator, `getsource` gives the decorated emitter too.
    module, line = "".join(inspect.findsource(function)[0]), function.__code__.co_firstlineno
    on_line = (n for n in ast.walk(ast.parse(module)) if isinstance(n, ast.Lambda) and n.lineno == line)
    return "\n".join(ast.get_source_segment(module, node) or "" for node in on_line)


def _is_upgraded_too(function: Callable[..., Any]) -> bool:
    """Whether its source is Python's or the harness's, as that of `re.sub` is. Upgrading replaces both."""
    if not inspect.isroutine(function):
        file = file_of_class(type(function))
    elif code := getattr(inspect.unwrap(function), "__code__", None):
        file = code.co_filename
    else:
        return False
    return owner_of(file) in (Owner.PYTHON, Owner.HARNESS)


def _source_digest(function: Callable[..., Any]) -> str:
    if _is_upgraded_too(function):
        return ANY_SOURCE
    try:
        source = _source(function)
    except (OSError, TypeError):  # Built in, or compiled.
        return ""
    lines = [line.rstrip() for line in source.splitlines() if line.strip()[:1] not in ("", "#")]
    return " " + hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
