"""The service's own tables. Every change to them needs a migration."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, CheckConstraint, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from harness.pins.db.columns import now
from harness.pins.db.models import Base

__all__ = ["Base"]  # Imported from here, it knows every table.


class PinFileRow(Base):
    """A version of a pin file that the service has read."""

    __tablename__ = "pin_files"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    family: Mapped[str]
    rules: Mapped[dict[str, Any]]
    cells: Mapped[list[Any]]  # [arch, flavor, pins, of which refused]
    refusals: Mapped[list[Any]]  # [reason, pins, [[arch, flavor], ...]]


# Who may do what.


class AccountRow(Base):
    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(primary_key=True)


class IdentityRow(Base):
    """How commits, pull requests and sign-in providers name a person: `email:...` or `login:...`."""

    __tablename__ = "identities"

    identity: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = mapped_column(ForeignKey("accounts.name"), index=True)


class MemberRow(Base):
    __tablename__ = "members"
    __table_args__ = (CheckConstraint("role IN ('viewer', 'submitter', 'reviewer', 'admin')", "role"),)

    account: Mapped[str] = mapped_column(ForeignKey("accounts.name"), primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    role: Mapped[str]


class CredentialRow(Base):
    """A token, a browser's session or a sign-in link. Only the secret's SHA-256 is kept."""

    __tablename__ = "credentials"
    __table_args__ = (
        CheckConstraint("kind IN ('token', 'session', 'link')", "kind"),
        # CI's token belongs to a project and to no person, which is why it can never approve.
        CheckConstraint("(account IS NULL) <> (project IS NULL)", "one_holder"),
        {"sqlite_autoincrement": True},  # A Revoke button on an old page must never end a newer token.
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    label: Mapped[str]
    account: Mapped[str | None] = mapped_column(ForeignKey("accounts.name"))
    project: Mapped[str | None] = mapped_column(ForeignKey("projects.name"))
    expires: Mapped[datetime | None]


# Review.


class Mark(StrEnum):
    """What sets one of a run's changes apart from the others."""

    NONE = ""
    INHERITED = "inherited"  # The base has this drift too.
    EXCUSED = "excused"  # Inherited, and passed by --allow-inherited.
    UNSOUND = "unsound"  # It breaks an invariant, or its engines disagree.
    UNRECORDED = "unrecorded"  # Nothing changed, but its pin's blessing has no record.


REVIEWABLE = (Mark.NONE, Mark.INHERITED)
"""Other changes are set aside: a run shows them, but no decision covers them, and none is waited for."""


class RunRow(Base):
    """One upload. What it shows never changes, so a decision on it covers exactly what was seen."""

    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("project", "fingerprint"),
        CheckConstraint("verdict IN ('pass', 'fail', 'pending')", "verdict"),
        Index(None, "project", "line", "seen"),
        Index(None, "project", "seen"),
        Index(None, "project", "head"),
        {"sqlite_autoincrement": True},  # A pruned run's link must never lead to another.
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.name"))
    fingerprint: Mapped[str]  # Of the upload, which makes it safe to repeat.
    created: Mapped[datetime] = mapped_column(default=now)
    seen: Mapped[datetime] = mapped_column(default=now)  # When it was last uploaded.
    uploader: Mapped[str]
    title: Mapped[str]  # The head commit's subject.
    head: Mapped[str | None]  # The commit that a status goes to.
    checked_out: Mapped[str | None]  # For a pull request, the forge's temporary merge commit.
    base: Mapped[str | None]
    branch: Mapped[str | None]
    pull_request: Mapped[int | None]
    line: Mapped[str]  # Its branch or pull request, uploader and patterns. The queue shows one run of each.
    is_latest: Mapped[bool]  # Of its line.
    dismissed: Mapped[bool] = mapped_column(default=False)  # From the queue, by a reviewer.
    commits: Mapped[list[Any]] = mapped_column(default=list, deferred=True)  # The SHAs since the base.
    reasons: Mapped[list[Any]] = mapped_column(default=list)  # Of the blessings that the base lacks.
    trunk: Mapped[bool]
    complete: Mapped[bool]  # CI's run of all cases, as committed. Only such a run sets a status.
    from_fork: Mapped[bool] = mapped_column(default=False)  # Any other run of its commit outranks it.
    ci_url: Mapped[str | None]
    pipeline: Mapped[int | None] = mapped_column(BigInteger)  # CI's number for the push.
    gate_passed: Mapped[bool]  # Whether the output matched the pins.
    cases: Mapped[int]
    causes: Mapped[int]
    changes: Mapped[int]  # Those to review.
    set_aside: Mapped[int] = mapped_column(server_default="0")
    caveats: Mapped[list[Any]] = mapped_column(server_default="[]")
    # These three follow from the states of its changes, and are kept for the queue's sake.
    verdict: Mapped[str]
    pending: Mapped[int]
    rejected: Mapped[int]
    pin_files: Mapped[dict[str, Any]] = mapped_column(deferred=True)  # By family, a digest.
    faults: Mapped[list[Any]] = mapped_column(deferred=True)  # Each a gate.faults.FaultGroup.
    # A causes.evidence.kernels.KernelTable.
    kernels: Mapped[dict[str, Any]] = mapped_column(server_default="{}", deferred=True)


