"""Functions that users name in a declaration."""

import re
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from harness.errors import GoldenError

Function = Callable[..., Any] | str
"""A callable, or `module:function`."""

FINGERPRINT = re.compile(r" [0-9a-f]{16}$")
"""How a rule ends that names a function of the user's."""

UNPINNED = "rules"
"""The invariant that a case breaks if a rule reads something that its fingerprint does not cover."""

ANY_SOURCE = " …"
"""In a rule as the first release spelled it, stands for the digest of a source that is no longer here."""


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
