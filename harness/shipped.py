"""Finding data files, which are at the top of a checkout and inside the package of a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent
"""The folder of the `harness` package."""

_CARRIED = PACKAGE / "shipped-files"  # A name that no module can have.


def shipped(name: str = "") -> Path:
    return (_CARRIED if _CARRIED.is_dir() else PACKAGE.parent) / name
