"""What the name of a flavor says about its LLVM."""

import re

_VERSIONED_NAME = re.compile(r"(?:llvm|clang)[-_.]?(\d+)", re.IGNORECASE)


def wanted_major(flavor: str) -> int | None:
    named = _VERSIONED_NAME.search(flavor)
    return int(named[1]) if named else None
