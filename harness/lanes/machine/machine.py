"""Runs one batch of workgroups. All lanes that are at one place in the program move together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.lanes.ir.formats import Array, Width
from harness.lanes.machine.barriers import Barriers
from harness.lanes.machine.layout import MOST_ITEMS, Layout
from harness.lanes.machine.memory import Memory
from harness.lanes.machine.program import Edge, Segment
from harness.lanes.machine.values import Value, choose, flawed, reasons, worst
from harness.lanes.verdicts import HazardKind

if TYPE_CHECKING:
    from harness.lanes.machine.execution import Execution

_SPINS = 8
"""A wave that may be waiting for a lock lets the others run after so many trips round a loop."""


class Machine:
    def __init__(self, execution: Execution, layout: Layout) -> None:
        self.execution, self.program, self.layout = execution, execution.program, layout
        self.registers: list[Any] = list(self.program.registers)
        self.statement = self.program.order[0].last
        self.mask = self.alive = layout.exists
        """The lanes that run the present step, and those that have not ended."""
        self.waiting: dict[int, Array] = {0: self.mask} if self.mask.any() else {}
        """The other lanes, by their position in the program."""
        self.clock = layout.start_time
        self.memory, self.barriers = Memory(self), Barriers(self)
        self._yielding: Array | None = None
        self._lanes: tuple[Array | None, Array] = None, layout.index

    @property
    def lanes(self) -> Array:
        """The index of each lane in the mask."""
        if self._lanes[0] is not self.mask:
            self._lanes = self.mask, np.flatnonzero(self.mask)
        return self._lanes[1]

    def run(self) -> None:
        execution, rate = self.execution, 1 + self.layout.size / 4096
        while segment := self._next():
            execution.spent += segment.cost * rate
            if execution.spent > execution.next_review and execution.should_stop(self, segment):
                self._end(np.isin(self.layout.trial, self.layout.trial[self.mask]))
                continue
            execution.coverage.visit(segment, self.mask)
            self._run_steps(segment)
            self.statement = segment.last
            self._leave(segment)
            if segment.waits:
                self.barriers.wait()
            if execution.doomed:
                self._end(np.isin(self.layout.trial, execution.doomed))
                execution.doomed = []

    def _next(self) -> Segment | None:
        """Takes the earliest lanes that can run, and makes them the mask."""
        stalled = self.barriers.stalled_lanes
        while self.waiting:
            if stalled is None and self._yielding is None:
                position = min(self.waiting)
                self.mask = self.waiting.pop(position)
                return self.program.order[position]
            held = np.logical_or.reduce([each for each in (stalled, self._yielding) if each is not None])
            self.execution.spent += 5 * len(self.waiting)
            for position in sorted(self.waiting):
                if (ready := self.waiting[position] & ~held).any():
                    self.mask = ready
                    self._keep(position, held)
                    return self.program.order[position]
            if self._yielding is None:
                self.barriers.report_deadlock()
                break
            self._yielding = None
        return None

    def _keep(self, position: int, lanes: Array) -> None:
        self.waiting[position] = self.waiting[position] & lanes
        if not self.waiting[position].any():
            del self.waiting[position]

    def _end(self, lanes: Array) -> None:
        self.alive = self.alive & ~lanes
        for position in list(self.waiting):
            self._keep(position, self.alive)
        self.barriers.retire(self.alive)

    def _run_steps(self, segment: Segment) -> None:
        registers = self.registers
        earlier = [(each, registers[each]) for each in self._still_needed(segment, segment.exports)]
        for step in segment.steps:
            self.statement = step.statement
            results = step.action(self, *[registers[each] for each in step.inputs])
            for each in step.last_uses:
                registers[each] = None
            for each, result in zip(step.outputs, results, strict=True):
                registers[each] = result
        for each, value in earlier:
            registers[each] = choose(self.mask, registers[each], value)

    def _still_needed(self, segment: Segment, registers: Sequence[int]) -> list[int]:
        """Those of a segment's registers whose present values the waiting lanes may yet read.

        A step computes all lanes, whatever the mask, so these values must be put back afterwards.
        """
        if not (self.waiting and registers):
            return []
        if not any(position in segment.loop for position in self.waiting):
            registers = [each for each in registers if each in self.program.outlive_loop]
        return [each for each in registers if self.registers[each] is not None]

    def _leave(self, segment: Segment) -> None:
        if not segment.edges:
            self._end(self.mask)
            return
        routes = self._routes(segment)
        copies = [[self.registers[source] for source in edge.sources] for edge, _ in routes]
        for index, (edge, mask) in enumerate(routes):
            if edge.places:
                self.execution.coverage.visit(edge, mask)
            if edge.phis:
                needed = set(self._still_needed(edge.target, edge.phis))
                if index + 1 < len(routes):  # The lanes of the later routes are not yet among the waiting.
                    needed = {phi for phi in edge.phis if self.registers[phi] is not None}
                for phi, value in zip(edge.phis, copies[index], strict=True):
                    self.registers[phi] = choose(mask, value, self.registers[phi]) if phi in needed else value
            there = self.waiting.get(edge.position)
            self.waiting[edge.position] = mask if there is None else there | mask
            if edge.is_back:
                self._go_round(edge, mask)

    def _go_round(self, edge: Edge, mask: Array) -> None:
        trips = self.execution.coverage.trips
        trips[edge.target] += 1
        if "polls" in self.program.traits and trips[edge.target] % _SPINS == 0:
            waves = self.barriers.lanes_of_waves(mask)
            self._yielding = waves if self._yielding is None else self._yielding | waves

    def _routes(self, segment: Segment) -> list[tuple[Edge, Array]]:
        """The edges that some lane takes, with those lanes."""
        if segment.selector is None:
            return [(segment.edges[0], self.mask)]
        selector = self.registers[segment.selector]
        self.require(selector, "a branch")
        if len(selector.bits) == 1:
            value = int(selector.bits[0])
            return [
                (segment.edges[segment.cases.index(value) + 1 if value in segment.cases else 0], self.mask)
            ]
        routes, rest, left = list[tuple[Edge, Array]](), self.mask, len(self.lanes)
        for case, edge in zip(segment.cases, segment.edges[1:], strict=True):
            matching = rest & (selector.bits == case)
            count = int(np.count_nonzero(matching))
            if count == left:
                return [*routes, (edge, rest)]
            if count:
                routes.append((edge, matching))
                rest, left = rest & ~matching, left - count
        return [*routes, (segment.edges[0], rest)]

    def report(self, kind: HazardKind, what: str, lanes: Array) -> None:
        """Records a hazard at the present instruction, in each trial that these lanes belong to."""
        trials, first, counts = np.unique(self.layout.trial[lanes], return_index=True, return_counts=True)
        self.execution.spend(50)
        for trial, at, count in zip(trials.tolist(), first, counts, strict=True):
            self.execution.first_faulty.setdefault(trial, int(self.layout.identity[lanes[at]]) // MOST_ITEMS)
            more = f", and {count - 1:,} more" if count > 1 else ""
            self.execution.record(trial, kind, what, self.statement, self.layout.describe(lanes[at]) + more)

    def forbid(self, broken: Array, what: str) -> None:
        """Reports the active lanes for which the present instruction is undefined behaviour."""
        if broken.any() and (broken := broken & self.mask).any():
            self.report("promise", what, np.flatnonzero(broken))

    def reason(self, kind: HazardKind, what: str) -> int:
        return self.execution.reason(kind, what, self.statement)

    def require(self, value: Value, use: str, where: Array | None = None) -> None:
        """Reports the active lanes in which a flawed value is put to this use."""
        if value.flaw is None or not self._is_active(value.flaw):
            return
        why = reasons(value.flaw) * (self.mask if where is None else self.mask & where)
        lanes = np.flatnonzero(why)
        for lane in lanes[np.unique(self.layout.trial[lanes], return_index=True)[1]]:
            kind, what, statement = self.execution.reasons[int(why[lane])]
            trial, who = int(self.layout.trial[lane]), self.layout.describe(int(lane))
            self.execution.record(trial, kind, f"{what} reaches {use}", statement or self.statement, who)

    def derived(self, bits: Array, of: Width, operands: Sequence[Value]) -> Value:
        """A result that is wholly flawed in each lane where any operand has a flaw."""
        why = worst(each for each in operands if each.flaw is not None and self._is_active(each.flaw))
        if why is None:
            return Value(bits)
        self.execution.spent += 20
        return Value(bits, flawed(why, of))

    def _is_active(self, flaw: Array) -> bool:
        """Flaws are mostly in lanes that are switched off, and asking is far cheaper than `reasons`."""
        return bool(np.count_nonzero((flaw != 0) & self.mask))

    def poisoned(self, value: Value, of: Width, broken: Array, what: str) -> Value:
        """`value`, but poison in the lanes that broke a promise."""
        if not np.count_nonzero(broken) or not (broken := broken & self.mask).any():
            return value
        why = broken * np.uint8(self.reason("promise", what))
        if value.flaw is not None:
            why = np.where(earlier := reasons(value.flaw), earlier, why)
        return Value(value.bits, flawed(why, of))
