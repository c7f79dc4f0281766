"""Who wrote each change, so that nobody approves their own.

A change's authors are the people whose commits introduced it. An upload names everyone who wrote a commit
since the base, and earlier runs narrow that down. Say one person pushes drift to the trunk, and another then
pushes something unrelated. Both runs hold the drift, but the second adds no author to it, because a run of
one of its ancestors already held it. Authors are only ever added, and pruning keeps them.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

from sqlalchemy import Connection, func, literal, or_, select

from harness.errors import GoldenError
from harness.gate.review.api_models import Origin
from harness.outcomes import sha256
from harness.pins.db.connection import among, insert
from harness.service import accounts, stored_evidence
from harness.service.errors import Forbidden
from harness.service.models import (
    AuthorSetRow,
    ChangeAuthorRow,
    ChangeRow,
    IdentityRow,
    RunAuthorRow,
    RunChangeRow,
    RunRow,
)


def record(
    connection: Connection,
    project: str,
    run: int,
    origin: Origin,
    uploader: str | None,
    inherited: Container[str] = (),
) -> None:
    """Notes the authors of a new run and of its changes. `inherited` has the cases that drift at its base."""
    # Running the gate on somebody's commits makes nobody an author. Running it on one's own edits does.
    editor = {f"account:{uploader}"} if uploader and origin.dirty else set()
    everyone = accounts.identities(origin.authors) | editor
    if not everyone:
        return
    rows = [{"run_id": run, "identity": identity} for identity in sorted(everyone)]
    connection.execute(insert(connection, RunAuthorRow), rows)
    if not (changes := _held(connection, run)):
        return

    runs = _runs_of_ancestors(connection, project, run, origin)
    nearest = next((each.sha for each in origin.commits if each.sha in runs), None)
    before, at_base = (_held(connection, runs[sha]) if sha in runs else {} for sha in (nearest, origin.base))
    recent = everyone - _only_until(origin, nearest)
    # A run with a fault, such as a crash, may have hidden a change that its commit already had.
    was_all_seen = origin.trunk and nearest and not stored_evidence.faults(connection, runs[nearest])
    by_everyone, by_recent = list[int](), list[int]()
    for subject, (change, pinned) in changes.items():
        earlier = before.get(subject)
        if (change, pinned) in (earlier, at_base.get(subject)) or (subject in inherited and not pinned):
            continue
        # On a branch, an earlier commit may have prepared a change that a later one switches on.
        is_recent = earlier[0] == change if earlier else was_all_seen
        (by_recent if is_recent else by_everyone).append(change)
    _add(connection, by_everyone, everyone)
    _add(connection, by_recent, recent)


def _held(connection: Connection, run: int) -> dict[str, tuple[int, bool]]:
    """By subject, the run's change and whether its pins have that already."""
    query = select(ChangeRow.subject, ChangeRow.id, RunChangeRow.pinned).join(RunChangeRow)
    rows = connection.execute(query.where(RunChangeRow.run_id == run))
    return {subject: (change, pinned) for subject, change, pinned in rows}


def _runs_of_ancestors(connection: Connection, project: str, run: int, origin: Origin) -> dict[str, int]:
    """By commit, the latest complete run of the base and of each commit that comes before this run's work."""
    commits = {origin.base or "", *(each.sha for each in origin.commits)}
    if not origin.dirty:
        commits -= {origin.head, origin.checked_out}
    query = select(RunRow.head, func.max(RunRow.id)).group_by(RunRow.head)
    query = query.where(RunRow.project == project, RunRow.complete, RunRow.id != run)
    if origin.pull_request:  # A run of a bare branch could not name the pull request's author.
        query = query.where(or_(RunRow.trunk, RunRow.pull_request.is_not(None)))
    rows = connection.execute(query.where(among(connection, RunRow.head, commits)))
    return {head: number for head, number in rows if head}


def _only_until(origin: Origin, commit: str | None) -> set[str]:
    """The addresses that wrote `commit` or its ancestors, and nothing since."""
    ancestors, earlier, later = {commit}, set[str](), set[str]()
    for each in origin.commits:  # Children come before their parents.
        if each.sha in ancestors:
            ancestors.update(each.parents)
        (earlier if each.sha in ancestors else later).update(accounts.identities(each.authors))
    # A login may also be that of the pull request's author.
    return {each for each in earlier - later if not (origin.pull_request and each.startswith("login:"))}


def _add(connection: Connection, change_ids: Sequence[int], identities: Iterable[str]) -> None:
    if not (change_ids and (names := sorted(identities))):
        return
    key = sha256(ascii(names).encode())
    rows = [{"key": key, "identity": name} for name in names]
    connection.execute(insert(connection, AuthorSetRow).on_conflict_do_nothing(), rows)
    changes = select(literal(key), ChangeRow.id).where(among(connection, ChangeRow.id, change_ids))
    added = insert(connection, ChangeAuthorRow).from_select(["authors", "change_id"], changes)
    connection.execute(added.on_conflict_do_nothing())


def is_author(connection: Connection, account: str, change_ids: Sequence[int]) -> bool:
    """Whether the account wrote any of the changes."""
    if not change_ids:
        return False
    identities = accounts.identities_of(connection, account)
    sets = select(AuthorSetRow.key).where(AuthorSetRow.identity.in_(identities))
    # One range of the index for each set is far cheaper than one look-up for each change.
    near = select(ChangeAuthorRow.change_id).where(
        ChangeAuthorRow.authors.in_(sets), ChangeAuthorRow.change_id.between(min(change_ids), max(change_ids))
    )
    with connection.execute(near) as rows:
        return not set(change_ids).isdisjoint(rows.scalars())


def refuse_own_change(connection: Connection, account: str, change_ids: Sequence[int]) -> None:
    if is_author(connection, account, change_ids):
        raise Forbidden(f"{account} is an author of this change. Ask another reviewer to approve it.")
    if not accounts.has_address(connection, account):
        raise GoldenError(
            f"{account} lists no email address, so the server cannot tell whether they wrote this change. "
            f"Have an operator run: golden admin account {account} --email ADDRESS"
        )


def of_runs(connection: Connection, run_ids: Iterable[int]) -> Mapping[int, list[str]]:
    """Who wrote each run's commits: their accounts, or else their addresses and logins."""
    query = select(RunAuthorRow.run_id, RunAuthorRow.identity, IdentityRow.account).outerjoin(
        IdentityRow, IdentityRow.identity == RunAuthorRow.identity
    )
    names: dict[int, set[str]] = defaultdict(set)
    rows = connection.execute(query.where(among(connection, RunAuthorRow.run_id, run_ids)))
    for run, identity, account in rows:
        names[run].add(account or identity.partition(":")[2])
    return {run: sorted(each) for run, each in names.items()}