class RunAuthorRow(Base):
    """Who wrote a run's commits, for its pages. ChangeAuthorRow decides who may approve."""

    __tablename__ = "run_authors"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    identity: Mapped[str] = mapped_column(primary_key=True, index=True)  # `account:...` is an uploader.


class AuthorSetRow(Base):
    """One member of a set of authors. Thousands of changes share a set, which is named by its digest."""

    __tablename__ = "author_sets"

    identity: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)


class ChangeAuthorRow(Base):
    """A set of authors whose commits introduced a change."""

    __tablename__ = "change_authors"

    authors: Mapped[str] = mapped_column(primary_key=True)  # AuthorSetRow.key
    change_id: Mapped[int] = mapped_column(ForeignKey("changes.id"), primary_key=True)


class CheckedRow(Base):
    """When all of a family's cases were last emitted, with no crash."""

    __tablename__ = "checked"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    family: Mapped[str] = mapped_column(primary_key=True)
    time: Mapped[datetime]


class TrunkCommitRow(Base):
    """A first parent of the trunk, or on a laptop of HEAD. There, uncommitted pins have an empty `sha`."""

    __tablename__ = "trunk_commits"
    __table_args__ = (UniqueConstraint("project", "sha"),)

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    sha: Mapped[str]
    time: Mapped[datetime]
    title: Mapped[str]
    repinned: Mapped[dict[str, Any] | None]  # By family, the number of pins that it moved.
    run_id: Mapped[int | None]  # Its latest complete run. No foreign key: what that found outlives a prune.
    found: Mapped[dict[str, Any] | None]  # By family that the run checked, [drifted, faulty].


class TrunkPinRow(Base):
    """A pin that a commit of the trunk wrote or removed."""

    __tablename__ = "trunk_pins"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    case_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)  # Of the commit.
    step: Mapped[int] = mapped_column(primary_key=True)  # A merge may bring several blessings of one case.
    pin: Mapped[str]  # A spelt history.line.PinMove.


class TrunkReturnsRow(Base):
    """How often the trunk had reverted a pin, by its own job's count. A fork's changes get this count."""

    __tablename__ = "trunk_returns"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int]  # Of the commit at which it was counted.
    returns: Mapped[int]


