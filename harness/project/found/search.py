"""What `[[files]]` and `[[indexed]]` need to find their families."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from harness.errors import GoldenError

_Answer = TypeVar("_Answer")


class InChild(Protocol):
    def __call__(self, work: Callable[[], _Answer], /) -> _Answer | None:
        """Runs the work in a child process. None if that crashed or hung."""


@dataclass(frozen=True)
class FamilySearch:
    root: Path
    limit: int  # Of one output, in bytes.
    timeout: float
    in_child: InChild


def matches(folder: Path, pattern: str, where: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except (ValueError, NotImplementedError) as error:
        raise GoldenError(
            f"{where}: {pattern!r} is no glob: {error}. Write one such as build/**/*.ll"
        ) from None
