"""A kernel as the machine runs it: every call inlined, and every vector split into scalar registers."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness.lanes.ir.modules import Statement
from harness.lanes.ir.places import Place
from harness.lanes.machine.values import Value

Semantics = Callable[..., Sequence[Value]]
"""Takes the machine and a value for each input, and gives a value for each output."""


@dataclass(slots=True)
class Step:
    action: Semantics
    inputs: Sequence[int]
    outputs: Sequence[int]
    statement: Statement
    cost: int
    """Roughly in microseconds. It is an estimate from the text, so budgets do not depend on the clock."""
    has_effect: bool
    last_uses: Sequence[int] = ()


@dataclass(eq=False)
class Edge:
    target: Segment
    sources: list[int] = field(default_factory=list)
    phis: list[int] = field(default_factory=list)
    """Taking the edge copies the sources to these."""
    places: list[Place] = field(default_factory=list)
    """Its entry in each `phi` that it feeds, and its way out of a watched branch."""
    position: int = 0
    """Where the lanes that take it wait for their turn."""
    is_back: bool = False


@dataclass(eq=False)
class Segment:
    """Steps that run together under one mask: a block, or its part between calls and barriers."""

    last: Statement
    steps: list[Step] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    """With none, the lanes end. With a selector, the first is the default and the rest match `cases`."""
    selector: int | None = None
    cases: list[int] = field(default_factory=list)
    waits: bool = False
    """Whether it ends by waiting at a barrier."""
    cost: int = 0
    loop: range = range(0)
    """The positions of its innermost loop, or of the whole program."""
    exports: list[int] = field(default_factory=list)
    """The registers that it sets and another segment reads."""


class Allocation(NamedTuple):
    """A variable or an `alloca`."""

    name: str
    scope: Literal["lane", "workgroup", "grid"]
    size: int
    initial: bytes = b""
    is_constant: bool = False


@dataclass
class Program:
    order: list[Segment] = field(default_factory=list)
    """By position. The waiting lanes with the lowest position run next, which brings lanes together."""
    registers: list[Value | None] = field(default_factory=list)
    """The constants, and None for the rest."""
    parameters: list[int] = field(default_factory=list)
    allocations: dict[int, Allocation] = field(default_factory=dict)
    """By address."""
    outlive_loop: set[int] = field(default_factory=set)
    """Registers that are read after the loop that sets them."""
    most_live: int = 0
    traits: set[str] = field(default_factory=set)
    """What its instructions do that bears on launches and verdicts, such as `rounds` or `item.y`."""

    def arrange(self, entry: Segment) -> None:
        segments = reverse_postorder(entry, lambda segment: [edge.target for edge in segment.edges])
        self._place(segments)
        self._trace(segments)

    def _place(self, segments: list[Segment]) -> None:
        """Keeps each loop's segments together, and repeats its header after them for the back edges.

        So `entry, header, exit, body` becomes `entry, header, body, header, exit`: lanes that go round
        again wait for the rest of the body, and lanes that leave wait for the whole loop.
        """
        rank = {segment: index for index, segment in enumerate(segments)}
        headers, is_reducible = _loops(segments, rank)
        keys = {(*headers[segment], rank[segment]): segment for segment in segments}
        again = {edge.target for segment in segments for edge in segment.edges if edge.is_back}
        keys |= {(*headers[header], len(segments)): header for header in again}
        positions = {key: position for position, key in enumerate(sorted(keys))}
        self.order = [keys[key] for key in positions]
        for segment in segments:
            chain = headers[segment]
            segment.loop = range(len(positions))
            if chain and is_reducible:
                segment.loop = range(positions[*chain, chain[-1]], positions[*chain, len(segments)] + 1)
            for edge in segment.edges:
                last = len(segments) if edge.is_back else rank[edge.target]
                edge.position = positions[*headers[edge.target], last]

    def _trace(self, segments: list[Segment]) -> None:
        """Finds how long each register is needed, and drops the steps whose results nothing reads."""
        home = {phi: edge.target for segment in segments for edge in segment.edges for phi in edge.phis}
        for segment in segments:
            home.update({register: segment for step in segment.steps for register in step.outputs})
        exported: set[int] = set()
        for segment in reversed(segments):  # A register is set in a segment that comes before its uses.
            live = {source for edge in segment.edges for source in edge.sources}
            if segment.selector is not None:
                live.add(segment.selector)
            kept = []
            for step in reversed(segment.steps):
                shared = exported.intersection(step.outputs)
                if not (step.has_effect or shared or not live.isdisjoint(step.outputs)):
                    continue
                segment.exports += shared
                step.last_uses = [
                    register
                    for register in step.inputs
                    if register not in live and register not in exported and home.get(register) is segment
                ]
                live.difference_update(step.outputs)
                live.update(step.inputs)
                self.most_live = max(self.most_live, len(live))
                kept.append(step)
            segment.steps = kept[::-1]
            segment.cost = 4 + sum(step.cost for step in kept) + sum(len(e.phis) for e in segment.edges)
            for register in live & home.keys():
                exported.add(register)
                loop = home[register].loop
                if segment.loop.start < loop.start or segment.loop.stop > loop.stop:
                    self.outlive_loop.add(register)
        self.most_live += len(exported)


def _loops(segments: list[Segment], rank: dict[Segment, int]) -> tuple[dict[Segment, list[int]], bool]:
    """The ranks of the headers of the loops around each segment, outermost first. Marks the back edges."""
    before: dict[Segment, list[Segment]] = {segment: [] for segment in segments}
    for segment in segments:
        for edge in segment.edges:
            edge.is_back = rank[edge.target] <= rank[segment]
            before[edge.target].append(segment)
    headers: dict[Segment, list[int]] = {segment: [] for segment in segments}
    is_reducible = True
    for header in segments:
        waiting = [latch for latch in before[header] if rank[latch] >= rank[header]]
        body = {header} if waiting else set()
        while waiting:
            segment = waiting.pop()
            if rank[segment] < rank[header]:
                is_reducible = False
            elif segment not in body:
                body.add(segment)
                waiting += before[segment]
        for segment in body:
            headers[segment].append(rank[header])
    return headers, is_reducible


def reverse_postorder[Node: Hashable](
    entry: Node, successors: Callable[[Node], Iterable[Node]]
) -> list[Node]:
    found, seen, stack = [], {entry}, [(entry, iter(successors(entry)))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(successors(node))))
                break
        else:
            found.append(stack.pop()[0])
    return found[::-1]
