"""Figures of machine code, and how two versions of it differ. Pure: no LLVM runs here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from harness.errors import GoldenError
from harness.kinds.kind import Kind
from harness.llvm import targets
from harness.llvm.targets.target import Target

INSTRUCTIONS = "instructions"

_TOO_NOISY_FOR_A_LINE = ("cache control", "branches", "waits", "code size")
_NAMED_MNEMONICS = 6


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
        named.sort(key=lambda name: (_is_in_a_class(name), name.startswith("s_"), self.mnemonics[name][0]))
        parts += [_moved(name, self.mnemonics[name]) for name in named[:_NAMED_MNEMONICS]]
        if (more := len(named) - _NAMED_MNEMONICS) > 0:
            parts.append(f"{more} more mnemonic{'s' * (more != 1)}")
        return ", ".join(parts) or "same counts, but operands, order, data or descriptors differ"


def kind_of(assembly: str) -> Kind:
    """The kind in which to diff or pin `assembly`. It is `text` for a target that has none of its own."""
    return targets.of_assembly(assembly).kind


def check_kind(assembly: str, declared: Kind) -> None:
    """One vendor's canonical form would take parts of another's assembly for comments."""
    if declared.is_assembly and (found := kind_of(assembly).name) != declared.name:
        raise GoldenError(f'the machine code is not of kind {declared.name}. Set machine_code="{found}".')


def measure(assembly: str) -> Figures:
    target = targets.of_assembly(assembly)
    mnemonics = Counter(target.mnemonics(assembly))
    values = {INSTRUCTIONS: mnemonics.total(), **dict.fromkeys(target.classes, 0)}
    for mnemonic, count in mnemonics.items():
        if name := _class(target, mnemonic):
            values[name] += count
    return Figures({**values, **target.resources(assembly)}, dict(sorted(mnemonics.items())))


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
    """The text that `identical` compares, and so the one to show a diff of."""
    return targets.of_assembly(assembly).comparable(assembly)


@lru_cache(maxsize=4096)
def _class(target: Target, mnemonic: str) -> str | None:
    return next((name for name, pattern in target.classes.items() if pattern.match(mnemonic)), None)


def _is_in_a_class(mnemonic: str) -> bool:
    return any(_class(target, mnemonic) for target in targets.TARGETS)


def _differing(pairs: Mapping[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
    return {name: (old, new) for name, (old, new) in pairs.items() if old != new}


def _moved(name: str, pair: tuple[int, int]) -> str:
    return f"{name} {pair[0]:,} → {pair[1]:,}"
