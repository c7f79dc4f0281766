"""Wrapping the built-in functions that raise no audit event."""

import functools
import gc
from collections.abc import Callable
from typing import Any


class Wrapped:
    """Not a function, which would become a method where a class holds it."""

    def __init__(self, call: Any, before: Callable[..., None]) -> None:
        functools.update_wrapper(self, call)
        self.call, self._before = call, before  # Afterwards, since `call` may be a wrapper too.

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self._before(arguments, named)
        return self.call(*arguments, **named)

    def __reduce__(self) -> str:
        return str(self.call.__name__)


def replace_everywhere(wrappers: list[Wrapped]) -> None:
    """Under every name that the modules loaded so far have given them."""
    by_id = {id(each.call): each for each in wrappers}
    for holder in gc.get_referrers(*(each.call for each in wrappers)):
        if isinstance(holder, dict) and "__spec__" in holder:
            holder |= {name: by_id[id(value)] for name, value in holder.items() if id(value) in by_id}
        elif isinstance(holder, set):  # Such as `os.supports_dir_fd`.
            holder |= {by_id[id(value)] for value in holder if id(value) in by_id}
        elif isinstance(holder, staticmethod):
            staticmethod.__init__(holder, by_id[id(holder.__func__)])
