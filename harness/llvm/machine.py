"""Figures of machine code, and how two versions of it differ. Pure: no LLVM runs here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from harness.errors import GoldenError
from harness.kinds.kind import Kind
from harness.llvm import renamed_symbols, targets
from harness.llvm.targets.target import Moves, Target
from harness.wording import counted, listed

INSTRUCTIONS = "instructions"
COLUMNS = {
    "registers": ("VGPRs", "AGPRs", "registers"),
    "occupancy": ("occupancy",),
    "spills": ("VGPR spills", "SGPR spills", "spill bytes"),
    "LDS": ("LDS bytes", "shared memory bytes"),
    "barriers": ("barriers",),
    INSTRUCTIONS: (INSTRUCTIONS,),
}
"""What a table shows of each kernel. A column is the sum of those of its figures that the target has."""

_IN_A_COLUMN = frozenset(name for names in COLUMNS.values() for name in names)
_SYNCHRONIZING = {"barriers": "barrier", "fences": "fence", "cache control": "cache operation"}
_TOO_NOISY_FOR_A_LINE = ("cache control", "branches", "waits", "code size")
_NAMED_MNEMONICS = 6
_SHARP_GROWTH = 1.5

# Ordered from the most costly to the least.
_LARGE_COSTS = (
    ("VGPR spills", "scratch bytes", "scratch_*", "spill bytes", "stack bytes", "local accesses"),
    ("occupancy",),
    ("flat_*", "generic accesses", "calls"),
    ("SGPR spills",),
)
_SMALL_COSTS = ((INSTRUCTIONS,), COLUMNS["registers"], COLUMNS["LDS"])


@dataclass(frozen=True)
class Figures:
    values: Mapping[str, int]  # In the order to show them. A figure that is not known is absent.
    mnemonics: Mapping[str, int]


@dataclass(frozen=True)
class CodeChange:
    identical: bool
    figures: Moves  # The figures that are known on both sides and differ.
    mnemonics: Moves
    # By function, the figures that differ and those in `COLUMNS`. The name "" stands for the whole module.
    kernels: Mapping[str, Moves] = field(default_factory=dict)
    lost: tuple[str, ...] = ()  # Synchronization that was lost or weakened, in words.
    duplicated: tuple[str, ...] = ()
    # Maps old names to new ones, if only names differ.
    renamed: Mapping[str, str] = field(default_factory=dict)
    unmeasured: str = ""  # Which figures are not known, and why.

    @property
    def dangers(self) -> tuple[str, ...]:
        return self.lost + self.duplicated

    @property
    def slower(self) -> list[str]:
        """Each reason to expect that the new code is slower, in words."""
        found = list(_compare_and_swap_loops(self.figures, self.mnemonics))
        for kernel, figures in (self.kernels or {"": self.figures}).items():
            where = f" in @{kernel}" if len(self.kernels) > 1 else ""
            found += (_moved(name, pair) + where for name, pair in figures.items() if _is_costly(name, pair))
        return found

    @property
    def concern(self) -> tuple[int, ...]:
        """The part of `severity` that a reviewer must know of. It is all zero for an ordinary change."""
        old, new = columns(self.figures).get("registers", (0, 0))
        registers = 100 * new // old if old and new >= _SHARP_GROWTH * old else 0
        loops = len(list(_compare_and_swap_loops(self.figures, self.mnemonics)))
        return (bool(self.lost), bool(self.duplicated), *self._growth(_LARGE_COSTS), loops, registers)

    @property
    def severity(self) -> tuple[int, ...]:
        """Highest for the worst regression, and lowest for identical code."""
        moved = sum(abs(new - old) for old, new in self.mnemonics.values())
        return (int(not self.identical), *self.concern, *self._growth(_SMALL_COSTS), moved)

    def _growth(self, costs: Iterable[Iterable[str]]) -> Iterator[int]:
        growth = Counter[str]()
        for figures in self.kernels.values() or [self.figures]:
            for name, (old, new) in figures.items():
                growth[name] += max(0, old - new if name == "occupancy" else new - old)
        return (sum(growth[name] for name in names) for names in costs)

    def summary(self) -> str:
        if self.renamed:
            names = listed([f"@{old} → @{new}" for old, new in self.renamed.items()])
            return f"identical apart from {'names' if len(self.renamed) > 1 else 'its name'}: {names}"
        if self.identical:
            return "identical"
        figures = dict(self.figures)
        old, new = figures.pop(INSTRUCTIONS, (0, 0))
        sign = "+" if new > old else "-"
        parts = [sign + counted(abs(new - old), "instruction")] if new != old else []
        parts += [_moved(name, pair) for name, pair in figures.items() if name not in _TOO_NOISY_FOR_A_LINE]
        named = [name for name, pair in self.mnemonics.items() if 0 in pair]
        if not named and not parts:
            named = list(self.mnemonics)
        # Mnemonics that a class already counts come last, and scalar instructions after arithmetic.
        named.sort(key=lambda name: (_is_in_a_class(name), name.startswith("s_"), self.mnemonics[name][0]))
        parts += [_moved(name, self.mnemonics[name]) for name in named[:_NAMED_MNEMONICS]]
        if (more := len(named) - _NAMED_MNEMONICS) > 0:
            parts.append(counted(more, "more mnemonic"))
        parts = [*_compare_and_swap_loops(self.figures, self.mnemonics), *parts]
        return ", ".join(parts) or "same counts, but operands, order, data or descriptors differ"


def kind_of(assembly: str) -> Kind:
    """The kind in which to diff or pin `assembly`. It is `text` for a target that has none of its own."""
    return targets.of_assembly(assembly).kind


def measured_by(assembly: str) -> str:
    """The tool that gave its registers and spills, if that was not LLVM."""
    return targets.of_assembly(assembly).measured_by(assembly)


def check_kind(assembly: str, declared: Kind) -> None:
    """Refuses assembly of another vendor, since the canonical form would drop parts of it as comments."""
    if declared.is_assembly and (found := kind_of(assembly).name) != declared.name:
        raise GoldenError(f'the machine code is not of kind {declared.name}. Set machine_code="{found}".')


def measure(assembly: str) -> Figures:
    return _measure(targets.of_assembly(assembly), assembly)


def _measure(target: Target, assembly: str) -> Figures:
    mnemonics = Counter(target.mnemonics(assembly))
    values = {INSTRUCTIONS: mnemonics.total(), **dict.fromkeys(target.classes, 0)}
    for mnemonic, count in mnemonics.items():
        if name := _class(target, mnemonic):
            values[name] += count
    return Figures({**values, **target.resources(assembly)}, dict(sorted(mnemonics.items())))


def compare(old: str, new: str) -> CodeChange:
    target = targets.of_assembly(new)
    texts = (old, new) if old == new else (comparable(old), comparable(new))
    renamed = {} if texts[0] == texts[1] else renamed_symbols.between(*texts)
    is_alike = texts[0] == texts[1] or bool(renamed)
    after = measure(new)
    before = after if is_alike else measure(old)
    figures = _paired(before, after)
    mnemonics = {
        name: (before.mnemonics.get(name, 0), after.mnemonics.get(name, 0))
        for name in sorted({*before.mnemonics, *after.mnemonics})
    }

    kernels, lost, duplicated = {}, list[str](), list[str]()
    functions = _functions(target, new if is_alike else old, new)
    for name, sides in functions.items():
        its, where = figures, ""
        if len(functions) > 1:  # One kernel's gain must not hide another's loss.
            its, where = _paired(*(_measure(target, side) for side in sides)), f" in @{name}"
        kernels[name] = {n: pair for n, pair in its.items() if n in _IN_A_COLUMN or pair[0] != pair[1]}
        for figure, noun in _SYNCHRONIZING.items():
            was, now = its.get(figure, (0, 0))
            if now < was:
                lost.append(f"{counted(was - now, noun)} lost ({was:,} → {now:,}){where}")
            elif now > was:
                duplicated.append(
                    f"{counted(now - was, noun)} added or duplicated ({was:,} → {now:,}){where}"
                )
        if not is_alike:
            lost += (words + where for words in target.weakened(*sides))
    return CodeChange(
        is_alike and not any(renamed_symbols.is_exported(name, texts[0]) for name in renamed),
        _differing(figures),
        _differing(mnemonics),
        kernels,
        tuple(lost),
        tuple(duplicated),
        renamed,
        target.unmeasured(new) or target.unmeasured(old),
    )


def columns(figures: Moves) -> dict[str, tuple[int, int]]:
    known = {column: [figures[n] for n in names if n in figures] for column, names in COLUMNS.items()}
    return {
        column: (sum(old for old, _ in pairs), sum(new for _, new in pairs))
        for column, pairs in known.items()
        if pairs
    }


def comparable(assembly: str) -> str:
    """The text that `identical` compares, and so the one to show a diff of."""
    return targets.of_assembly(assembly).comparable(assembly)


def _functions(target: Target, old: str, new: str) -> dict[str, tuple[str, str]]:
    """Pairs each function's two sides. If inlining or renaming changed the set, pairs the whole modules."""
    before, after = target.functions(old), target.functions(new)
    if len(after) > 1 and before.keys() == after.keys():
        return {name: (before[name], after[name]) for name in after}
    return {next(iter(after)) if len(after) == 1 else "": (old, new)}


