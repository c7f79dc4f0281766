"""Starting the service."""

import os
import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from sqlalchemy import select
from uvicorn.supervisors import Multiprocess

from harness.errors import GoldenError
from harness.gate import log
from harness.gate.review.client import LOOPBACK
from harness.history.provenance import author
from harness.ids import Selection
from harness.pins.db.connection import Database, local_url, transaction
from harness.pins.db.models import LOCAL, ProjectRow
from harness.project.config import Project
from harness.report.terminal import Terminal
from harness.service import access, accounts, settings
from harness.service.models import MemberRow
from harness.service.settings import Checkout, GitHubAccess, Provider, Settings

# The proxy must be the one to close an idle connection, or it may send a POST down one that is closing and
# answer 502. Caddy keeps one for 2 minutes, and some load balancers for 10.
_IDLE_SECONDS = 620


def for_checkout(project: Project, port: int) -> None:
    listener = _listen("127.0.0.1", port)
    url, name = f"http://127.0.0.1:{listener.getsockname()[1]}", author(project.root)
    log.log(project, Selection())  # Fills the database from git, for the history of each case.
    with transaction(project.state()) as connection:
        if not connection.scalar(select(MemberRow.role).where(MemberRow.account == name)):
            accounts.add_account(connection, name, name, ())
            accounts.set_role(connection, name, LOCAL, name, access.Role.ADMIN)
        _, token = access.issue(connection, "token", "golden serve", account=name)
    try:
        _say(f"Review this checkout's drift at {url}/sign-in/link/{token}", "Ctrl-C stops it.")
        database = local_url(project.state()).render_as_string()
        _run(
            Settings(database=database, url=url, checkout=Checkout(root=project.root)),
            listener,
            1,
        )
    finally:
        with transaction(project.state()) as connection:
            access.forget(connection, token, "token")


def for_team(database: str, host: str, port: int, url: str | None, workers: int) -> None:
    if not url and host not in LOOPBACK:
        raise GoldenError("a server on the network must know its name. Add --url https://golden.example.com")
    provider, github, listener = _provider(), _github(), _listen(host, port)
    url = _checked_url(
        url or f"http://{'[::1]' if host == '::1' else host}:{listener.getsockname()[1]}", "--url"
    )
    if urlsplit(url).path:
        raise GoldenError(
            f"--url is {url}, but the service needs a host name of its own. Leave the path out."
        )
    with Database(database).opened() as opened:
        opened.share_with_readers()
        with opened.read() as connection:
            is_empty = not connection.scalar(select(ProjectRow.name).limit(1))
            has_repository = connection.scalar(
                select(ProjectRow.repository).where(ProjectRow.repository != "")
            )
    _say(f"Serving at {url}")
    if is_empty:
        _say("It has no project yet. `golden admin --help` sets one up.")
    if has_repository and not github:
        _say(f"GOLDEN_GITHUB_TOKEN is not set, so {has_repository} gets no status until it is.")
    _run(Settings(database=database, url=url, provider=provider, github=github), listener, workers)


def _checked_url(url: str, what: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if (
            parts.hostname
            and parts.port != 0
            and (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK))
        ):
            return url.rstrip("/")
    raise GoldenError(
        f"{what} is {url!r}. Secrets travel there, so it takes an https URL, or http on loopback."
    )


def _provider() -> Provider | None:
    variables = ("GOLDEN_OIDC_ISSUER", "GOLDEN_CLIENT_ID", "GOLDEN_CLIENT_SECRET")
    issuer, client_id, secret = (os.environ.get(name, "") for name in variables)
    if not (issuer or client_id or secret):
        return None
    if not (client_id and secret):
        raise GoldenError(
            "signing in by a provider needs GOLDEN_CLIENT_ID and GOLDEN_CLIENT_SECRET. Set both."
        )
    url = issuer or os.environ.get("GOLDEN_GITHUB_URL") or "https://github.com"
    return Provider(
        is_github=not issuer, url=_checked_url(url, "the provider"), client_id=client_id, client_secret=secret
    )


def _github() -> GitHubAccess | None:
    if not (token := os.environ.get("GOLDEN_GITHUB_TOKEN", "").strip()):
        return None
    if not (token.isascii() and token.isprintable()):
        raise GoldenError("GOLDEN_GITHUB_TOKEN holds a character that no token has. Copy it again.")
    # An Enterprise Server's token must not go to github.com because a variable was forgotten.
    site = (os.environ.get("GOLDEN_GITHUB_URL") or "https://github.com").rstrip("/")
    default = "https://api.github.com" if site == "https://github.com" else f"{site}/api/v3"
    api = _checked_url(os.environ.get("GOLDEN_GITHUB_API") or default, "GOLDEN_GITHUB_API")
    return GitHubAccess(api=api, token=token)


def _listen(host: str, port: int) -> socket.socket:
    """The socket listens before the link is printed, so that the link works at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise GoldenError(
            f"cannot listen on {host} port {port}: {error.strerror}. Try another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _say(*lines: str) -> None:
    for line in lines:
        Terminal().say(line)
    sys.stdout.flush()


def _run(chosen: Settings, listener: socket.socket, workers: int) -> None:
    os.environ[settings.VARIABLE] = chosen.model_dump_json()
    # No access log: sign-in links are in paths.
    config = uvicorn.Config(
        "harness.service.app:create",
        factory=True,
        workers=workers,
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
    )
    with listener, suppress(KeyboardInterrupt):
        if workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run([listener])
