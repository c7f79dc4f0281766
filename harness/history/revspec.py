"""Turning the revisions that users name into commits, and finding where a branch began."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import GoldenError
from harness.history.git import GitError, Repository, git
from harness.wording import listed


def resolve(repository: Repository, revision: str) -> str:
    """The full SHA of the commit that a user named."""
    with suppress(GitError):
        # In two steps, since a suffix would become a part of a search such as `:/text`.
        found = git(repository.top, "rev-parse", "--verify", "--end-of-options", revision)
        if re.fullmatch("[0-9a-f]+", found):
            return git(repository.top, "rev-parse", "--verify", f"{found}^{{commit}}")
    if _range(revision):
        raise GoldenError(f"this clone has no commit {revision!r}, which is a range. Name one end of it.")
    fetch = fetch_command(repository, revision)
    raise GoldenError(f"this clone has no commit {revision!r}. Check the name, or run: {fetch}")


def ends(repository: Repository, base: str, head: str | None, merge: bool) -> tuple[str, str | None]:
    """The commits that `BASE [HEAD]`, `BASE..HEAD` or `BASE...HEAD` name, as `git diff` reads them."""
    if not (span := _range(base)):
        return resolve(repository, base), None if head is None else resolve(repository, head)
    if head is not None:
        raise GoldenError(f"{base!r} names both revisions already. Leave out {head!r}.")
    left, right = span[1] or "HEAD", resolve(repository, span[3] or "HEAD")
    if span[2] == "..." and not merge:
        return merge_base(replace(repository, head=right), left), right
    return resolve(repository, left), right


def _range(revision: str) -> re.Match[str] | None:
    """Dots in a search, such as `:/wait...` or `main^{/wait...}`, make no range."""
    return re.fullmatch(r"((?:[^:{]|\{[^}]*\})*?)(\.\.\.?)(.*)", revision)


def merge_base(repository: Repository, revision: str) -> str:
    """Where the history of HEAD parts from that of `revision`."""
    commit = resolve(repository, revision)
    try:
        base = git(repository.top, "merge-base", repository.head, commit)
    except GitError:
        base = None
    # If a shallow clone lacks commits between this base and either tip, the true base may be among them.
    if base and (
        base in (commit, repository.head) or not is_cut(repository, repository.head, commit, f"^{base}")
    ):
        return base
    if repository.is_shallow():
        raise GoldenError(
            f"the clone is too shallow to show where this branch left {revision!r}. "
            f"Run: {fetch_command(repository)}"
        )
    raise GoldenError(f"{revision!r} shares no history with this branch. Name the branch that it came from.")


def merged_tree(repository: Repository, base: str, head: str, apart_from: Path) -> str:
    """The tree that merging two commits gives. Conflicts in the folder `apart_from` do not matter."""
    merge_base(replace(repository, head=head), base)
    tree, names = automatic_merge(repository.top, base, head)
    if conflicts := [n for n in names if not (repository.top / n).is_relative_to(apart_from.resolve())]:
        raise GoldenError(
            f"the merge has conflicts in {listed(conflicts)}. Merge or rebase, and resolve them."
        )
    return tree


def automatic_merge(top: Path, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The tree that git makes by itself, and the files in which it leaves conflicts."""
    try:
        answer = git(top, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    except GitError as error:
        if "\0" not in (answer := error.output):
            raise GitError(f"{error}\n--merge needs git 2.38 or later.") from None
    tree, *names = filter(None, answer.split("\0"))
    return tree, names


def is_ancestor(repository: Repository, commit: str) -> bool:
    """Whether `commit` is the head or one of its ancestors."""
    try:
        git(repository.top, "merge-base", "--is-ancestor", "--end-of-options", commit, repository.head)
    except GitError:
        return False
    return True


def is_cut(repository: Repository, *commits: str) -> bool:
    """Whether the range has a commit whose parents a shallow clone left out."""
    if not repository.is_shallow():
        return False
    roots = git(repository.top, "rev-list", "--max-parents=0", *commits, "--").split()
    return any(parents(repository.top, root) for root in roots)


def parents(folder: Path, commit: str) -> list[str]:
    """The parents as the commit itself lists them, which works in a shallow clone too."""
    header = git(folder, "cat-file", "commit", "--end-of-options", commit).partition("\n\n")[0]
    return re.findall("^parent ([0-9a-f]+)$", header, re.MULTILINE)


def fetch_command(repository: Repository, revision: str = "HEAD") -> str:
    """The command that fetches `revision` and its whole history."""
    remotes = git(repository.top, "remote").split()
    remote = "origin" if "origin" in remotes or not remotes else remotes[0]
    name = re.split("[~^]", revision)[0].removeprefix("refs/remotes/")
    first, _, branch = name.partition("/")
    if first in remotes and branch:
        remote, wanted = first, [f"+refs/heads/{branch}:refs/remotes/{name}"]
    elif re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
        wanted = [name]
    elif re.fullmatch(r"HEAD|[0-9a-f]{7,}|\W.*|.*(?:[\s:?*\[\\]|\.\.|@\{).*|", name):
        wanted = []
    else:
        wanted = [f"{name}:{name}"]
    options = ["--unshallow"] if repository.is_shallow() else []
    return shlex.join(["git", "fetch", *options, remote, *wanted])
