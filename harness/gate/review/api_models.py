"""What crosses the API. The service checks all of it, and computes for itself whatever it can."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any, Final, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from harness.causes.evidence.kernels import KernelTable
from harness.causes.evidence.model import Evidence
from harness.causes.evidence.tally import Tally
from harness.causes.risk import Proof
from harness.errors import GoldenError
from harness.gate.faults import Fault, FaultGroup

FORMAT: Final = 2
"""Raise it when a gate could no longer work with an earlier server, or a server with an earlier gate."""
FORMAT_HEADER = "Golden-Format"
SAME_RELEASE = "Upgrade golden-harness so that the server and every gate have one release"

MAX_REQUEST = 64 << 20
MAX_TEXTS_UNPACKED = 512 << 20
MAX_CHANGES = 200_000
LONGEST_STRING = 20_000
TEXTS_PER_FETCH = 100
MAX_AUTHORS = 10_000
MAX_COMMITS = 2000
MAX_REASONS = 10
LONGEST_REASON = 2000
EVENTS = "application/x-ndjson"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
FamilyName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_.]{0,99}$")]
ChangeSubject = Annotated[
    str, Field(pattern=r"^[!-~]{1,2000}$", description="A case id; or a family, for its rules.")
]
Short = Annotated[str, Field(max_length=2000)]
Long = Annotated[str, Field(max_length=LONGEST_STRING)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
PipelineNumber = Annotated[int, Field(ge=0, lt=2**63)]
Url = Annotated[str, Field(pattern=r"^https?://[!-~]{1,2000}$")]
CauseState = Literal["approved", "rejected", "pending", "set aside"]
Identity = Annotated[str, Field(pattern=r"^(email|login):.{1,300}$")]
Action = Literal["approve", "reject", "revoke"]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class DigestList(Message):
    digests: list[Digest] = Field(max_length=20_000)


class Texts(Message):
    texts: list[str] = Field(max_length=5000, description="Each one Zstandard frame, in Base64.")


class FoundTexts(Message):
    texts: dict[Digest, str] = Field(description="By the digest asked for, a Zstandard frame in Base64.")


class RunCommit(Message):
    sha: Sha
    parents: list[Sha] = Field(max_length=1000)
    authors: list[Identity] = Field(max_length=MAX_AUTHORS)


class Origin(Message):
    title: Short = ""
    head: Sha | None = None
    checked_out: Sha | None = Field(
        default=None, description="For a pull request, the temporary merge commit."
    )
    base: Sha | None = None
    branch: Short | None = None
    pull_request: Count | None = None
    ci_url: Url | None = None
    pipeline: PipelineNumber | None = Field(
        default=None, description="CI's number for the push. A job that is run again keeps it."
    )
    pushed: Sha | None = Field(default=None, description="Where the clone has the remote's branch.")
    trunk: bool = False
    dirty: bool = Field(default=False, description="Whether tracked files or pins differ from `checked_out`.")
    authors: list[Identity] = Field(default=[], max_length=MAX_AUTHORS)
    commits: list[RunCommit] = Field(
        default=[],
        max_length=MAX_COMMITS,
        description="The newest since the base, children first. They tell which authors wrote which change.",
    )
    reasons: list[Short] = Field(
        default=[], max_length=MAX_REASONS, description="Of the newest blessings that the base lacks."
    )
    goldens: Short = Field(
        default="goldens", description="The folder of the pins, from the top of the repository."
    )


class TrunkCommit(Message):
    sha: Sha
    time: AwareDatetime
    title: Short
    moves: list[Digest] = Field(
        default=[],
        max_length=100,
        description="Texts of the pin lines that it wrote. A removal is `CASE removed BLESSING`.",
    )
    blessings: list[Short] = Field(default=[], description="Those whose records it added.")


class TrunkLine(Message):
    """What the trunk's commits did to the pins."""

    since: Sha | None = Field(description="The known commit that it goes on from, or none for the beginning.")
    commits: list[TrunkCommit] = Field(max_length=20_000, description="First parents, oldest first.")
    merged: list[Digest] = Field(
        default=[], max_length=100, description="Texts of merged branches' pin lines."
    )
    records: list[Digest] = Field(default=[], max_length=MAX_CHANGES)
    returns: dict[ChangeSubject, Count] = Field(
        default={}, description="The reverts up to its end, in each family that it touched. Forks get these."
    )


