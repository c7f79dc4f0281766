"""Seeded faults of one instruction each, kept only if they make a kernel miss NumPy's result."""

import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from behaviour.subjects import Build
from harness.lanes.errors import CannotRun
from harness.lanes.running import violations

_SWAPS = {
    "fadd": "fsub",
    "fsub": "fadd",
    "fmul": "fadd",
    "fdiv": "fmul",
    "add": "sub",
    "sub": "add",
    "mul": "add",
    "and": "or",
    "xor": "or",
    "shl": "lshr",
    "lshr": "ashr",
    "ashr": "lshr",
    "sdiv": "srem",
    "srem": "sdiv",
    "sext": "zext",
    "sitofp": "uitofp",
}
_PREDICATES = {"lt": "le", "le": "lt", "gt": "ge", "ge": "gt", "eq": "ne", "ne": "eq"}
_BINARY = r"= (?:add|sub|mul|and|or|xor|shl|lshr|ashr|icmp) "

_EDITS: dict[str, tuple[str, str | Callable[[re.Match[str]], str]]] = {
    "operation": (
        rf"= ({'|'.join(_SWAPS)})\b(?: (?:nuw|nsw|exact))*",
        lambda found: f"= {_SWAPS[found[1]]}",
    ),
    "predicate": (
        r"(= [if]cmp (?:\w+ )*?[sou]?)(lt|le|gt|ge|eq|ne)\b",
        lambda found: found[1] + _PREDICATES[found[2]],
    ),
    "constant": (rf"({_BINARY}.*, )(-?\d+)\b", lambda found: f"{found[1]}{int(found[2]) + 1}"),
    "float constant": (r"(= f(?:add|sub|mul|div|cmp) .*float %[^,]+, )[-\df][^,\s]*", r"\g<1>0.75"),
    "operands": (r"(= (?:f?sub|fdiv|shl) .*?)(%[\w.]+), (%[\w.]+)", r"\1\3, \2"),
    "arms": (r"(= select [^,]+), ([^,<]+), ([^,<]+)", r"\1, \3, \2"),
    "element": (r"(= extractelement .*, i\d+ )(\d+)\b", lambda found: f"{found[1]}{int(found[2]) ^ 1}"),
    "store": (r"^\s+(store |(tail )?call void @llvm\.amdgcn\.raw\.ptr\.buffer\.store).*", ""),
}
_MOST_TRIES = 30


class Mutant(NamedTuple):
    line: int
    edited: str

    def apply(self, text: str) -> str:
        lines = text.split("\n")
        lines[self.line] = self.edited
        return "\n".join(lines)


def _candidates(text: str, seed: str) -> Iterator[Mutant]:
    """Each kind of edit is as likely as another, however many lines it fits."""
    lines, chance = text.split("\n"), random.Random(seed)
    fits = {
        kind: [at for at, line in enumerate(lines) if re.search(pattern, line)]
        for kind, (pattern, _) in _EDITS.items()
    }
    for _ in range(_MOST_TRIES):
        if kinds := [kind for kind in fits if fits[kind]]:
            kind = chance.choice(kinds)
            at = fits[kind].pop(chance.randrange(len(fits[kind])))
            yield Mutant(at, re.sub(*_EDITS[kind], lines[at], count=1))


def established(build: Build, arch: str, seed: str) -> Iterator[Mutant]:
    """The build itself must give NumPy's result, or every edit would count."""
    for mutant in _candidates(build.text, seed):
        try:
            found = violations(mutant.apply(build.text), arch, build.launch)
        except CannotRun:
            continue
        if any(each.startswith("a wrong result") for each in found):
            yield mutant
