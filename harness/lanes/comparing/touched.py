"""What a change touched, so that `same` is said only if the trials gave all of it a chance to show."""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from harness.lanes.comparing.value_flow import Flow
from harness.lanes.errors import CannotRun
from harness.lanes.ir.modules import Routine, Statement
from harness.lanes.ir.places import FALSE, TRUE, Place, coming_from, phi_entries, statement_at, way

_NUMBERED = re.compile(r" #\d+|, ![\w.]+ !\d+")
_LOCAL = re.compile(r"%[vb]\d+\b")
_WAY = re.compile(r"(?:i\d+ (-?\d+), )?label (%b\d+)")
_READS_SIGN = re.compile(r"([su](div|rem|itofp)|[al]shr|[sz]ext|icmp( samesign)? [su])|.*@llvm\.[su]m(in|ax)")
_MOST_COMPARED = 1 << 32
_MOST_CONSTANTS = 6
_MOST_EDITS = 32
"""Past this a function counts as rewritten. It has guards that no trial trips, so running is enough."""


@dataclass(eq=False)
class Touched:
    places: list[Place] = field(default_factory=list)
    """These must run."""
    values: list[tuple[Flow, Statement]] = field(default_factory=list)
    """The results of these must be put to use."""
    watched: set[Statement] = field(default_factory=set)
    """The comparisons, branches and selects whose outcomes must be recorded to know both."""
    constants: list[float] = field(default_factory=list)
    """What the changed comparisons compare with."""
    needs_far_groups: bool = False
    """Whether an edit computes with the workgroup's id."""
    needs_negatives: bool = False
    """Whether an edit depends on the sign of an integer parameter."""
    is_rewritten: bool = False
    only_changes_flags: bool = True

    def missed(self, ran: Set[Place]) -> list[Place]:
        unused = ((each, "to any effect") for flow, each in self.values if not flow.is_used(each, ran))
        return [place for place in dict.fromkeys(self.places) if place not in ran] or list(unused)

    def within(self, statements: Set[Statement]) -> Touched:
        places = [place for place in self.places if statement_at(place) in statements]
        return replace(self, places=places, values=[each for each in self.values if each[1] in statements])


def together(parts: Iterable[Touched]) -> Touched:
    found = Touched()
    for each in dict.fromkeys(parts):
        found.places += each.places
        found.values += each.values
        found.watched |= each.watched
        found.constants = list(dict.fromkeys(found.constants + each.constants))[:_MOST_CONSTANTS]
        found.needs_far_groups |= each.needs_far_groups
        found.needs_negatives |= each.needs_negatives
        found.is_rewritten |= each.is_rewritten
        found.only_changes_flags &= each.only_changes_flags
    return found


_Line = tuple[str, str, Statement | None]
"""A label or an instruction: its shape, the name that it defines, and the instruction."""


def _lines(routine: Routine, mark: str) -> list[_Line]:
    """`mark` is added to the shape of each instruction that names a type."""
    found: list[_Line] = []
    for label, block in routine.blocks.items():
        found.append(("label", label, None))
        for each in block:
            shape = _NUMBERED.sub("", each.shape) if "!" in each.shape or " #" in each.shape else each.shape
            found.append((shape + mark if mark and each.names_a_type else shape, each.result, each))
    return found


def touched(old: Routine | None, new: Routine | None) -> Touched:
    """Aligns the two by shape. An instruction is unchanged if its partner uses its operands' partners."""
    if not (old and new):
        lines = [line for each in (old, new) if each for line in _lines(each, "")]
        return Touched(list(_must_run(lines, set())))
    types = new.module.named
    is_retyped = any(
        types.get(name, text) != text for name, text in old.module.named.items() if name[0] == "%"
    )
    sides = _lines(old, ""), _lines(new, " retyped" if is_retyped else "")
    pairs = [(sides[0][a], sides[1][b]) for a, b in _aligned(*([line[0] for line in side] for side in sides))]
    renamed = {before[1]: after[1] for before, after in pairs}
    renamed |= {name: name for name in _LOCAL.findall(old.header)}
    unchanged, entries, partners = set[Statement](), list[Place](), dict[Statement, Statement]()
    for (shape, _, before), (new_shape, _, after) in pairs:
        if not (before and after):
            continue
        if shape == new_shape and [renamed.get(name) for name in before.names] == after.names:
            unchanged |= {before, after}
            continue
        # The old instruction as the new side would spell it, so that their parts can be compared.
        partners[after] = Statement(
            before.function, _LOCAL.sub(lambda n: renamed.get(n[0], "%b"), before.text)
        )
        if shape.startswith("phi") and new_shape.startswith("phi"):
            entries += _changed_entries(partners[after], after)
    changed = [list(_must_run(side, unchanged)) for side in sides]
    found = Touched([*entries, *changed[0], *changed[1]])
    if found.places:
        constants = [
            dict.fromkeys(number for each in statements for number in _compared_with(routine, each))
            for routine, statements in zip((old, new), changed, strict=True)
        ]
        found.constants = _few(*constants)
        _add_edits(found, (Flow(old), Flow(new)), changed, partners)
    return found


