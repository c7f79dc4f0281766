"""Which commit moved each drifted case. All cases are bisected together, so they share each checkout."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from harness import ids
from harness.causes.evidence.gather import with_evidence
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.errors import GoldenError
from harness.gate.explain import at_hand, explain
from harness.gate.revisions import kept_blame
from harness.gate.revisions.difference import as_pin
from harness.gate.revisions.kept_blame import CaseAtCommits
from harness.gate.run import Run
from harness.history import moves
from harness.history.bisection import BROKEN, Bisection, Move
from harness.history.commit_graph import WORKING_TREE, Commit, Graph, describe
from harness.history.emitting import emit_at
from harness.history.git import Repository
from harness.history.moves import folder_at
from harness.history.project_at import DoesNotRun
from harness.history.provenance import blessing_commits
from harness.history.replay import replayed
from harness.history.revspec import fetch_command
from harness.outcomes import Artifact, Failure, Outcome, deciding
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged, Verdict, status

SETUP_ADVICE = "If a checkout lacks a build or an ignored file, have `setup` in golden.toml make it."


@dataclass(frozen=True)
class Culprit:
    commit: Commit | None  # None for uncommitted edits.
    skipped: tuple[Commit, ...]  # Commits just before it that do not build. Any may be the real culprit.
    why_skipped: Mapping[str, str]  # By commit.
    explanation: Explanation  # The changes that the commit made to its cases.


@dataclass(frozen=True)
class Blame:
    culprits: Sequence[Culprit]  # Oldest first.
    by_case: Mapping[str, Sequence[Culprit]]
    untraced: Mapping[str, str]  # By case, why history does not account for all of its drift.
    blessed: Mapping[str, Artifact]  # The pinned texts that bisecting happened to emit.
    emissions: int
    revisions: int


class _Record:
    """The output of each drifted case at every commit that has been tried."""

    def __init__(
        self, run: Run, repository: Repository, cases: Mapping[str, Judged], borrowers: Set[str]
    ) -> None:
        """At a commit with no golden.toml, `borrowers` get today's. Other cases do not exist there."""
        self._run, self._repository, self._cases, self._borrowers = run, repository, cases, borrowers
        self.states: dict[str, dict[str, Hashable]] = {case: {} for case in cases}
        self.outcomes: dict[tuple[str, str], Outcome] = {}
        self.broken: dict[str, str] = {}
        self.emissions = self.revisions = 0
        self._texts: dict[object, Artifact] = {}
        self._borrowed: set[str] = set()  # The commits that ran today's families.
        for name, case in cases.items():
            self._add(name, WORKING_TREE, case.outcome)

    def recall(self, histories: Mapping[str, CaseAtCommits]) -> None:
        for case, history in histories.items():
            self.broken |= history.broken
            self.states[case] |= dict.fromkeys(history.broken, BROKEN)
            for commit, outcome in history.outcomes.items():
                self.states[case][commit] = outcome and deciding(outcome.content, self._cases[case].exact)
                if outcome:
                    self.outcomes[case, commit] = outcome

    def history(self, case: str) -> CaseAtCommits:
        """What depends on the commits alone."""
        found = CaseAtCommits({}, {})
        for commit in self.states[case].keys() - self._borrowed - {WORKING_TREE}:
            if self.states[case][commit] is BROKEN:
                found.broken[commit] = self.broken[commit]
            else:
                found.outcomes[commit] = self.outcomes.get((case, commit))
        return found

    def emit(self, commit: str, cases: set[str], graph: Graph) -> None:
        run, outcomes = self._run, dict[str, Outcome]()
        self.revisions += 1
        real, tree = graph.trees.get(commit, (commit, None))
        if not folder_at(self._repository, real, tree):
            self._borrowed.add(commit)
        existing = self._borrowers if commit in self._borrowed else self.states.keys()
        try:
            if wanted := cases.intersection(existing):
                then = emit_at(
                    run.project, run.session, self._repository, real, wanted, tree, may_borrow=True
                )
                outcomes |= then.outcomes
        except DoesNotRun as error:
            self.broken[commit] = error.brief
            for case in existing:
                self.states[case].setdefault(commit, BROKEN)
            cases = cases.difference(existing)
        self.emissions += len({case.partition("#")[0] for case in outcomes})
        for case in cases:
            self._add(case, commit, outcomes.get(case))

    def _add(self, case: str, commit: str, outcome: Outcome | None) -> None:
        state = outcome and deciding(outcome.content, self._cases[case].exact)
        if isinstance(state, Failure):
            self.broken.setdefault(commit, f"{case} fails: {state.message}")
        self.states[case][commit] = BROKEN if isinstance(state, Failure) else state
        if outcome and outcome.artifact:  # Most commits give the same text, so keep one copy on disk.
            first = self._texts.setdefault(outcome.content, outcome.artifact)
            if first is not outcome.artifact and commit != WORKING_TREE:
                outcome.artifact.path.unlink()
                outcome = replace(outcome, artifact=first)
        if outcome:
            self.outcomes[case, commit] = outcome

    def text(self, case: str, commit: str) -> Artifact | None:
        outcome = self.outcomes.get((case, commit))
        return outcome.artifact if outcome else None

    def replays(self, case: str, move: Move, edits: Sequence[tuple[str, str]]) -> bool:
        """Whether applying `edits`, each the diff between two commits, gives exactly the move's result."""

        def lines(commit: str) -> list[str] | None:
            text = self.text(case, commit)
            return text.text().split("\n") if text else None

        result = lines(move.before)
        for old, new in (map(lines, edit) for edit in edits):
            result = replayed(old, new, result) if old and new and result else None
        return result is not None and result == lines(move.commit)

    def why_untraced(self, case: str, start: str) -> str:
        if self.states[case][start] is BROKEN:
            return f"it does not run at {start[:10]}: {self.broken[start]}. {SETUP_ADVICE}"
        return (
            f"it already differs from its pin at {start[:10]}: a tool or a file that git does not "
            "keep has changed, or the pin was made from other sources. If a Python package was upgraded, "
            "set `requirements` in golden.toml"
        )


