"""What a checkout has at its top, and a wheel carries inside the package."""

from pathlib import Path

PACKAGE = Path(__file__).parent
"""The folder of the `harness` package."""

_CARRIED = PACKAGE / "shipped-files"  # A name that no module can have.


def shipped(name: str = "") -> Path:
    return (_CARRIED if _CARRIED.is_dir() else PACKAGE.parent) / name
