"""Telling a header that an older harness wrote from a change of rules. docs/formats.md gives the reasons."""

import re
from collections.abc import Mapping

from harness.functions import ANY_SOURCE, FINGERPRINT, UNPINNED
from harness.ids import ARCH_RULE

Rules = Mapping[str, str]

_SHIPPED = re.compile(r"(\w+) (\d{1,9})")  # A built-in canonicalizer or a shipped invariant, as in `llvm 2`.


def is_upgrade(pinned: Rules, current: Rules, former: Rules | None = None) -> bool:
    """Whether the two differ only because the harness is newer, or because new cases bring their archs.

    `former` is today's declaration as the first release spelled it, if that differs from `current`.
    """
    return pinned != current and any(
        pinned.keys() <= spelling.keys()
        and all(name.startswith(ARCH_RULE) for name in spelling.keys() - pinned.keys())
        and all(is_same_or_older(name, value, spelling) for name, value in pinned.items())
        for spelling in filter(None, (current, former))
    )


def lacks_fingerprints(pinned: Rules, current: Rules) -> bool:
    """Of an outdated header: whether it names the user's functions as the first release did."""
    return any(map(FINGERPRINT.search, current.values())) and not is_upgrade(pinned, current)


def newer_invariants(pinned: Rules, current: Rules) -> frozenset[str]:
    """Of an outdated header: the invariants that judge more strictly than when it was written."""
    found = {UNPINNED} if lacks_fingerprints(pinned, current) else set()
    for name, value in current.items():
        if name.startswith("invariant.") and (shipped := _SHIPPED.fullmatch(value)):
            # The first release wrote no versions.
            found |= {shipped[1]} if pinned.get(name, f"{shipped[1]} 1") != value else set()
    return frozenset(found)


def has_older_digests(pinned: Rules, current: Rules) -> bool:
    """Whether an earlier version of a built-in canonicalizer computed the pinned canonical digests."""
    return any(
        name.startswith("canonicalizer") and _is_older(name, value, current) for name, value in pinned.items()
    )


def is_same_or_older(name: str, value: str, current: Rules) -> bool:
    """Whether a rule is today's, or an earlier version of it."""
    before, any_source, after = current.get(name, "").partition(ANY_SOURCE)
    if any_source and re.fullmatch(f"{re.escape(before)}( [0-9a-f]{{12}})?{re.escape(after)}", value):
        return True
    return value == current.get(name) or _is_older(name, value, current)


def _is_older(name: str, value: str, current: Rules) -> bool:
    if not name.startswith(("canonicalizer", "invariant.")):
        return False
    old, new = _SHIPPED.fullmatch(value), _SHIPPED.fullmatch(current.get(name, ""))
    return bool(old and new and old[1] == new[1] and int(old[2]) < int(new[2]))
