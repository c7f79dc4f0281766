"""The JSON API."""

import base64
from compression import zstd
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from harness.errors import GoldenError
from harness.gate.review import api_models
from harness.gate.review.api_models import (
    Approvals,
    AuditEntry,
    Decision,
    Message,
    RunDetail,
    RunStatus,
    RunUpload,
)
from harness.gate.review.bundle import TooLarge
from harness.pins.db import texts
from harness.service import accounts, approvals, audit, runs, streaming, trunk, trunk_line, uploads
from harness.service.access import Role
from harness.service.context import Admin, Reviewer, Served, SignedIn, Submitter, Viewer
from harness.service.laptop import accepting
from harness.service.models import RunRow
from harness.session import Progress

PositiveQuery = Annotated[int, Query(gt=0, lt=2**31)]


class Problem(BaseModel):
    detail: str


class NewToken(Message):
    label: api_models.Short


class Token(NewToken):
    id: int
    secret: str | None = None


class Membership(Message):
    role: Role | None


# The guard has checked the token already. This only tells OpenAPI.
router = APIRouter(
    prefix="/api/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={status: {"model": Problem} for status in (400, 401, 403, 404, 413, 422)},
)


@router.get("/projects")
def projects(caller: SignedIn) -> dict[str, Role]:
    """The caller's projects, with the role in each."""
    return dict(caller.roles)


@router.post("/projects/{project}/texts/missing")
def missing_texts(
    project: str, asked: api_models.DigestList, _: Submitter, service: Served
) -> api_models.DigestList:
    """Which of these texts need uploading."""
    with service.database.read() as connection:
        return api_models.DigestList(digests=texts.missing(connection, project, asked.digests))


@router.post("/projects/{project}/texts/fetch")
def fetch_texts(
    project: str, asked: api_models.DigestList, _: Viewer, service: Served
) -> api_models.FoundTexts:
    """Blessed texts, by their raw or their canonical digest. What is not found is left out."""
    if len(asked.digests) > api_models.TEXTS_PER_FETCH:
        raise TooLarge(f"ask for at most {api_models.TEXTS_PER_FETCH} texts at once.")
    found = {}
    with service.database.read() as connection:
        for digest in asked.digests:
            data = texts.get(connection, project, digest)
            if data := data or texts.get(connection, project, texts.raw_digest(connection, project, digest)):
                found[digest] = base64.b64encode(zstd.compress(data)).decode()
    return api_models.FoundTexts(texts=found)


@router.post("/projects/{project}/texts")
def upload_texts(
    project: str, sent: api_models.Texts, _: Submitter, service: Served
) -> api_models.DigestList:
    """Stores texts under the digests that they turn out to have."""
    try:
        frames = [base64.b64decode(text, validate=True) for text in sent.texts]
    except ValueError:
        raise GoldenError("a text is not Base64. Send each as one Zstandard frame, in Base64.") from None
    return api_models.DigestList(digests=uploads.take_texts(service.database, project, frames))


@router.post("/projects/{project}/runs", response_model=RunDetail, responses=streaming.RESPONSES)
def upload_run(
    project: str, upload: RunUpload, caller: Submitter, service: Served, request: Request
) -> RunDetail | Response:
    """Stores a run, or finds the same one again, and says where its review stands."""

    def work(progress: Progress | None) -> RunDetail:
        run_id = uploads.take_run(service.database, caller, project, upload, progress=progress)
        return run(project, run_id, caller, service)

    return streaming.answer(request, work)


@router.get("/projects/{project}/runs")
def list_runs(
    project: str, _: Viewer, service: Served, passed_on_trunk: bool = False, before: PositiveQuery = 2**31 - 1
) -> list[RunStatus]:
    """Up to 100 runs with ids below `before`, newest first."""
    query = runs.of_project(project).where(RunRow.id < before).order_by(RunRow.id.desc()).limit(100)
    if passed_on_trunk:
        query = query.where(trunk.PASSED)
    with service.database.read() as connection:
        return [runs.status(service.settings, row) for row in connection.execute(query)]


@router.get("/projects/{project}/trunk-commits")
def trunk_commits(project: str, _: Viewer, service: Served) -> list[str]:
    """The trunk's newest 100 commits whose pins are known here. Its next run reports the later ones."""
    with service.database.read() as connection:
        return list(trunk_line.recent_commits(connection, project))


@router.get("/projects/{project}/runs/{run_id}")
def run(project: str, run_id: int, caller: Viewer, service: Served) -> RunDetail:
    """A run's verdict and causes."""
    accepting.follow(service, caller, run_id)
    with service.database.read() as connection:
        return runs.detail(connection, service.settings, project, run_id)


@router.post("/projects/{project}/runs/{run_id}/decisions")
def decide(project: str, run_id: int, decision: Decision, caller: Reviewer, service: Served) -> RunDetail:
    """Approves or rejects causes or cases of a run, or revokes a decision on them."""
    accepting.decide(service, caller, project, run_id, decision)
    return run(project, run_id, caller, service)


@router.post("/projects/{project}/approvals")
def find_approvals(project: str, asked: api_models.Keys, _: Viewer, service: Served) -> Approvals:
    """Which of these changes are approved, and by which reviews."""
    with service.database.read() as connection:
        found = approvals.approved(connection, project, asked.keys)
        reviews = approvals.reviews(
            connection, service.settings, project, list(found.values()), approves=True
        )
    return Approvals(approved=list(found), reviews=reviews)


@router.get("/projects/{project}/audit")
def audit_log(
    project: str, caller: Viewer, service: Served, before: PositiveQuery = 2**31 - 1
) -> list[AuditEntry]:
    """Up to 100 entries with ids below `before`, newest first."""
    with service.database.read() as connection:
        entries = audit.entries(connection, audit.of_project(project, caller), before=before)
    return [AuditEntry.model_validate(row, from_attributes=True) for row in entries]


@router.put("/projects/{project}/members/{account}")
def set_role(project: str, account: str, wanted: Membership, caller: Admin, service: Served) -> Membership:
    """Gives an account a role, or with null takes it away."""
    with service.database.write(project) as connection:
        accounts.set_role_as_admin(connection, caller.name, project, account, wanted.role)
    return wanted


@router.get("/projects/{project}/tokens")
def list_tokens(project: str, _: Admin, service: Served) -> list[Token]:
    """The project's CI tokens."""
    with service.database.read() as connection:
        return [
            Token(id=row.id, label=row.label) for row in accounts.credentials(connection, project=project)
        ]


@router.post("/projects/{project}/tokens")
def issue_token(project: str, wanted: NewToken, caller: Admin, service: Served) -> Token:
    """A CI token, which can upload and never approve. Its secret is shown only now."""
    with service.database.write(project) as connection:
        number, secret = accounts.issue_token(connection, caller.name, wanted.label, project=project)
    return Token(id=number, label=wanted.label, secret=secret)


@router.delete("/projects/{project}/tokens/{token_id}", status_code=204)
def revoke_token(project: str, token_id: int, caller: Admin, service: Served) -> None:
    """Ends a CI token at once."""
    with service.database.write(project) as connection:
        accounts.revoke(connection, caller.name, token_id, project=project)
