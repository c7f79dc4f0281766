"""NVIDIA's PTX. Layout, debug information and the numbers of registers and local labels are cosmetic.

The rest of the package is imported on first use, since most projects have no PTX.
"""

import re

from harness.kinds.kind import Kind
from harness.kinds.outline import Outline

_SIGN = re.compile(r"^[ \t]*\.(?:version[ \t]+\d+\.\d|target[ \t]+sm_)", re.MULTILINE)


def canonicalize(text: str) -> str:
    from harness.kinds.ptx import canonical

    return canonical.canonicalize(text)


def outline(text: str) -> Outline:
    from harness.kinds.ptx import flow

    return flow.outline(text)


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
