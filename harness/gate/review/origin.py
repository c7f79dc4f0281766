"""Where a run comes from: its commit, its branch or pull request, and who wrote it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from harness.errors import GoldenError
from harness.gate.review.api_models import (
    LONGEST_REASON,
    MAX_AUTHORS,
    MAX_COMMITS,
    MAX_REASONS,
    Origin,
    RunCommit,
)
from harness.gate.review.base import BasePins
from harness.history import ci
from harness.history.git import GitError, Repository, git
from harness.history.pins import blessings_at
from harness.history.provenance import author
from harness.pins.goldens import Goldens
from harness.project.config import Project

_CO_AUTHOR = re.compile(r"^[ \t]*co-authored-by[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
_BETWEEN_ADDRESSES = re.compile(r"""[\s<>(),;:"]+""")


def origin(project: Project, base: BasePins | None, trunk: bool) -> Origin:
    repository = base.repository if base else Repository.of(project.root)
    if not repository:
        return Origin(title="This checkout", dirty=True)
    top, context = repository.top, ci.context()
    # A job may have checked out something other than what its event names.
    head = context.head if context.head and context.checked_out == repository.head else repository.head
    goldens = project.goldens.resolve().relative_to(top) if repository.holds(project.goldens) else None
    dirty = (
        not goldens
        or bool(git(top, "status", "--porcelain", "--untracked-files=no"))
        or bool(git(top, "status", "--porcelain", "--ignored", "-uall", "--", goldens))
    )

    commits = _commits(repository, base.commit) if base else []
    others = list(written_by(author(project.root))) if dirty else []
    if context.author_login:
        others.append(f"login:{context.author_login}")

    title = git(top, "log", "-1", "--format=%s", repository.head, "--")
    with suppress(GitError):
        title = git(top, "log", "-1", "--format=%s", "--end-of-options", head, "--")
    branch = context.branch or git(top, "branch", "--show-current")
    pushed = None
    with suppress(GitError):
        pushed = git(top, "show-ref", "--verify", "--hash", f"refs/remotes/origin/{branch}")
    return Origin(
        title=words(title, 300),
        head=head,
        checked_out=repository.head,
        base=base.commit if base else None,
        branch=words(branch, 300) or None,
        pull_request=context.pull_request,
        ci_url=context.url,
        pipeline=context.pipeline,
        pushed=pushed,
        trunk=trunk,
        dirty=dirty,
        authors=all_authors(commits, others),
        commits=commits[:MAX_COMMITS],
        reasons=_reasons(project, base) if base else [],
        goldens=words(goldens.as_posix(), 2000) if goldens else "",
    )


def written_by(addresses: str, message: str = "") -> Iterator[str]:
    """The `email:` identities of a commit's author, and of the co-authors that its message names."""
    for line in (addresses, *_CO_AUTHOR.findall(message)):
        yield from (f"email:{words(word, 290)}" for word in _BETWEEN_ADDRESSES.split(line) if "@" in word)


def all_authors(commits: Iterable[RunCommit], others: Iterable[str]) -> list[str]:
    """The list is never cut short, since whoever was left out could approve their own change."""
    return _within_limit({*others, *(each for commit in commits for each in commit.authors)})


def run_commit(sha: str, parents: list[str], authors: Iterable[str]) -> RunCommit:
    return RunCommit(sha=sha, parents=parents, authors=_within_limit(set(authors)))


def _within_limit(authors: set[str]) -> list[str]:
    if len(authors) > MAX_AUTHORS:
        raise GoldenError(
            f"the commits since the base name {len(authors):,} authors and co-authors, which is over the "
            f"limit of {MAX_AUTHORS:,}. Shorten the commit messages, or review the commits in parts."
        )
    return sorted(authors)


def _commits(repository: Repository, base: str) -> list[RunCommit]:
    """The commits since the base, children first."""

    def log(*options: str) -> list[str]:
        return git(repository.top, "log", *options, repository.head, f"^{base}", "--").split("\0")[1:]

    # Whoever merges has written a change only if the merge has lines that no parent has.
    merges = log("--merges", "--cc", "--no-ext-diff", "--format=%x00%H")
    only_merged = {each.split()[0] for each in merges if "\n++" not in each.replace("\n+++ ", "")}
    commits = []
    for entry in log("--topo-order", "--format=%x00%H %P%n%ae %aE%n%B"):
        shas, addresses, message = f"{entry}\n".split("\n", 2)
        sha, *parents = shas.split()
        commits.append(run_commit(sha, parents, () if sha in only_merged else written_by(addresses, message)))
    return commits


def _reasons(project: Project, base: BasePins) -> list[str]:
    """The reasons of the blessings that the base lacks, newest first."""
    goldens, records = Goldens(project.goldens), []
    for blessing in sorted(goldens.blessing_ids() - blessings_at(base.repository, base.commit)):
        with suppress(GoldenError):  # A reason is only shown, so a damaged record must not stop the run.
            records.append(goldens.read_blessing(blessing))
    records.sort(key=lambda record: record.time.timestamp(), reverse=True)
    return list(dict.fromkeys(words(record.reason, LONGEST_REASON) for record in records))[:MAX_REASONS]


def words(text: str, most: int) -> str:
    """At most that many characters of the text, with escapes for the bytes that JSON cannot carry."""
    return text.encode(errors="backslashreplace").decode()[:most]