class RunUpload(Message):
    """Every digest in it names a text that was uploaded first."""

    model_config = ConfigDict(str_max_length=LONGEST_STRING, allow_inf_nan=False)

    format: Annotated[int, Field(ge=FORMAT, le=FORMAT)]
    origin: Origin
    passed: bool = Field(description="The gate's own verdict. The service may lower it, and never raises it.")
    caveats: list[Long] = Field(default=[], max_length=2000)
    cases: Count
    patterns: list[Short] = Field(default=[], max_length=1000)
    without_engines: list[Short] = Field(default=[], max_length=1000)
    rules: dict[FamilyName, dict[Short, Long]] = Field(description="Of each selected family, as declared.")
    former_rules: dict[FamilyName, dict[Short, Long]] = Field(
        default={}, description="The same rules as the first release spelled them, where that differs."
    )
    pins: dict[FamilyName, Digest] = Field(description="The pin files here.")
    base_pins: dict[FamilyName, Digest]
    records: list[Digest] = Field(default=[], description="The blessing records that the pins name.")
    emitted: list[Digest] = Field(
        default=[],
        max_length=100,
        description="Texts with a line for each output that is not its pin: a pin line without the blessing, "
        "or `CASE removed`.",
    )
    faults: list[Fault] = Field(default=[], max_length=MAX_CHANGES)
    unrecorded: dict[Short, list[ChangeSubject]] = Field(
        default={}, description="Blessings that have no record, each with the cases that name it."
    )
    inherited: list[ChangeSubject] = Field(default=[], description="Drift that the base has too.")
    allows_inherited: bool = False
    trunk_line: TrunkLine | None = None
    old_texts: dict[ChangeSubject, Digest] = Field(
        default={},
        description="The old side of each change, unless it has its pin's raw digest.",
    )
    blessed_texts: dict[ChangeSubject, Digest] = Field(
        default={}, description="Texts that have the canonical digest of a pin, but not its raw one."
    )
    returns: dict[ChangeSubject, Count] = Field(
        default={}, description="How often the base reverted each pin. A fork's is ignored."
    )
    via: dict[ChangeSubject, list[Annotated[str, Field(pattern=r"^([0-9a-f]{64} [0-9a-f]{12}| )$")]]] = Field(
        default={}, description="The pins that each case had between base and head, as `digest blessing`."
    )
    evidence: dict[ChangeSubject, Evidence] = Field(
        default={}, description="The service takes it on the uploader's word, and labels it so."
    )


def is_of_another_format(errors: Iterable[Mapping[str, Any]]) -> bool:
    """Whether these errors of validation say that another release made the run."""
    places = [("format",), ("body", "format"), ("body", "run", "format")]
    return any(each["loc"] in places for each in errors)


class ForkJob(Message):
    """What the workflow_run event and the trunk's workflow say about the job that saved a run."""

    head: Sha
    head_repository: Short
    head_branch: Short
    ci_url: Url
    pipeline: PipelineNumber | None = None
    folder: Short = Field(default=".", description="Of golden.toml, from the top of the repository.")

    def check_claims(self, claimed: Origin) -> None:
        if claimed.trunk or claimed.head != self.head:
            what = "the trunk" if claimed.trunk else f"commit {claimed.head}"
            raise GoldenError(
                f"the run claims {what}, but its job was for a pull request at {self.head}. "
                "Upload that job's own file."
            )


class ForkUpload(ForkJob):
    run: RunUpload


class Review(Message):
    account: str
    comment: str
    url: str


class RunStatus(Message):
    id: int
    url: str
    verdict: Literal["pass", "fail", "pending"]
    seen: datetime
    head: str | None
    checked_out: str | None
    base: str | None
    complete: bool
    changes: int
    pending: int
    rejected: int


class CauseStatus(Message):
    id: str
    summary: str
    reach: str
    cases: list[str]
    state: CauseState
    evidence: Tally


class RunDetail(RunStatus):
    set_aside: int = Field(description="Further changes, which are shown but cannot be approved.")
    causes: list[CauseStatus]
    rejections: list[Review]
    faults: list[FaultGroup]
    caveats: list[str]
    kernels: KernelTable = KernelTable()


class UploadStep(Message):
    title: Annotated[str, Field(pattern=r"^[A-Za-z ]{1,40}$")]
    done: Count
    total: Count


class UploadRefused(Message):
    status: int
    detail: str


class UploadEvent(Message):
    """A line of the answer to an upload that accepts `EVENTS`. All are steps, but for the last."""

    step: UploadStep | None = None
    run: RunDetail | None = None
    refused: UploadRefused | None = None


class Decision(Message):
    action: Action
    causes: list[Short] = Field(default=[], max_length=MAX_CHANGES)
    cases: list[ChangeSubject] = Field(default=[], max_length=MAX_CHANGES)
    proven: Proof | None = Field(default=None, description="Every case that is proven so.")
    comment: Annotated[str, Field(max_length=10_000)] = ""
    decision: Annotated[int, Field(gt=0, lt=2**31)] | None = Field(
        default=None, description="The approval or rejection to revoke: the id of its entry in the audit log."
    )


class Keys(Message):
    keys: list[Digest] = Field(max_length=MAX_CHANGES)


class Approvals(Message):
    approved: list[str]
    reviews: list[Review]


class AuditEntry(Message):
    id: int
    time: datetime
    actor: str
    action: str
    what: str
    comment: str
    run_id: int | None
