"""What every request passes first: the Host check, authentication, a size limit and strict headers."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harness.gate.review.api_models import FORMAT, FORMAT_HEADER, MAX_REQUEST
from harness.gate.review.client import LOOPBACK
from harness.pins.db.connection import Database
from harness.service import access
from harness.service.errors import DATABASE_ERRORS, DATABASE_IS_DOWN
from harness.service.settings import Settings

MAX_FORM = 1 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    FORMAT_HEADER: str(FORMAT),
}


def session_cookie(settings: Settings) -> str:
    """Cookies ignore ports, so two services on one machine would sign each other out."""
    return f"golden_session_{urlsplit(settings.url).port or 0}"


class Guard:
    """Leaves the caller, or None, in `request.state.caller`. The API takes tokens, and pages cookies."""

    def __init__(self, app: ASGIApp, settings: Settings, database: Database) -> None:
        self._app, self._database, self._cookie = app, database, session_cookie(settings)
        host = urlsplit(settings.url).hostname or ""
        self._hosts = {
            f"[{name}]" if ":" in name else name for name in (LOOPBACK if host in LOOPBACK else [host])
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, is_api = HTTPConnection(scope), scope["path"].startswith("/api/")
        limit, received = MAX_REQUEST if is_api else MAX_FORM, 0
        too_large = f"the request is over the limit of {limit >> 20} MB. Send less at once."

        async def send_strictly(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault(
                    "Cache-Control", "no-cache" if scope["path"].startswith("/static/") else "no-store"
                )
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, too_large)
            return message

        refusal = None
        # A load balancer asks for health by address, and learns nothing from it.
        if scope["path"] != "/health" and not self._is_ours(request.headers.get("host", "")):
            refusal = 400, "this is not the server's host name. Use its own URL, or start it with --url."
        elif int(request.headers.get("content-length", 0)) > limit:
            refusal = 413, too_large
        else:
            request.state.caller = request.state.database_error = None
            try:
                request.state.caller = await run_in_threadpool(self._caller, request, is_api)
            except DATABASE_ERRORS as error:
                request.state.database_error = error  # A page raises it once it has read its form.
            if is_api and request.state.database_error:
                refusal = DATABASE_IS_DOWN
            elif is_api and not request.state.caller:  # Before the body is read.
                refusal = 401, "the token is missing, unknown or revoked. Set GOLDEN_TOKEN to a valid one."
        if refusal:
            headers = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
            return await JSONResponse({"detail": refusal[1]}, refusal[0], headers)(
                scope, receive, send_strictly
            )
        return await self._app(scope, receive_within_limit, send_strictly)

    def _is_ours(self, header: str) -> bool:
        name, _, port = header.lower().rpartition(":")
        return (name if port.isdecimal() else header.lower()) in self._hosts

    def _caller(self, request: HTTPConnection, is_api: bool) -> access.Caller | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        secret = (
            (token.strip() if scheme.lower() == "bearer" else "")
            if is_api
            else request.cookies.get(self._cookie)
        )
        if not secret:
            return None
        with self._database.read() as connection:
            return access.caller(connection, secret, ["token" if is_api else "session"])
