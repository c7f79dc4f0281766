"""NVIDIA's PTX. Layout, debug information and the numbers of registers and local labels are cosmetic."""

import re

from harness.kinds.kind import Kind
from harness.kinds.ptx.canonical import canonicalize
from harness.kinds.ptx.outline import outline

__all__ = ["KIND", "canonicalize", "outline"]

_SIGN = re.compile(r"^[ \t]*\.(?:version[ \t]+\d+\.\d|target[ \t]+sm_)", re.MULTILINE)

KIND = Kind(
    "ptx",
    1,
    (".ptx",),
    canonicalize,
    outline,
    title="PTX",
    is_assembly=True,
    recognizes=lambda text: bool(_SIGN.search(text)),
)
