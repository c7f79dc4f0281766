"""Lets each emitter import the modules of its own folder, as it does when it is run by hand.

Two folders may each have a `common.py`. One process holds one module of a name, so they take turns.
"""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

_waiting: dict[Path, dict[str, ModuleType]] = {}
"""For each folder of emitters, its modules that gave way to those of another folder."""


@contextmanager
def beside(script: Path) -> Iterator[None]:
    folder = script.parent
    own = _waiting.setdefault(folder, {})
    for other in _waiting.keys() - {folder}:
        if shared := _names(folder) & _names(other):
            for name, module in list(sys.modules.items()):
                if (top := name.partition(".")[0]) in shared and _is_in(module, other / top):
                    _waiting[other][name] = sys.modules.pop(name)
    sys.modules.update(own)
    own.clear()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


@cache
def _names(folder: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(folder)])}


def _is_in(module: ModuleType, stem: Path) -> bool:
    """Whether the module is the file, or is in the package, that `stem` names."""
    return (getattr(module, "__file__", None) or "").startswith((f"{stem}.", f"{stem}/"))
