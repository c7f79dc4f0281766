"""What the CI's environment says about the run."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.errors import GoldenError
from harness.history.git import GitError, Repository
from harness.history.revspec import fetch_command, is_ancestor, merge_base, parents, resolve


@dataclass(frozen=True)
class Context:
    base: str | None = None  # None on a push.
    head: str | None = None  # The commit that a status belongs to.
    checked_out: str | None = None  # For a pull request, a temporary merge of the head into the base.
    branch: str | None = None
    pull_request: int | None = None  # None in a merge queue, where a commit may hold several.
    author_login: str | None = None  # Who opened the pull request. Whoever starts a job is no author.
    repository: str | None = None
    is_trunk: bool = False
    url: str | None = None  # Of the CI's run.
    pipeline: int | None = None  # It grows with each push, and stays the same when a job is run again.
    target: tuple[str, ...] = ()  # Revisions that name the branch which a pull request goes into, best first.


def context() -> Context:
    variables = {name: value for name, value in os.environ.items() if value}
    if variables.get("GITHUB_ACTIONS") == "true":
        return _github(variables)
    return _gitlab(variables) if variables.get("GITLAB_CI") == "true" else Context()


def base_and_tip(repository: Repository, revision: str) -> tuple[str, str]:
    """The commit where this branch left `revision`, and the commit that the branch is to be merged into.

    In a pull request's job, the base is always on the pull request's target branch. After a change of target
    GitHub may keep the old merge commit, whose first parent is on the old target and may be unreviewed.
    """
    base, tip, job = merge_base(repository, revision), resolve(repository, revision), context()
    if not job.target or repository.head not in (job.head, job.checked_out):
        return base, tip
    for name in job.target:
        try:
            target = resolve(repository, name)
        except GoldenError:
            continue
        is_behind = is_ancestor(replace(repository, head=tip), target)  # The event may name an older commit.
        return merge_base(replace(repository, head=base), target), tip if is_behind else target
    raise GoldenError(
        "the clone lacks the branch that this pull request goes into. "
        f"Run: {fetch_command(repository, job.target[0])}"
    )


def _github(variables: Mapping[str, str]) -> Context:
    repository, run = variables.get("GITHUB_REPOSITORY"), variables.get("GITHUB_RUN_ID")
    server, ref = variables.get("GITHUB_SERVER_URL", "https://github.com"), variables.get("GITHUB_REF", "")
    found = Context(
        head=variables.get("GITHUB_SHA"),
        checked_out=variables.get("GITHUB_SHA"),
        branch=ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None,
        repository=repository,
        url=f"{server}/{repository}/actions/runs/{run}" if repository and run else None,
        pipeline=_number(run),
    )
    name, file = variables.get("GITHUB_EVENT_NAME"), variables.get("GITHUB_EVENT_PATH", "")
    if name not in ("pull_request", "merge_group", "push"):
        return found
    try:
        return _with_event(found, name, json.loads(Path(file).read_bytes()))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GoldenError(
            f"GITHUB_EVENT_PATH ({file!r}) holds no {name} event: {type(error).__name__}: {error}. "
            "In a container, mount that file."
        ) from None


def _with_event(found: Context, name: str, event: Any) -> Context:
    if name == "push":
        return replace(found, is_trunk=found.branch == str(event["repository"]["default_branch"]))
    if name == "merge_group":
        return replace(found, base=event[name]["base_sha"], head=event[name]["head_sha"])
    request = event[name]
    head, into = request["head"]["sha"], request["base"].get("ref")
    branches = (f"refs/remotes/origin/{into}", f"refs/heads/{into}") if into else ()
    return replace(
        found,
        base=_merged_into(found.checked_out, head) or request["base"]["sha"],
        head=head,
        branch=request["head"]["ref"],
        pull_request=int(request["number"]),
        author_login=request["user"]["login"] if request["user"] else None,
        target=(*branches, request["base"]["sha"]),
    )


def _merged_into(merge: str | None, head: str) -> str | None:
    """The first parent of GitHub's merge commit.

    The event's base can be older, and the trunk's changes since then would count as the pull request's.
    """
    with suppress(GitError):
        if merge and merge != head and (both := parents(Path.cwd(), merge))[1:] == [head]:
            return both[0]
    return None


def _gitlab(variables: Mapping[str, str]) -> Context:
    get = variables.get
    branch, is_push = get("CI_COMMIT_BRANCH"), get("CI_PIPELINE_SOURCE") == "push"
    return Context(
        # Only a pipeline for a merged result has the SHAs of the two branches.
        base=get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        head=get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or get("CI_COMMIT_SHA"),
        checked_out=get("CI_COMMIT_SHA"),
        branch=get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") or branch,
        pull_request=_number(get("CI_MERGE_REQUEST_IID")),
        repository=get("CI_PROJECT_PATH"),
        is_trunk=is_push and branch is not None and branch == get("CI_DEFAULT_BRANCH"),
        url=get("CI_JOB_URL"),
        pipeline=_number(get("CI_PIPELINE_ID")),
    )


def _number(value: str | None) -> int | None:
    return int(value) if value and value.isdecimal() else None
