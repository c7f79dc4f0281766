"""What a checkout has at its top, and a wheel carries inside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_CARRIED = _PACKAGE / "shipped-files"  # A name that no module can have.


def shipped(name: str = "") -> Path:
    return (_CARRIED if _CARRIED.is_dir() else _PACKAGE.parent) / name