@dataclass(frozen=True)
class _Trace:
    moves: list[Move]
    start: str
    pinned_at: str | None  # A commit whose output is the pin.


def blame(
    run: Run,
    drifted: Sequence[Judged],
    extent: Extent = Extent.NONE,
    since: str | None = None,
    reuses: bool = False,
) -> Blame:
    """With `since`, the run's pins are what that commit emits, and the search starts there.

    With `reuses`, it starts from what an earlier call emitted. Otherwise it keeps what it emits.
    """
    repository = Repository.required(run.project.root)
    cases = {case.id: case for case in drifted if case.differs and not case.failure}
    if not cases:
        return Blame([], {}, {}, {}, 0, 0)
    # A case that was never pinned began with the commit that declared it, and not with its compiler.
    borrowers = {name for name, case in cases.items() if case.pin or since}
    graph, record = Graph(repository), _Record(run, repository, cases, borrowers)
    starts = {name: [since] for name in cases} if since else _starts(run, repository, graph, cases)
    if reuses:
        record.recall(kept_blame.kept(run, repository.head, cases.values()))
    traces = _bisect(cases, starts, graph, record)
    if not (reuses or since):
        kept_blame.keep(run, repository.head, cases, {name: record.history(name) for name in cases})

    untraced = {case: record.why_untraced(case, t.start) for case, t in traces.items() if not t.pinned_at}
    merges = any(len(graph.parents[m.commit]) > 1 or m.merged_by for t in traces.values() for m in t.moves)
    if (untraced or merges) and repository.is_shallow():
        raise GoldenError(f"the clone is too shallow to trace this drift. Run: {fetch_command(repository)}")

    moved: dict[tuple[str, tuple[str, ...]], dict[str, Move]] = defaultdict(dict)
    for case, trace in traces.items():
        for move in _lasting(graph, record, case, trace.moves):
            moved[move.commit, move.skipped][case] = move
    culprits, by_case = [], defaultdict(list)
    order = {commit: at for at, commit in enumerate(graph.parents)}
    for key in sorted(moved, key=lambda key: (order[key[0]], key[1])):
        culprits.append(_culprit(run, repository, record, cases, moved[key], extent))
        for case in moved[key]:
            by_case[case].append(culprits[-1])
    blessed = {c: text for c, t in traces.items() if t.pinned_at and (text := record.text(c, t.pinned_at))}
    return Blame(culprits, dict(by_case), untraced, blessed, record.emissions, record.revisions)


