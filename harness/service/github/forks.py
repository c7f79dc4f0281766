"""Checking a run that a fork's own code wrote. Every fact that GitHub knows is taken from GitHub."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from harness.errors import GoldenError
from harness.gate.review.api_models import MAX_COMMITS, ForkUpload, Origin, RunCommit, RunUpload
from harness.gate.review.origin import all_authors, run_commit, words, written_by
from harness.outcomes import encoded, sha256
from harness.pins import file
from harness.pins.file import FamilyPins
from harness.pins.three_way import differing, merged, picked
from harness.pins.upgrades import has_older_digests
from harness.project import config
from harness.service.github.answers import Comparison, GitHubCommit, PullRequest, Reference
from harness.service.github.rest import GitHub
from harness.service.github.snapshots import Snapshots
from harness.service.github.trunk_history import TrunkHistory

_AGAIN = "Update the pull request, so that its job runs again."


class _Commits(NamedTuple):
    common: str  # Where the pull request left the trunk.
    base: str  # What the job merged it into.
    head: str
    tip: str  # Of the trunk, now.


def verified(
    github: GitHub, repository: str, upload: ForkUpload, pin_texts: Iterable[bytes]
) -> tuple[RunUpload, TrunkHistory]:
    """The run, with its origin as GitHub tells it, and the trunk that it goes into."""
    claimed, head = upload.run.origin, upload.head
    upload.check_claims(claimed)
    pull, api = _pull_request(github, repository, upload), f"/repos/{repository}"
    tip = github.get(Reference, f"{api}/git/ref/heads/{quote(pull.base.ref)}").object.sha
    pages = list(github.pages(Comparison, f"{api}/compare/{tip}...{head}"))
    common = pages[0].merge_base_commit.sha
    if common == head:
        raise GoldenError(f"{head[:10]} is on the trunk already, so a fork's run cannot count for it.")

    def merge_base(one: str, other: str) -> str:
        return github.get(Comparison, f"{api}/compare/{one}...{other}", per_page="1").merge_base_commit.sha

    # The trunk may have moved since the job, so any of its commits from `common` on may be the base.
    base = claimed.base
    if not base or (base != tip and (merge_base(base, tip), merge_base(base, head)) != (base, common)):
        raise GoldenError(f"the run's base {base} is not where #{pull.number} goes. {_AGAIN}")
    snapshots = Snapshots(github, repository, upload.folder, pin_texts)
    merge = claimed.checked_out
    if merge != head and not (
        merge and [each.sha for each in snapshots.commit(merge).parents] == [base, head]
    ):
        raise GoldenError(f"the run is of {merge}, which is no merge of #{pull.number}. {_AGAIN}")
    commits = _Commits(common, base, head, tip)
    goldens = _checked_folder(snapshots, commits, upload)
    _check_pins(snapshots, commits, upload.run)

    written = [_run_commit(snapshots, commit) for page in pages for commit in page.commits][::-1]
    origin = Origin(
        title=words(snapshots.commit(head).message.partition("\n")[0], 300),
        head=head,
        checked_out=merge,
        base=base,
        branch=words(f"{upload.head_repository}:{pull.head.ref}", 300),
        pull_request=pull.number,
        ci_url=upload.ci_url,
        pipeline=upload.pipeline,
        dirty=claimed.dirty,
        authors=all_authors(written, [f"login:{pull.user.login}"] if pull.user else []),
        commits=written[:MAX_COMMITS],
        reasons=claimed.reasons,
        goldens=goldens,
    )
    return upload.run.model_copy(update={"origin": origin}), TrunkHistory(snapshots, tip)


def _pull_request(github: GitHub, repository: str, upload: ForkUpload) -> PullRequest:
    """The event lists no pull request for a fork, so it is found by its branch."""
    branch = f"{upload.head_repository.partition('/')[0]}:{upload.head_branch}"
    found = {
        pull.number: pull
        for page in github.pages(list[PullRequest], f"/repos/{repository}/pulls", state="open", head=branch)
        for pull in page
        if pull.head.sha == upload.head
        and pull.head.repo
        and pull.head.repo.full_name == upload.head_repository
    }
    if not found:
        raise GoldenError(
            f"{repository} has no open pull request from {branch} at {upload.head[:10]}. "
            "If it has a later commit, that commit's run counts."
        )
    if not (pull := found.get(claimed := upload.run.origin.pull_request or 0)):
        raise GoldenError(f"the run claims pull request #{claimed}, but it is of #{min(found)}. {_AGAIN}")
    # A status belongs to the commit. One earned against an old branch would pass it into the trunk too.
    if not pull.base.repo or pull.base.ref != pull.base.repo.default_branch:
        raise GoldenError(
            f"#{pull.number} goes into {pull.base.ref}, and a fork is gated only for the default branch. "
            "Push it to a branch of the repository."
        )
    return pull


def _checked_folder(snapshots: Snapshots, commits: _Commits, upload: ForkUpload) -> str:
    folder = picked(*map(snapshots.goldens, (commits.common, commits.base, commits.head)))
    if not folder:
        raise GoldenError(
            f"the pull request has no {config.FILE} in {upload.folder!r}. Give `golden upload` its --folder."
        )
    if (claimed := upload.run.origin.goldens) != folder:
        raise GoldenError(
            f"the run has pins from {claimed!r}, but the repository's are in {folder!r}. {_AGAIN}"
        )
    return folder


def _check_pins(snapshots: Snapshots, commits: _Commits, run: RunUpload) -> None:
    listings = [snapshots.pin_files(commit) for commit in commits]
    for family in sorted({*run.pins, *run.base_pins}.union(*listings[:3])):
        at_common, at_base, at_head, at_tip = (listing.get(family) for listing in listings)
        base = result = snapshots.pins(family, at_base)
        if at_head != at_common:
            common = base if at_common == at_base else snapshots.pins(family, at_common)
            head = file.parse(family, snapshots.text(at_head), at_head.path) if at_head else None
            result = merged(common, base, head)
            # The run's base may be from before a revert, and hide that the change is being made again.
            tip = base if at_tip == at_base else snapshots.pins(family, at_tip)
            if differing(common, head) & differing(base, tip):
                raise GoldenError(f"the trunk has changed the same pins of {family} since the run. {_AGAIN}")
            if base and _is_outdated(family, base, result, run):
                raise GoldenError(
                    f"the run says that an earlier release wrote the trunk's {family}.pins, and a fork may "
                    "not update that. Have a maintainer run `rebless` on the trunk, and then rebase."
                )
        for side, pinned, digests in (("base", base, run.base_pins), ("pull request", result, run.pins)):
            if digests.get(family) != (sha256(encoded(file.render(family, pinned))) if pinned else None):
                raise GoldenError(f"the run's {family}.pins is not what the {side} has. {_AGAIN}")


def _is_outdated(family: str, base: FamilyPins, result: FamilyPins | None, run: RunUpload) -> bool:
    """Updating such a file needs no review, so a fork could pass off any rule or digest as an update."""
    rules = run.rules.get(family, result.rules if result else {})
    return family in run.former_rules or has_older_digests(base.rules, rules)


def _run_commit(snapshots: Snapshots, each: GitHubCommit) -> RunCommit:
    authors: list[str] = []
    if len(each.parents) < 2 or _has_pins_of_its_own(snapshots, each):
        authors += written_by(each.commit.author.email if each.commit.author else "", each.commit.message)
        if each.author and each.author.login:
            authors.append(f"login:{each.author.login}")
    return run_commit(each.sha, [parent.sha for parent in each.parents], authors)


def _has_pins_of_its_own(snapshots: Snapshots, merge: GitHubCommit) -> bool:
    """Whoever merges has written a change only if the merge has a pin line that no parent has."""
    parents = [snapshots.pin_files(parent.sha) for parent in merge.parents]
    for family, entry in snapshots.pin_files(merge.sha).items():
        theirs = [files[family] for files in parents if family in files]
        if entry not in theirs:
            own, *inherited = (set(snapshots.text(each).split("\n")) for each in (entry, *theirs))
            if own.difference(*inherited):
                return True
    return False
