"""Bringing one status or comment up to date. It is safe to repeat, from any point."""

from harness.outcomes import sha256
from harness.service.github import posts
from harness.service.github.answers import Comment, CommitStatus, User
from harness.service.github.rest import GitHub, GitHubError
from harness.service.outbox import IN_DOUBT, Lease
from harness.service.settings import Settings


def deliver(github: GitHub, settings: Settings, lease: Lease) -> None:
    if lease.repository:
        (_status if lease.kind == "status" else _comment)(github, settings, lease, lease.repository)


def _status(github: GitHub, settings: Settings, lease: Lease, repository: str) -> None:
    with lease.database.read() as connection:
        if not (run := posts.run_of_commit(connection, lease.project, lease.target)):
            return
        status = posts.status(connection, settings, repository, run)
    digest = sha256(f"{repository} {status.model_dump_json()}".encode())
    if lease.last_sent == digest:
        return
    if lease.last_sent != IN_DOUBT or _shown(github, repository, lease.target, status.context) != status:
        lease.before_posting()
        github.send(CommitStatus, "POST", f"/repos/{repository}/statuses/{lease.target}", status.model_dump())
    lease.last_sent = digest


def _shown(github: GitHub, repository: str, commit: str, context: str) -> CommitStatus | None:
    newest_first = github.pages(list[CommitStatus], f"/repos/{repository}/commits/{commit}/statuses")
    return next((each for page in newest_first for each in page if each.context == context), None)


def _comment(github: GitHub, settings: Settings, lease: Lease, repository: str) -> None:
    with lease.database.read() as connection:
        run = posts.run_of_pull_request(connection, lease.project, int(lease.target))
        if not (run and (run.changes or lease.last_sent)):
            return
        body = posts.comment(connection, settings, run)
    issues = f"/repos/{repository}/issues"
    ours = _recorded(github, issues, lease) or _searched(github, issues, lease)
    if ours and ours.body != body:
        lease.before_posting()
        github.send(Comment, "PATCH", f"{issues}/comments/{ours.id}", {"body": body})
    elif not ours and run.changes:
        lease.before_posting()
        ours = github.send(Comment, "POST", f"{issues}/{lease.target}/comments", {"body": body})
    lease.last_sent, lease.comment_id = sha256(body.encode()), str(ours.id) if ours else None


def _recorded(github: GitHub, issues: str, lease: Lease) -> Comment | None:
    try:
        return github.get(Comment, f"{issues}/comments/{lease.comment_id}") if lease.comment_id else None
    except GitHubError as error:
        if error.status != 404:
            raise
        return None


def _searched(github: GitHub, issues: str, lease: Lease) -> Comment | None:
    """Finds our comment by its marker. Anyone can write that, so its author must be us too."""
    marked = [
        comment
        for page in github.pages(list[Comment], f"{issues}/{lease.target}/comments")
        for comment in page
        if comment.body.startswith(posts.marker(lease.project))
    ]
    we = github.get(User, "/user") if marked else None
    return next((comment for comment in marked if comment.user == we), None)
