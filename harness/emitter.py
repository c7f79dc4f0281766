"""What an emitter is given, and how it declines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Case:
    """One family, arch, flavor and set of parameter values. An axis that does not vary is `-`."""

    id: str
    arch: str
    flavor: str
    params: Mapping[str, Any]
    scratch: Path = field(repr=False, compare=False)

    @property
    def tmp(self) -> Path:
        """A folder that starts empty and is deleted after the case."""
        self.scratch.mkdir(exist_ok=True)
        return self.scratch


class Refused(Exception):
    """Raised by an emitter for a case that it does not support. The reason is pinned like an output."""

    def __init__(self, reason: str) -> None:
        if not isinstance(reason, str) or not reason.strip():
            raise ValueError('Refused needs a reason, as in Refused("a block must fill a wave")')
        super().__init__(reason)


Emitter = Callable[[Case], object]
