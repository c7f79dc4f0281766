"""The form that approves, rejects and revokes."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from harness.causes.risk import Proof
from harness.errors import GoldenError
from harness.gate.review.api_models import Action, Decision
from harness.service.context import FROM_OUR_PAGE, Reviewer, Served
from harness.service.laptop import accepting
from harness.service.signin import own_path

router = APIRouter(include_in_schema=False)


@router.post("/p/{project}/runs/{run_id}/decisions", dependencies=FROM_OUR_PAGE)
def decide(
    project: str,
    run_id: int,
    caller: Reviewer,
    service: Served,
    action: Annotated[Action, Form()],
    cause: Annotated[list[str], Form(default_factory=list)],
    case: Annotated[list[str], Form(default_factory=list)],
    proven: Annotated[Proof | None, Form()] = None,
    comment: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "",
    revoked: Annotated[int | None, Form(alias="decision")] = None,
) -> Response:
    """The form names each cause and case. No filter is read here, so none can widen a decision."""
    comment = comment.replace("\r\n", "\n")
    try:
        decision = Decision(
            action=action, causes=cause, cases=case, proven=proven, comment=comment, decision=revoked
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise GoldenError(f"{first['loc'][0]}: {first['msg']}. Go back and fix it.") from None
    accepting.decide(service, caller, project, run_id, decision)
    return RedirectResponse(own_path(back or f"/p/{project}/runs/{run_id}"), 303)
