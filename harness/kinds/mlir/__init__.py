"""MLIR of any dialect. Locations, and the names of values, blocks and aliases, are cosmetic.

The rest of the package is imported on first use, since most projects have no MLIR.
"""

from harness.kinds.kind import Kind
from harness.kinds.outline import Outline


def _canonicalize(text: str) -> str:
    from harness.kinds.mlir import canonical

    return canonical.canonicalize(text)


def _outline(text: str) -> Outline:
    from harness.kinds.mlir import canonical

    return canonical.outline(text)


KIND = Kind("mlir", 1, (".mlir", ".ttir", ".ttgir"), _canonicalize, _outline, title="MLIR")
