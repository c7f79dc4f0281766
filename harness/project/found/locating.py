"""What `[[files]]` and `[[indexed]]` need to find their families."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from harness.errors import GoldenError

_Answer = TypeVar("_Answer")


class InChild(Protocol):
    def __call__(self, work: Callable[[], _Answer], /) -> _Answer | None:
        """Runs the work in a child process. None if that crashed or hung."""


@dataclass(frozen=True)
class Production:
    """One run of a `[[files]]` command. The placeholders are not filled in yet."""

    run: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    arch: str
    flavor: str
    timeout: float = field(compare=False)


class Produced(NamedTuple):
    folder: Path  # Its `{tmp}`.
    failure: str  # Empty if the command succeeded.


@dataclass(frozen=True)
class FamilySearch:
    root: Path
    limit: int  # Of one output, in bytes.
    timeout: float
    archs: tuple[str, ...]
    flavors: tuple[str, ...]
    own_flavors: tuple[str, ...]  # Those that this interpreter and environment serve.
    produce: Callable[[Sequence[Production]], Mapping[Production, Produced]]
    in_child: InChild
    state: Callable[[], Path]  # The folder for what git does not keep.
    unwatched: Callable[[], AbstractContextManager[None]]  # What is read inside is hidden from the cache.


def matches(folder: Path, pattern: str, where: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except (ValueError, NotImplementedError) as error:
        raise GoldenError(
            f"{where}: {pattern!r} is no glob: {error}. Write one such as build/**/*.ll"
        ) from None
