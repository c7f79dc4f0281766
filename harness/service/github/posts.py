"""What GitHub should show: which run counts, and in what words."""

from sqlalchemy import Connection, func, or_, select

from harness.pins.db.columns import AnyRow
from harness.pins.db.models import ProjectRow
from harness.report.evidence import risk_words
from harness.report.markdown import code
from harness.service import run_changes, runs, stored_evidence
from harness.service.github.answers import CommitStatus
from harness.service.models import CauseRow, RunRow
from harness.service.settings import Settings
from harness.wording import counted

_STATES = {"pass": "success", "fail": "failure", "pending": "pending"}
_WORST_FIRST = ("fail", "pending", "pass")
_MOST_CAUSES = 10  # `code` clips its text, so this many stay far below a comment's 65,536 characters.


def run_of_commit(connection: Connection, project: str, commit: str) -> AnyRow | None:
    """The run that sets a commit's status: its latest, unless another kind of run outranks that.

    A fork's run ranks lowest, and a bare branch's next, since that chose its own base. Opening a second pull
    request also chooses a base, so the worst of each pull request's latest run counts.
    """
    has_given_base = or_(RunRow.trunk, RunRow.pull_request.is_not(None))
    query = runs.of_project(project).where(RunRow.complete, RunRow.head == commit)
    order = RunRow.from_fork, has_given_base.desc(), RunRow.seen.desc()
    found = connection.execute(query.order_by(*order)).all()
    peers = [run for run in found if (run.from_fork, run.trunk) == (found[0].from_fork, found[0].trunk)]
    latest: dict[int, AnyRow] = {run.pull_request: run for run in reversed(peers) if run.pull_request}
    if found and found[0].pull_request:
        return min(latest.values(), key=lambda run: (_WORST_FIRST.index(run.verdict), -run.id))
    return found[0] if found else None


def run_of_pull_request(connection: Connection, project: str, number: int) -> AnyRow | None:
    """The run of its newest commit, so that repeating an old job does not bring an old comment back."""
    own = RunRow.project == project, RunRow.complete, RunRow.pull_request == number
    head = connection.scalar(
        select(RunRow.head).where(*own).order_by(RunRow.is_latest.desc(), RunRow.id.desc()).limit(1)
    )
    query = runs.of_project(project).where(*own, RunRow.head == head)
    return connection.execute(query.order_by(RunRow.seen.desc()).limit(1)).first()


def status(connection: Connection, settings: Settings, repository: str, run: AnyRow) -> CommitStatus:
    sharing = select(func.count()).where(func.lower(ProjectRow.repository) == repository.lower())
    return CommitStatus(
        # Under one name, one project's pass would cover another's failure.
        context="golden" if connection.scalar(sharing) == 1 else f"golden/{run.project}",
        state=_STATES[run.verdict],
        description=_headline(run),
        target_url=settings.run_url(run.project, run.id),
    )


def marker(project: str) -> str:
    return f"<!-- golden-harness {project} -->"


def comment(connection: Connection, settings: Settings, run: AnyRow) -> str:
    standing = runs.standings(connection, run, run_changes.of(connection, run))
    query = select(CauseRow.id, CauseRow.summary, CauseRow.reach, CauseRow.tally).where(
        CauseRow.run_id == run.id
    )
    causes = []
    for cause in connection.execute(query.order_by(CauseRow.rank).limit(_MOST_CAUSES)).all():
        tally = stored_evidence.tally_of_cause(connection, run.id, cause, standing[cause.id].members)
        facts = f"{code(cause.summary)} in {code(cause.reach)}: {cause.id}, {risk_words(tally)}"
        causes.append(f"- **{standing[cause.id].state}** {facts}")
    if run.causes > len(causes):
        causes.append(f"- and {counted(run.causes - len(causes), 'more cause')}")
    link = f"[Open the run]({settings.run_url(run.project, run.id)}) of commit {run.head}"
    blocks = [marker(run.project), f"### Goldens: {_headline(run)}", "\n".join(causes), link]
    return "\n\n".join(filter(None, blocks))


def _headline(run: AnyRow) -> str:
    """It has no user's text, and no count that each decision changes: a commit takes only 1,000 statuses."""
    changes = f"{counted(run.changes, 'change')} from {counted(run.causes, 'cause')}"
    if not run.gate_passed:
        return f"The gate failed, with {changes}" if run.changes else "The gate failed"
    if not run.changes:
        return f"No change in {counted(run.cases, 'case')}"
    word = {"pass": "Approved", "fail": "Rejected", "pending": "Awaiting review"}[run.verdict]
    return f"{word}: {changes}"
