"""The commits that lead to HEAD, and the paths through them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from harness.history.git import GitError, Repository, git
from harness.history.revspec import automatic_merge

WORKING_TREE = "uncommitted"
"""The name of the working tree, which the graph treats as a child of HEAD."""

_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)$")


@dataclass(frozen=True)
class Commit:
    sha: str
    author: str
    date: str
    subject: str
    pull_request: int | None


def describe(repository: Repository, sha: str) -> Commit:
    fields = git(
        repository.top, "log", "-1", "--encoding=UTF-8", "--format=%aN <%aE>%x00%as%x00%s", sha, "--"
    )
    author, date, subject = fields.split("\0")
    number = _PULL_REQUEST.search(subject)
    return Commit(sha, author, date, subject, int(number[1] or number[2]) if number else None)


@dataclass(frozen=True)
class Join:
    """A merge commit that is not what git would have made by itself."""

    automatic: str | None  # The revision that git would have made, if it can say.
    is_clean: bool


class Graph:
    def __init__(self, repository: Repository) -> None:
        self._top = repository.top
        lines = git(self._top, "rev-list", "--parents", "--topo-order", "--reverse", repository.head, "--")
        self.parents = {commit: rest for commit, *rest in map(str.split, lines.split("\n"))}
        self.parents[WORKING_TREE] = [repository.head]
        self.depth: dict[str, int] = {}
        for commit, parents in self.parents.items():
            self.depth[commit] = 1 + max((self.depth[parent] for parent in parents), default=0)
        self.root = repository.head
        while self.parents[self.root]:
            self.root = self.parents[self.root][0]

        reverts = git(
            self._top, "log", "--grep=This reverts commit", "--format=%x00%H%n%b", repository.head, "--"
        )
        self.reverted_by = {
            reverted: entry.partition("\n")[0]
            for entry in reverts.split("\0")
            for reverted in re.findall("This reverts commit ([0-9a-f]{40,})", entry)
        }
        # Thousands of cases ask for the same few paths.
        self.path_from, self.side = cache(self._path_from), cache(self._side)
        self.join, self.fork, self._edits = cache(self._join), cache(self._fork), cache(self._patch)
        self.trees: dict[str, tuple[str, str]] = {}  # The commit and the tree of each made-up revision.

    def _join(self, merge: str) -> Join | None:
        if len(self.parents[merge]) == 2:
            with suppress(GitError):
                tree, conflicts = automatic_merge(self._top, *self.parents[merge])
                if not conflicts and tree == git(self._top, "rev-parse", f"{merge}^{{tree}}"):
                    return None
                name = f"{merge} as git would make it"
                self.trees[name], self.depth[name] = (merge, tree), self.depth[merge]
                return Join(name, not conflicts)
        return Join(None, False)

    def _fork(self, one: str, other: str) -> str | None:
        with suppress(GitError):
            return git(self._top, "merge-base", one, other)
        return None

    def is_whole_revert(self, late: str, early: str) -> bool:
        """Whether `late` undoes all of `early`. A partial revert has the same message, so compare patches."""
        if self.reverted_by.get(early) != late or not self.parents[early]:
            return False
        return self._edits(self.parents[early][0], early) == self._edits(late, self.parents[late][0])

    def _patch(self, old: str, new: str) -> list[str]:
        """The patch without line numbers and blob ids, which unrelated commits change."""
        lines = git(self._top, "diff-tree", "-r", "--patch", "--text", "--unified=0", old, new).split("\n")
        return [line for line in lines if not line.startswith(("index ", "@@"))]

    def _path_from(self, start: str) -> CommitPath:
        """The path from `start` to the working tree, along first parents where possible."""
        before: dict[str, str | None] = {start: None}
        for commit, parents in self.parents.items():
            if parent := next((each for each in parents if each in before), None):
                before[commit] = parent
        commits = [WORKING_TREE]
        while parent := before[commits[-1]]:
            commits.append(parent)
        return CommitPath(commits[::-1], self)

    def _side(self, tip: str, apart_from: tuple[str, ...]) -> CommitPath | None:
        """A merged branch, from where it began. None if it has no commit of its own."""
        own = git(
            self._top, "rev-list", "--first-parent", tip, *(f"^{each}" for each in apart_from), "--"
        ).split()
        return CommitPath([*self.parents[own[-1]][:1], *reversed(own)], self) if own else None

    def rank(self, commit: str) -> int:
        """The largest power of two that divides the commit's depth.

        Every search splits its range at the commit of highest rank, so overlapping searches share checkouts:
        depths 3 to 13 and 5 to 11 both split at 8.
        """
        return self.depth[commit] & -self.depth[commit]


class CommitPath:
    """Commits of which each is a parent of the next."""

    def __init__(self, commits: list[str], graph: Graph) -> None:
        self.commits = commits
        self.index = {commit: at for at, commit in enumerate(commits)}
        self._graph = graph
        self.between = cache(self._between)

    def _between(self, low: int, high: int) -> list[int]:
        """The positions between two others, with the best place to split first."""
        return sorted(range(low + 1, high), key=lambda at: -self._graph.rank(self.commits[at]))
