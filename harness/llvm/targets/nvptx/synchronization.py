"""Finds the waits and scopes that new PTX has lost. PTX states them, and no scheduler moves them."""

import re
from collections.abc import Iterator

from harness.kinds.ptx import statements

_WAIT = re.compile(r"(?:@\S+ )?([\w.]*\.wait_(?:group|all))[\w.]*(?: (\d+))?")
_ORDERED = {
    "fences": re.compile(r"(?:@\S+ )?(?:fence|membar)\S*"),
    "atomics": re.compile(r"(?:@\S+ )?(?:atom|red)\.\S*"),
}
_SCOPES = ("cta", "cluster", "gpu", "sys")


def weakened(old: str, new: str) -> Iterator[str]:
    before, after = list(statements.read(old)), list(statements.read(new))
    were, are = _waits(before), _waits(after)
    for name, depths in were.items():
        now = are.get(name, [])
        if len(now) < len(depths):
            yield f"{name} lost ({len(depths):,} → {len(now):,})"
        elif len(now) == len(depths) and any(b > a for a, b in zip(depths, now, strict=True)):
            yield f"{name} weakened: it leaves more groups in flight"
    for what, pattern in _ORDERED.items():
        was, now = (_scopes(pattern, side) for side in (before, after))
        pairs = zip(was, now, strict=True) if len(was) == len(now) else zip(was[:1], now[:1], strict=False)
        if narrowed := next((a for a, b in pairs if a > b), None):
            yield f"{what} weakened: no longer at .{_SCOPES[narrowed]} scope"


def _waits(code: list[str]) -> dict[str, list[int]]:
    """For each kind of wait, how many groups each one leaves in flight."""
    found: dict[str, list[int]] = {}
    for wait in filter(None, map(_WAIT.match, code)):
        found.setdefault(wait[1], []).append(int(wait[2] or 0))
    return found


def _scopes(pattern: re.Pattern[str], code: list[str]) -> list[int]:
    """Returns each instruction's scope, the widest first. The default scope is the GPU."""
    words = (found[0].rstrip(";").split(".") for found in filter(None, map(pattern.match, code)))
    named = (next((word for word in each if word in _SCOPES), "gpu") for each in words)
    return sorted(map(_SCOPES.index, named), reverse=True)