def _must_run(lines: list[_Line], unchanged: Set[Statement]) -> Iterator[Statement]:
    return (each for shape, _, each in lines if each and each not in unchanged and shape != "unreachable")


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    if len(old) * len(new) > _MOST_COMPARED:
        yield from ((at, at) for at in range(min(len(old), len(new))))
        return
    numbers: dict[str, int] = {}
    one, other = ([numbers.setdefault(shape, len(numbers)) for shape in side] for side in (old, new))
    for each in Levenshtein.opcodes(one, other):
        if each.tag in ("equal", "replace"):
            yield from zip(
                range(each.src_start, each.src_end), range(each.dest_start, each.dest_end), strict=True
            )


def _changed_entries(old: Statement, new: Statement) -> list[Place]:
    before, after = phi_entries(old), phi_entries(new)
    if before.keys() != after.keys():  # The blocks changed too, and must run themselves.
        return []
    return [(new, coming_from(label)) for label, value in after.items() if before[label] != value]


def _add_edits(
    found: Touched,
    flows: tuple[Flow, Flow],
    changed: list[list[Statement]],
    partners: dict[Statement, Statement],
) -> None:
    """An edit is a changed instruction that did not just move, or gain or lose a flag.

    Running is not enough for it. `x == 77` runs whatever x is, but shows nothing until x is 77.
    """
    edits = []
    for flow, other, statements in zip(flows, flows[::-1], changed, strict=True):
        known = set(other.expressions.values())
        edits += [(flow, each) for each in statements if flow.expressions[each] not in known]
    ways = [place for each in changed[1] for place in _changed_ways(flows[1], each, partners.get(each))]
    old, new = (list(flow.expressions.values()) for flow in flows)
    found.only_changes_flags = old == new and all(each.opcode not in ("br", "switch") for each in changed[1])
    if len(edits) + len(ways) > _MOST_EDITS:
        found.is_rewritten = True
        return
    found.places += ways
    found.watched |= {statement for statement, _ in ways}
    for flow, each in edits:
        is_comparison = each.opcode in ("icmp", "fcmp") and not flow.is_assumed(each)
        condition = each.result if is_comparison else flow.condition(each) if each.opcode == "select" else ""
        if flow.can_vary(condition):
            found.places += [(each, TRUE), (each, FALSE)]
            found.watched.add(each)
        found.values.append((flow, each))
        found.watched |= flow.selects_after(each)
        origins = flow.origins_of(each)
        found.needs_far_groups |= "group" in origins
        found.needs_negatives |= "parameter" in origins and bool(_READS_SIGN.match(each.shape))


def _changed_ways(flow: Flow, new: Statement, old: Statement | None) -> list[tuple[Statement, str]]:
    """The ways out of a branch that lead elsewhere than before."""
    if new.opcode not in ("br", "switch") or not flow.can_vary(flow.condition(new)):
        return []
    before, after = (
        [
            (case or index, label)
            for index, (case, label) in enumerate(_WAY.findall(each.text if each else ""))
        ]
        for each in (old, new)
    )
    return [
        (new, way(index, label))
        for index, (case, label) in enumerate(after)
        if (case, label) not in before and flow.routine.blocks[label][-1].shape != "unreachable"
    ]


def _few(old: dict[float, None], new: dict[float, None]) -> list[float]:
    """All of them, or else those that only one side has, or else none."""
    every = list(old | new)
    one_sided = [each for each in every if each not in old or each not in new]
    return next((each for each in (every, one_sided) if len(each) <= _MOST_CONSTANTS), [])


def _compared_with(routine: Routine, statement: Statement) -> Iterator[float]:
    if statement.opcode not in ("icmp", "fcmp", "switch"):
        return
    try:
        operands = routine.module.instruction(statement).operands
    except CannotRun:
        return
    for type_, value in operands:
        if isinstance(value, int) and type_.kind == "integer":
            number: float = (value ^ type_.width.sign) - type_.width.sign
        elif isinstance(value, int) and type_.kind == "float":
            number = float(type_.format.read(type_.width.of(value))[0])
        else:
            continue
        if np.isfinite(float(number)) and number not in (0, 1, -1):
            yield number
