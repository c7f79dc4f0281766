"""Which cases to compile while a person waits. The choice depends on the texts alone, never on a clock."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from harness import kinds
from harness.causes.diff.sequences import grouped
from harness.causes.pairs import Pair
from harness.outcomes import size_of

# Costs are in bytes of IR. Compiling both sides of a case takes about 5 ms for each kilobyte.
BUDGET = 640 << 10
_LARGEST = 2 << 20  # The first case is compiled even if it is over the budget, up to this cost.
_COST_OF_A_CASE = 6 << 10
_MOST_READ = 1000
# Vectors fill registers, and arrays fill LDS or scratch.
_ELEMENTS = re.compile(r"<(\d{1,9}) x |(?:alloca|addrspace\(3\) global) \[(\d{1,9}) x ")


def sample(pairs: Mapping[str, Pair], causes: Iterable[Sequence[str]]) -> list[str]:
    """As many as the budget pays for. The causes take turns, each naming its most pressed case."""
    costs = {case: _cost(pair) for case, pair in pairs.items()}
    if sum(costs.values()) <= BUDGET:
        return list(pairs)
    largest = sorted(pairs, key=lambda case: (-costs[case], case))
    pressure = costs | {case: costs[case] + _pressure(pairs[case]) for case in largest[:_MOST_READ]}
    queues = []
    for cases in causes:
        ranked = sorted(pairs.keys() & cases, key=lambda case: (-pressure[case], case))
        queues.append(_in_turns(grouped(ranked, lambda case: pairs[case].axes[0]).values()))
    chosen, spent = list[str](), 0
    for case in _in_turns(queues):
        if spent + costs[case] <= (BUDGET if chosen else _LARGEST):
            chosen.append(case)
            spent += costs[case]
    return chosen


def _cost(pair: Pair) -> int:
    size = max(size_of(side.path) for side in (pair.old, pair.new))
    return _COST_OF_A_CASE + size if kinds.compiles(pair.kind) else size // 4  # Assembly is only read.


def _pressure(pair: Pair) -> int:
    return sum(8 * int(lanes) if lanes else int(items) for lanes, items in _ELEMENTS.findall(pair.new.text()))


def _in_turns(queues: Iterable[list[str]]) -> list[str]:
    """The first of each queue, then the second of each, and so on."""
    return list(dict.fromkeys(case for turn in zip_longest(*queues) for case in turn if case))