def _starts(
    run: Run, repository: Repository, graph: Graph, cases: Mapping[str, Judged]
) -> dict[str, list[str]]:
    """Returns for each case the commits that may have emitted its pinned output, likeliest first."""
    goldens = Goldens(run.project.goldens)
    added, recorded = blessing_commits(repository, goldens), goldens.blessing_ids()
    keys = {name: (ids.family_of(name), case.pin and case.pin.blessing) for name, case in cases.items()}
    found = {}
    for family, blessing in set(keys.values()):
        if blessing in recorded:
            likely = [added.get(blessing), goldens.read_blessing(blessing).commit]
        else:
            written = moves.log(repository, goldens.pin_path(family), "--no-patch")
            commits = [commit for commit, _ in written]
            # The latest commit may only have moved the file, or blessed other cases.
            likely = [*commits[:1], *commits[-1:], graph.root]
        found[family, blessing] = [c for c in likely if c and c in graph.parents] or [repository.head]
    return {name: found[key] for name, key in keys.items()}


def _bisect(
    cases: Mapping[str, Judged], starts: Mapping[str, list[str]], graph: Graph, record: _Record
) -> dict[str, _Trace]:
    traces, open_cases = {}, set(cases)
    first = {commit for each in starts.values() for commit in each}
    while open_cases:
        wanted: dict[str, set[str]] = defaultdict(set)
        for name in open_cases:
            search = Bisection(graph, record.states[name], partial(record.replays, name))
            if trace := _trace(search, cases[name], starts[name]):
                traces[name] = trace
            for commit in search.wanted:
                wanted[commit].add(name)
        open_cases = set().union(*wanted.values())
        # Take the coarsest bisection points first, so that each commit is built once for all its cases.
        urgency = {commit: (commit in first, graph.rank(commit)) for commit in wanted}
        most = max(urgency.values(), default=None)
        for commit in sorted(commit for commit in wanted if urgency[commit] == most):
            record.emit(commit, wanted[commit], graph)
    return traces


def _trace(search: Bisection, case: Judged, starts: Sequence[str]) -> _Trace | None:
    pinned = case.pin and deciding(case.pin.content, case.exact)
    for start in starts:
        if not search.knows(start):
            return None
        if search.states[start] == pinned:
            return _Trace(search.moves(search.graph.path_from(start), since=pinned), start, start)
    # Pins may have been committed ahead of their sources.
    line = search.graph.path_from(starts[0])
    moves = search.moves(line, since=pinned)
    met = (commit for commit, state in search.states.items() if state == pinned and commit in line.index)
    return _Trace(moves, starts[0], next(met, None))


def _lasting(graph: Graph, record: _Record, case: str, moves: list[Move]) -> list[Move]:
    """Drops each edit that a later move undid, together with that move, if other moves remain."""

    def undoes(late: Move, early: Move) -> bool:
        is_alone = all(move.before in graph.parents[move.commit] for move in (early, late))
        is_reverted = is_alone and graph.is_whole_revert(late.commit, early.commit)
        return is_reverted or record.replays(case, late, [(early.commit, early.before)])

    kept = list(moves)
    for early, late in combinations(moves, 2):
        if len(kept) > 2 and early in kept and late in kept and undoes(late, early):
            kept = [move for move in kept if move not in (early, late)]
    return kept


def _culprit(
    run: Run,
    repository: Repository,
    record: _Record,
    cases: Mapping[str, Judged],
    moves: Mapping[str, Move],
    extent: Extent,
) -> Culprit:
    judged, texts = [], dict[str, Artifact | str]()
    for name, move in sorted(moves.items()):
        old, new = (record.outcomes.get((name, commit)) for commit in (move.before, move.commit))
        pin = as_pin(old) if old else None
        found = status(pin.content if pin else None, new.content if new else None)
        judged.append(Judged(name, found, pin, new, cases[name].exact))
        if old and old.artifact:
            texts[name] = old.artifact if name in run.plan.tasks else "the case is gone, and its kind with it"
    move = next(iter(moves.values()))
    commit = None if move.commit == WORKING_TREE else describe(repository, move.commit)
    if commit and move.merged_by and not commit.pull_request:
        commit = replace(commit, pull_request=describe(repository, move.merged_by).pull_request)
    skipped = tuple(describe(repository, each) for each in move.skipped)
    why = {each: record.broken[each] for each in move.skipped}
    explanation = explain(replace(run, verdict=Verdict(judged)), at_hand(run, texts))
    return Culprit(commit, skipped, why, with_evidence(explanation, run.project.llvm, run.session, extent))
