"""Whether a module's `target datalayout` contradicts its target's.

The optimizer believes the module and the code generator believes the target, so a contradiction
miscompiles. Layouts need not be equal: each release of LLVM adds entries, and upgrades older layouts.
"""

import re
from collections.abc import Collection
from functools import lru_cache

_PRINTED = re.compile(r'^target datalayout = "([^"]*)"', re.MULTILINE)
_ENTRY = re.compile(r"(p|[ifv](?=\d))(\d*):(\d+)(?::(\d+))?(?::\d+(?::(\d+))?)?|([AGPS])(\d+)")
_DEFAULTS = {"order": "e", "p0": "p:64:64", "A": "A0", "P": "P0", "i64": "i64:32"}
_FIRST_UPGRADED_SPACE = 7  # LLVM adds the address spaces from here on to a layout that lacks them.


def of_printed(module: str) -> str:
    return found[1] if (found := _PRINTED.search(module)) else ""


def contradiction(layout: str, of_target: str, text: str, may_be_short: Collection[int]) -> str | None:
    """`text` is the module. `may_be_short` are the address spaces that an option gives 32-bit pointers."""
    ours, theirs = _entries(layout), _entries(of_target)
    for key in {**theirs, **ours}:
        space = int(key[1:]) if key[0] == "p" else None
        wanted, given = _effective(theirs, key), _effective(ours, key)
        if not (wanted and given) or _figures(wanted) == _figures(given):
            continue
        if space in may_be_short and _figures(given) == "32:32":
            continue
        if space and space >= _FIRST_UPGRADED_SPACE and not (key in ours and key in theirs):
            continue
        if key in ours:
            return f"it has `{given}` where the target has `{wanted}`"
        if _depends_on(key, text):
            return f"it lacks the target's `{wanted}`"
    return None


@lru_cache(maxsize=64)
def _entries(layout: str) -> dict[str, str]:
    """The entries that decide sizes and places, without preferred alignments, which are only hints."""
    found = {}
    for entry in layout.split("-"):
        if entry in ("e", "E"):
            found["order"] = entry
        elif parts := _ENTRY.fullmatch(entry):
            letter, number, first, second, index, setting, _ = parts.groups()
            if setting:
                found[setting] = entry
            elif letter != "p":
                found[letter + number] = f"{letter}{number}:{first}"
            else:
                narrow = index and index != first and int(number or 0) < _FIRST_UPGRADED_SPACE
                found[f"p{int(number or 0)}"] = entry if narrow else f"p{number}:{first}:{second or first}"
    return found


def _effective(entries: dict[str, str], key: str) -> str | None:
    if key[0] == "p" and key not in entries:
        return entries.get("p0", _DEFAULTS["p0"])
    return entries.get(key) or _DEFAULTS.get(key)


def _figures(entry: str) -> str:
    return entry.partition(":")[2] or entry


def _depends_on(key: str, text: str) -> bool:
    """Whether a module uses what an entry describes. One that it does not use may be left out."""
    if key[0] == "p" and key != "p0":
        return f"addrspace({key[1:]})" in text
    pattern = {"A": r"\balloca ", "i64": r"\{[^{}\n]*\bi64\b[^{}\n]*\}"}.get(key, "")
    return bool(re.search(f"(?<!!){pattern}", text))