class ChangeRow(Base):
    """What an approval binds to. See harness.pins.changes.Change."""

    __tablename__ = "changes"
    __table_args__ = (
        UniqueConstraint("project", "key"),
        CheckConstraint("state IN ('pending', 'approved', 'rejected')", "state"),
        Index(None, "project", "subject"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.name"))
    key: Mapped[str]
    subject: Mapped[str]
    old: Mapped[str]
    blessing: Mapped[str]
    returns: Mapped[int]
    new: Mapped[str]
    # The pins between `old` and `new`, each a line of `digest blessing`. approvals.py explains chains.
    via: Mapped[str] = mapped_column(default="")
    state: Mapped[str] = mapped_column(default="pending")  # Computed from the stances.


class RunChangeRow(Base):
    """A change as one run shows it."""

    __tablename__ = "run_changes"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    change_id: Mapped[int] = mapped_column(ForeignKey("changes.id"), primary_key=True, index=True)
    causes: Mapped[str]  # Their ids, sorted, with spaces between.
    status: Mapped[str]  # `drift`, `cosmetic`, `new` or `removed`, from the old pin to the new.
    pinned: Mapped[bool]  # Whether the run's pins have the change already.
    kind: Mapped[str]  # How to diff the texts.
    old_text: Mapped[str | None]  # Digests of the texts to show. Rules and refusals have texts too.
    new_text: Mapped[str | None]
    evidence: Mapped[dict[str, Any] | None]  # A causes.evidence.model.Evidence.
    mark: Mapped[str] = mapped_column(server_default="")
    risk: Mapped[str] = mapped_column(server_default="unknown")


class CauseRow(Base):
    __tablename__ = "causes"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    rank: Mapped[int]
    summary: Mapped[str]
    reach: Mapped[str]
    changes: Mapped[int]
    places: Mapped[int]
    samples: Mapped[list[Any]]  # [case, rows, omitted]
    variants: Mapped[list[Any]] = mapped_column(
        deferred=True
    )  # [variant, count, some cases...], rarest first.
    notable_variants: Mapped[list[Any]] = mapped_column(server_default="[]")  # Those that a card shows.
    tally: Mapped[dict[str, Any] | None]  # A causes.evidence.tally.Tally.
    signatures: Mapped[list[Any]] = mapped_column(
        deferred=True
    )  # Their digests, to find its lines in a diff.


class AuditRow(Base):
    """The log. Triggers refuse to change or delete an entry; undoing is a new one."""

    __tablename__ = "audit"
    __table_args__ = (Index(None, "project", "id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str | None]
    account: Mapped[str | None]  # The account that it concerns, if it concerns no project.
    time: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    action: Mapped[str]
    what: Mapped[str]
    comment: Mapped[str] = mapped_column(default="")
    run_id: Mapped[int | None] = mapped_column(index=True)  # No foreign key: the log outlives a pruned run.
    change_ids: Mapped[list[Any]] = mapped_column(default=list, deferred=True)


class StanceRow(Base):
    """Where one reviewer stands on one cause of a change. Each has their own row, so none is overwritten."""

    __tablename__ = "stances"

    change_id: Mapped[int] = mapped_column(ForeignKey("changes.id"), primary_key=True)
    # All the causes that the change had on the reviewer's page. Approvals add up only within one such set.
    causes: Mapped[str] = mapped_column(primary_key=True)
    cause: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = mapped_column(primary_key=True)  # No foreign key: it outlives a removed account.
    approves: Mapped[bool] = mapped_column(primary_key=True)  # So an approval cannot replace a rejection.
    audit_id: Mapped[int] = mapped_column(ForeignKey("audit.id"))  # The decision.


class OutboxRow(Base):
    """Something that GitHub has yet to be told. What to say is worked out when it is sent."""

    __tablename__ = "outbox"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True)
    # `status` of a commit, or `comment` on a pull request.
    kind: Mapped[str] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    # It counts the updates, so that one which comes during a send is not lost.
    wanted: Mapped[int] = mapped_column(default=1)
    sent: Mapped[int] = mapped_column(default=0)
    due: Mapped[datetime] = mapped_column(default=now, index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    last_sent: Mapped[str | None]  # A digest, since GitHub allows only so many statuses on a commit.
    comment_id: Mapped[str | None]
