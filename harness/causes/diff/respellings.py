"""Edits that come with another version of LLVM, and not from the compiler that uses it.

Attributes that choose behaviour or resources, such as `convergent`, `noalias` or a work-group size, are
left out. Being a respelling only decides how an edit is grouped, and says nothing of its evidence.
"""

import re

from harness.causes.diff.equivalent_operations import float_value
from harness.causes.diff.token_changes import TokenChange
from harness.causes.diff.tokens import Sort
from harness.kinds.outline import ARGUMENT, ATTRIBUTE

ATTRIBUTES, LITERALS, SUFFIXES = "attributes", "literals", "intrinsic suffixes"
TARGET = ("datalayout", "triple")

_INFERRED = re.compile(
    r"""(?:
    nocapture | captures(?:\([^)]*\))? | nofree | nosync | nocallback | nocreateundeforpoison | mustprogress
    | willreturn | norecurse | speculatable | nounwind | noundef | (?:local_)?unnamed_addr | immarg
    | memory\(.*\) | argmemonly | inaccessiblememonly | range\([^)]*\) | initializes\(.*\) | dead_on_\w+
    | "amdgpu-no-[-\w]+" | "uniform-work-group-size"(?:="true")? | "amdgpu-waves-per-eu"="0,\ ?0"
    | \ )+""",
    re.VERBOSE,
)
_MODULE_LINES = {f"target {name}": name for name in TARGET} | {"!nvvmir.version": "metadata"}
_HEADERS = (ARGUMENT, "define", "declare", "global", "call")


def of_change(operation: str, hunk: TokenChange) -> str:
    """Returns what a changed line respells, or nothing if the change is no respelling."""
    if operation in _MODULE_LINES:
        return _MODULE_LINES[operation]
    if hunk.sort is Sort.CONSTANT:
        value = float_value(hunk.old)
        return LITERALS if value is not None and repr(value) == repr(float_value(hunk.new)) else ""
    if operation == f'{ATTRIBUTE} "uniform-work-group-size"':
        return ATTRIBUTES if hunk.change == 'value "true" dropped' else ""
    is_inferred = operation in _HEADERS and _INFERRED.fullmatch(f"{hunk.old} {hunk.new}")
    return ATTRIBUTES if is_inferred else ""


def of_line(operation: str, shape: str) -> str:
    """As `of_change`, for a line that was added or removed."""
    is_inferred = operation.startswith(ATTRIBUTE) and _INFERRED.fullmatch(shape.removeprefix(ATTRIBUTE))
    return ATTRIBUTES if is_inferred else _MODULE_LINES.get(operation, "")
