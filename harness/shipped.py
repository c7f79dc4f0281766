"""Folders that a wheel carries inside the package, and that a checkout has at its top."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    carried = _PACKAGE / f"shipped-{name}"  # A name that no module can have.
    return carried if carried.is_dir() else _PACKAGE.parent / name
