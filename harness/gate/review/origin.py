"""Where a run comes from: its commit, its branch or pull request, and who wrote it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from harness.gate.review.api_models import Origin
from harness.gate.review.base import BasePins
from harness.history import ci
from harness.history.git import GitError, Repository, git
from harness.history.provenance import author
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

    authors = set(_commit_authors(repository, base.commit) if base else ())
    if dirty:
        authors.update(written_by(author(project.root)))
    if context.author_login:
        authors.add(f"login:{context.author_login}")

    title = git(top, "log", "-1", "--format=%s", repository.head, "--")
    with suppress(GitError):
        title = git(top, "log", "-1", "--format=%s", "--end-of-options", head, "--")
    return Origin(
        title=words(title, 300),
        head=head,
        checked_out=repository.head,
        base=base.commit if base else None,
        branch=words(context.branch or git(top, "branch", "--show-current"), 300) or None,
        pull_request=context.pull_request,
        ci_url=context.url,
        trunk=trunk,
        dirty=dirty,
        authors=sorted(authors),
        goldens=words(goldens.as_posix(), 2000) if goldens else "",
    )


def written_by(addresses: str, message: str = "") -> Iterator[str]:
    """The `email:` identities of a commit's author, and of the co-authors that its message names."""
    for line in (addresses, *_CO_AUTHOR.findall(message)):
        yield from (f"email:{words(word, 290)}" for word in _BETWEEN_ADDRESSES.split(line) if "@" in word)


def _commit_authors(repository: Repository, base: str) -> Iterator[str]:
    """Whoever merges has written the change only if the merge has lines that no parent has."""
    # With --cc, git prints a patch for merges, so the other commits are asked for apart.
    for options in (("--no-merges",), ("--merges", "--cc", "--no-ext-diff")):
        fields = "--format=%x00%ae %aE%x00%B%x00"
        parts = git(repository.top, "log", *options, fields, repository.head, f"^{base}", "--").split("\0")
        for addresses, message, patch in zip(parts[1::3], parts[2::3], parts[3::3], strict=False):
            if "--no-merges" in options or "\n++" in patch.replace("\n+++ ", ""):
                yield from written_by(addresses, message)


def words(text: str, most: int) -> str:
    """At most that many characters of the text, with escapes for the bytes that JSON cannot carry."""
    return text.encode(errors="backslashreplace").decode()[:most]
