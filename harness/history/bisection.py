"""Where one case's output changed, as far as the revisions emitted so far tell. Nothing here emits."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from harness.history.commit_graph import CommitPath, Graph

BROKEN = object()
"""The state at a commit that does not build, or whose emitter fails."""


@dataclass(frozen=True)
class Move:
    """The output at `after` differs from that at `before`, and `commit` did it."""

    before: str
    commit: str
    skipped: tuple[str, ...] = ()  # Commits between the two that do not build. Any may have done it.
    merged_by: str | None = None


@dataclass
class Bisection:
    """A search that asks for the commits that it needs.

    Call `moves`, emit at the commits that it put in `wanted`, add them to `states`, and call it again.
    Its answer is final once it wants no more.
    """

    graph: Graph
    states: Mapping[str, Hashable]  # By commit.
    # Whether a merge's output is its first parent's plus the edits of each (fork, tip) that it merged.
    combines: Callable[[Move, Sequence[tuple[str, str]]], bool]
    wanted: set[str] = field(default_factory=set)

    def knows(self, commit: str) -> bool:
        if commit not in self.states:
            self.wanted.add(commit)
        return commit in self.states

    def moves(
        self, line: CommitPath, apart_from: tuple[str, ...] = (), since: Hashable = BROKEN
    ) -> list[Move]:
        """The moves along `line`, oldest first, after the last commit whose output was `since`."""
        stops = self._ends(line)
        while True:
            found = [move for low, high in pairwise(sorted(stops)) for move in self._halve(line, low, high)]
            # Halving cannot see a change that was reverted and then made again, but git names the revert.
            reverts = {self.graph.reverted_by.get(move.commit, "") for move in found} & line.index.keys()
            more = {line.index[c] for c in reverts if self.knows(c) and self.states[c] is not BROKEN}
            if more <= stops:
                break
            stops |= more
        met = [at for at, move in enumerate(found, 1) if self.states[move.commit] == since]
        lasting = self._without_loops(found[max(met, default=0) :])
        return [each for move in lasting for each in self._inside_merge(move, apart_from)]

    def _ends(self, line: CommitPath) -> set[int]:
        """The first and the last commit that build."""
        ends, places = set(), range(len(line.commits))
        for order in (places, reversed(places)):
            at = next((at for at in order if self.states.get(line.commits[at]) is not BROKEN), None)
            if at is not None and self.knows(line.commits[at]):
                ends.add(at)
        return ends

    def _halve(self, line: CommitPath, low: int, high: int) -> list[Move]:
        commits = line.commits
        if self.states[commits[low]] == self.states[commits[high]]:
            return []
        for middle in line.between(low, high):
            if not self.knows(commits[middle]):
                return []
            if self.states[commits[middle]] is not BROKEN:
                return self._halve(line, low, middle) + self._halve(line, middle, high)
        return [Move(commits[low], commits[high], tuple(commits[low + 1 : high]))]

    def _without_loops(self, moves: Sequence[Move]) -> list[Move]:
        kept: list[Move] = []
        for move in moves:
            kept.append(move)
            starts = [self.states[each.before] for each in kept]
            if self.states[move.commit] in starts:
                del kept[starts.index(self.states[move.commit]) :]
        return kept

    def _inside_merge(self, move: Move, apart_from: tuple[str, ...]) -> list[Move]:
        """Traces a merge's move to commits of the merged branch, and to the merge if it edited too."""
        others = [parent for parent in self.graph.parents[move.commit] if parent != move.before]
        if move.skipped or not others:
            return [move]
        apart_from = (*apart_from, move.before)
        sides = [side for parent in others if (side := self.graph.side(parent, apart_from))]
        if not sides and len(apart_from) > 1:
            # A branch caught up with the trunk, whose commits are counted there.
            return self._own_edit(move, others)
        found = [each for side in sides for each in self.moves(side, apart_from)]
        if not found:
            return [move]
        found = [replace(each, merged_by=each.merged_by or move.commit) for each in found]
        start, end = self.states[found[0].before], self.states[found[-1].commit]
        if len(sides) == 1 and start == self.states[move.before]:
            return found if end == self.states[move.commit] else [*found, Move(found[-1].commit, move.commit)]
        return [*found, *self._own_edit(move, others)]

    def _own_edit(self, move: Move, others: Sequence[str]) -> list[Move]:
        """What a merge did beyond joining its sides."""
        if not (join := self.graph.join(move.commit)):
            return []
        if join.automatic:
            if not self.knows(join.automatic) or self.states[join.automatic] == self.states[move.commit]:
                return []
            if join.is_clean and self.states[join.automatic] is not BROKEN:
                return [Move(join.automatic, move.commit)]
        # Sources with conflict markers cannot be run, so the sides' outputs are merged instead.
        sides = [(fork, tip) for tip in others if (fork := self.graph.fork(move.before, tip))]
        if [commit for side in sides for commit in side if not self.knows(commit)]:
            return []
        return [] if self.combines(move, sides) else [move]
