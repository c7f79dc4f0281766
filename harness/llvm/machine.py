"""Figures of machine code, and how two versions of it differ. Pure: no LLVM runs here."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from harness.kinds.amdgcn import canonicalize
from harness.llvm.targets.amdgpu import listing

INSTRUCTIONS = "instructions"

# An instruction counts in the first class that matches.
_CLASSES = {
    "cache control": re.compile(r"(global|buffer)_(wb|inv|gl\d_inv)|s_[di]cache_"),
    "global_*": re.compile(r"global_"),
    "flat_*": re.compile(r"flat_"),
    "buffer_*": re.compile(r"t?buffer_"),
    "scratch_*": re.compile(r"scratch_"),
    "matrix": re.compile(r"v_(mfma|smfmac|wmma|swmmac)_"),
    "ds_*": re.compile(r"ds_"),
    "calls": re.compile(r"s_(swap_?pc|call)_"),
    "branches": re.compile(r"s_c?branch"),
    "barriers": re.compile(r"s_barrier"),
    "waits": re.compile(r"s_wait"),
}
_TOO_NOISY_FOR_A_LINE = ("cache control", "branches", "waits", "code size")
_NAMED_MNEMONICS = 6


@dataclass(frozen=True)
class _Resource:
    comment: str | None  # In the `; Kernel info:` and `; Function info:` blocks.
    metadata: str | None  # For assembly without comments, or whose comments hold an expression.
    combine: Callable[[Iterable[int]], int]  # Over the module's functions.


_RESOURCES = {
    "VGPRs": _Resource("NumVgprs", "vgpr_count", max),
    "SGPRs": _Resource("(?:Total)?NumSgprs", "sgpr_count", max),
    "AGPRs": _Resource("NumAgprs", "agpr_count", max),
    "VGPR spills": _Resource(None, "vgpr_spill_count", sum),
    "SGPR spills": _Resource(None, "sgpr_spill_count", sum),
    "scratch bytes": _Resource("ScratchSize", "private_segment_fixed_size", max),
    "LDS bytes": _Resource("LDSByteSize", "group_segment_fixed_size", max),
    "occupancy": _Resource("Occupancy", None, min),
    "code size": _Resource("codeLenInByte", None, sum),
}

# From what costs most to what costs least.
_COSTS = (
    ("VGPR spills", "scratch bytes", "scratch_*"),
    ("occupancy",),
    ("flat_*", "calls"),
    ("SGPR spills",),
    (INSTRUCTIONS,),
    ("VGPRs", "AGPRs"),
    ("LDS bytes",),
)

_ARGUMENT_NAME = re.compile(r"^ {6}([- ]) \.name: .*\n(?: {8}(?=\.))?", re.MULTILINE)
_IDENT = re.compile(r"^\s*\.(?:ident|file)\s.*", re.MULTILINE)


@dataclass(frozen=True)
class Figures:
    values: Mapping[str, int]  # In the order to show them. A figure that is not known is absent.
    mnemonics: Mapping[str, int]


@dataclass(frozen=True)
class CodeChange:
    identical: bool
    figures: Mapping[str, tuple[int, int]]  # Those known on both sides that differ.
    mnemonics: Mapping[str, tuple[int, int]]

    @property
    def severity(self) -> tuple[int, ...]:
        """Highest for the worst regression, and lowest for identical code."""
        growth = {name: new - old for name, (old, new) in self.figures.items()}
        growth["occupancy"] = -growth.get("occupancy", 0)
        worse = (sum(max(0, growth.get(name, 0)) for name in names) for names in _COSTS)
        moved = sum(abs(new - old) for old, new in self.mnemonics.values())
        return (int(not self.identical), *worse, moved)

    def summary(self) -> str:
        if self.identical:
            return "identical"
        figures = dict(self.figures)
        old, new = figures.pop(INSTRUCTIONS, (0, 0))
        parts = [f"{new - old:+,} instruction{'s' * (abs(new - old) != 1)}"] if new != old else []
        parts += [_moved(name, pair) for name, pair in figures.items() if name not in _TOO_NOISY_FOR_A_LINE]
        named = [name for name, pair in self.mnemonics.items() if 0 in pair]
        if not named and not parts:
            named = list(self.mnemonics)
        # A class already speaks for its members, and scalar bookkeeping says less than arithmetic.
        named.sort(
            key=lambda name: (_class(name) is not None, name.startswith("s_"), self.mnemonics[name][0])
        )
        parts += [_moved(name, self.mnemonics[name]) for name in named[:_NAMED_MNEMONICS]]
        if (more := len(named) - _NAMED_MNEMONICS) > 0:
            parts.append(f"{more} more mnemonic{'s' * (more != 1)}")
        return ", ".join(parts) or "same counts, but operands, order, data or descriptors differ"


def measure(assembly: str) -> Figures:
    statements = listing.statements(assembly)
    mnemonics = Counter(s.mnemonic for s in statements if isinstance(s, listing.Instruction))
    values = {INSTRUCTIONS: mnemonics.total()}
    if listing.is_amd(assembly):
        values |= dict.fromkeys(_CLASSES, 0)
        for mnemonic, count in mnemonics.items():
            if name := _class(mnemonic):
                values[name] += count
        values |= _resources(assembly)
    return Figures(values, dict(sorted(mnemonics.items())))


def compare(old: str, new: str) -> CodeChange:
    if old == new or comparable(old) == comparable(new):
        return CodeChange(True, {}, {})
    before, after = measure(old), measure(new)
    figures = {name: (value, after.values.get(name, value)) for name, value in before.values.items()}
    mnemonics = {
        name: (before.mnemonics.get(name, 0), after.mnemonics.get(name, 0))
        for name in sorted({*before.mnemonics, *after.mnemonics})
    }
    return CodeChange(False, _differing(figures), _differing(mnemonics))


def comparable(assembly: str) -> str:
    """What `identical` compares, and so the text to show a diff of."""
    assembly = _IDENT.sub("", assembly)
    if listing.is_amd(assembly):
        return canonicalize(listing.METADATA.sub(lambda m: _without_argument_names(m[0]), assembly))
    lines = (
        " ".join(line.split(None, 1)).rstrip() for line in listing.without_comments(assembly).splitlines()
    )
    return "".join(f"{line}\n" for line in lines if line)


def _without_argument_names(metadata: str) -> str:
    # Only an argument's keys are this deep. Where the name came first, the next key takes its dash.
    return _ARGUMENT_NAME.sub(lambda m: f"      {m[1]} " if m[0][-1] == " " else "", metadata)


def _resources(assembly: str) -> dict[str, int]:
    metadata = "\n".join(block[0] for block in listing.METADATA.finditer(assembly))
    found = {}
    for name, resource in _RESOURCES.items():
        numbers = resource.comment and _numbers(rf"\n; {resource.comment}(?::| =) (\S+)", assembly)
        # In metadata, the VGPRs include the AGPRs.
        if not numbers and resource.metadata and not (name == "VGPRs" and _uses_agprs(metadata)):
            numbers = _numbers(rf"\.{resource.metadata}: +(\S+)", metadata)
        if numbers:
            found[name] = resource.combine(numbers)
    return found


def _uses_agprs(metadata: str) -> bool:
    return bool(re.search(r"\.agpr_count: +[^0\s]", metadata))


def _numbers(pattern: str, text: str) -> list[int]:
    """Nothing if any is an expression, as it is when a function calls one that is not in the module."""
    found = re.findall(pattern, text)
    return [int(value) for value in found] if all(value.isdecimal() for value in found) else []


@lru_cache(maxsize=4096)
def _class(mnemonic: str) -> str | None:
    return next((name for name, pattern in _CLASSES.items() if pattern.match(mnemonic)), None)


def _differing(pairs: Mapping[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
    return {name: (old, new) for name, (old, new) in pairs.items() if old != new}


def _moved(name: str, pair: tuple[int, int]) -> str:
    return f"{name} {pair[0]:,} → {pair[1]:,}"
