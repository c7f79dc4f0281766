"""Recognizes assembly in which only the names of functions and variables changed."""

import re

# ELF's `.type`, and PTX's functions.
_SYMBOL = re.compile(r"\.type ([\w.$]+), ?@(?:function|object)|\.(?:entry|func) (?:\([^)]*\) ?)?([\w$]+)")
_STRING = r'"(?:[^"\\\n]|\\.)*"'
# LLVM derives other symbols from a name, as in `k.kd`, `.Lk.num_vgpr`, `k$local` and `k_param_0`.
_USE = r"(?:(?<![\w.$])|(?<=\.L)|(?<=\.text\.))({})(?=_param_\d|\$local|[^\w$])"


def between(old: str, new: str) -> dict[str, str]:
    """Maps old names to new ones, if renaming alone turns one text into the other. Otherwise it is empty."""
    before, after = _symbols(old), _symbols(new)
    if before == after or len(before) != len(after):
        return {}
    renamed = {was: now for was, now in zip(before, after, strict=True) if was != now}
    return renamed if _numbered(old, list(renamed)) == _numbered(new, list(renamed.values())) else {}


def is_exported(name: str, assembly: str) -> bool:
    """Whether a caller outside the module could tell that the name changed."""
    exporting = rf"\.(?:globl|weak|visible|entry)\b.* {re.escape(name)}(?![\w.$])"
    return bool(re.search(exporting, assembly))


def _symbols(assembly: str) -> list[str]:
    return list(dict.fromkeys(elf or ptx for elf, ptx in _SYMBOL.findall(assembly)))


def _numbered(assembly: str, names: list[str]) -> str:
    numbers = {name: f"\0{number}\0" for number, name in enumerate(names)}
    uses = _USE.format("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    # A name inside a string is data, so it must stay.
    return re.sub(f"{_STRING}|{uses}", lambda found: numbers.get(found[1], found[0]), assembly)
