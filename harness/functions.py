"""Users' functions that are part of a family's rules: finding them, and naming them in a pin file."""

import hashlib
import inspect
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from harness.errors import GoldenError

Function = Callable[..., Any] | str
"""A callable, or `module:function`."""


def resolved(function: Function) -> Callable[..., Any]:
    if callable(function):
        return function
    try:
        found: object = resolve_name(function)
    except (ImportError, AttributeError, ValueError) as error:
        raise GoldenError(
            f"cannot load {function!r}: {error}. Write module:function, with the module on `pythonpath`."
        ) from error
    if not callable(found):
        raise GoldenError(f"{function!r} is not a function. Write module:function.")
    return found


def name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)


def fingerprint(function: Function) -> str:
    """The name and a digest of the source, so that editing the function is a change of rules."""
    found = resolved(function)
    defined = found.func if isinstance(found, partial) else found
    try:
        source = inspect.getsource(defined if inspect.isroutine(defined) else type(defined))
    except (OSError, TypeError):  # Built in, or compiled.
        return name_of(found)
    lines = [line.rstrip() for line in source.splitlines() if line.strip()[:1] not in ("", "#")]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    return f"{name_of(found)} {digest[:12]}"