def _paired(before: Figures, after: Figures) -> dict[str, tuple[int, int]]:
    return {name: (old, after.values[name]) for name, old in before.values.items() if name in after.values}


def _is_costly(figure: str, pair: tuple[int, int]) -> bool:
    old, new = pair
    if figure == "occupancy":
        return new < old
    return new > old and any(figure in target.costs for target in targets.TARGETS)


def _compare_and_swap_loops(figures: Moves, mnemonics: Moves) -> Iterator[str]:
    """Reports the loops that LLVM emits for an atomic which the hardware lacks at that scope or address."""
    was, now = figures.get("branches", (0, 0))
    for name, (old, new) in mnemonics.items():
        if now > was and new > old and any(target.compare_and_swap.match(name) for target in targets.TARGETS):
            yield f"a compare-and-swap loop ({_moved(name, (old, new))})"


@lru_cache(maxsize=4096)
def _class(target: Target, mnemonic: str) -> str | None:
    return next((name for name, pattern in target.classes.items() if pattern.match(mnemonic)), None)


def _is_in_a_class(mnemonic: str) -> bool:
    return any(_class(target, mnemonic) for target in targets.TARGETS)


def _differing(pairs: Moves) -> dict[str, tuple[int, int]]:
    return {name: (old, new) for name, (old, new) in pairs.items() if old != new}


def _moved(name: str, pair: tuple[int, int]) -> str:
    return f"{name} {pair[0]:,} → {pair[1]:,}"
