"""Numbers each function's registers and local labels in the order in which they first appear."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from harness.kinds.llvm.lexer import replaced, unmask
from harness.kinds.ptx import statements

NUMBERED = re.compile(r"(?<![\w$%.])(%[A-Za-z_]+[0-9]+|\$L__[A-Za-z_]+[0-9][0-9_]*)(?![\w$])", re.ASCII)
BANK = re.compile(r"\.reg ((?:\.\w+ )+)(%[A-Za-z_]+)<([1-9][0-9]{0,6})>;", re.ASCII)
"""`.reg .b32 %r<9>;` declares `%r0` to `%r8`."""

_SPECIAL = ("%pm", "%envreg", "%clock")  # The hardware's special registers, whose numbers have a meaning.
_DIGITS = "0123456789"
_PARAMETERS = re.compile(r"(?<=\()(?=\.)|(?<=,) (?=\.(?:param|reg) )|(?<=\w)(?=\)(?: \.|$))|(?<=\)) (?=\.)")


@dataclass
class Item:
    """A function with its body, or one statement outside any."""

    lines: list[str]
    names: dict[str, str] = field(default_factory=dict)  # Maps each written name to its canonical name.
    types: dict[str, str] = field(default_factory=dict)  # Of each bank whose registers are renumbered.


def canonicalize(text: str) -> str:
    return unmask("".join(map(_printed, parse(text))))


def _printed(item: Item) -> str:
    counts = Counter(name.rstrip(_DIGITS) for name in item.names.values())
    lines = []
    for line, depth in statements.with_depths(item.lines):
        if line.startswith(".reg") and (bank := BANK.fullmatch(line)) and bank[2] in item.types:
            line = f".reg {bank[1]}{bank[2]}<{counts[bank[2]] or 1}>;"
        lines.append(f"\t{line}\n" if depth and line[-1] not in "{}:" else f"{line}\n")
    return replaced(NUMBERED, lambda name: item.names.get(name, name), "".join(lines))


@lru_cache(maxsize=2)  # Both sides of a comparison are hashed, and then outlined.
def parse(text: str) -> list[Item]:
    items: list[Item] = []
    outside: list[str] = []
    for statement, depth in statements.with_depths(statements.read(text)):
        if not depth:
            outside.append(statement)
            is_header = ".entry " in statement or ".func " in statement
            items.append(Item(_PARAMETERS.split(statement) if is_header else [statement]))
        elif items:
            items[-1].lines.append(statement)
        else:
            items.append(Item([statement]))
    fixed = set(NUMBERED.findall("\n".join(outside)))
    for item in items:
        if "{" in item.lines:
            _number_labels(item, fixed)
            _number_registers(item, fixed)
    return items


def _number_labels(item: Item, fixed: set[str]) -> None:
    """Every local label gets a number of its own, defined or not, so a broken branch stays broken."""
    if any(name[0] == "$" for name in fixed):
        return
    counts = Counter(name for name in NUMBERED.findall("\n".join(item.lines)) if name[0] == "$")
    # Debug information brings labels of its own. One before a table of targets is that table's name.
    item.lines = [
        line
        for line, following in zip(item.lines, [*item.lines[1:], ""], strict=True)
        if not (line[-1] == ":" and counts[line[:-1]] == 1) or following.startswith((".branch", ".call"))
    ]
    kept = dict.fromkeys(name for name in NUMBERED.findall("\n".join(item.lines)) if name[0] == "$")
    item.names |= {name: f"$L__BB{number}" for number, name in enumerate(kept)}


def _number_registers(item: Item, fixed: set[str]) -> None:
    """Renumbers registers. A bank keeps its numbers if one is ambiguous or beyond the declared count."""
    banks = [bank for line in item.lines if line.startswith(".reg") and (bank := BANK.fullmatch(line))]
    sizes = {bank[2]: int(bank[3]) for bank in banks}
    declaring = "\n".join(line for line in item.lines if line[0] == "." and not BANK.fullmatch(line))
    doubtful = {name.rstrip(_DIGITS) for name in (*fixed, *NUMBERED.findall(declaring))}
    doubtful.update(_SPECIAL, re.findall(r"(%\w+) ?<", declaring))
    doubtful.update(prefix for prefix, count in Counter(bank[2] for bank in banks).items() if count > 1)
    used: dict[str, list[str]] = {prefix: [] for prefix in sizes}
    for name in dict.fromkeys(NUMBERED.findall("\n".join(item.lines))):
        if (prefix := name.rstrip(_DIGITS)) in sizes:
            used[prefix].append(name)
            number = name[len(prefix) :]
            if len(number) > 7 or str(int(number)) != number or int(number) >= sizes[prefix]:
                doubtful.add(prefix)
    item.types = {bank[2]: bank[1].strip() for bank in banks if bank[2] not in doubtful}
    for prefix in item.types:
        item.names |= {name: f"{prefix}{number}" for number, name in enumerate(used[prefix])}
