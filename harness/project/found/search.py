"""What `[[files]]` and `[[indexed]]` need to find their families."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import GoldenError


@dataclass(frozen=True)
class FamilySearch:
    root: Path
    limit: int  # Of one output, in bytes.
    timeout: float
    in_child: Callable[[Callable[[], int]], int | None]  # None if the work crashed or hung.


def matches(folder: Path, pattern: str, where: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except (ValueError, NotImplementedError) as error:
        raise GoldenError(
            f"{where}: {pattern!r} is no glob: {error}. Write one such as build/**/*.ll"
        ) from None
