"""Signing in: by a one-time link, by OpenID Connect or by GitHub. No password is ever seen."""

import base64
import hmac
import json
import re
import secrets
from typing import Any
from urllib.parse import parse_qsl, urlencode

import httpx2
from authlib.common.errors import AuthlibBaseError
from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, select
lazy from authlib.integrations.httpx_client import OAuth2Client

from harness.errors import GoldenError
from harness.service import access, accounts, audit
from harness.service.context import FROM_OUR_PAGE, Served, Service
from harness.service.errors import Forbidden, NotFound
from harness.service.guard import session_cookie
from harness.service.models import IdentityRow
from harness.service.settings import Provider, Settings

router = APIRouter(include_in_schema=False)

_ATTEMPT = "golden_attempt"
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def account_of_link(service: Service, secret: str) -> str:
    """Whom a sign-in link is for. Asking does not use it up."""
    with service.database.read() as connection:
        return _account_of_link(connection, service.settings, secret)


def _account_of_link(connection: Connection, settings: Settings, secret: str) -> str:
    # A checkout's own service prints its token as the link, which works for as long as that runs.
    caller = access.caller(connection, secret, ["link", "token"] if settings.checkout else ["link"])
    if not (caller and caller.account):
        raise Forbidden("this link was used already, or has expired. Ask an admin for a new one.")
    return caller.account


@router.post("/sign-in/link/{secret}")
def by_link(secret: str, service: Served, next: str = "/") -> RedirectResponse:
    with service.database.write() as connection:
        account = _account_of_link(connection, service.settings, secret)
        access.forget(connection, secret, "link")
        return _signed_in(connection, service.settings, account, "a link", next)


@router.get("/sign-in/provider")
def to_provider(service: Served, next: str = "/") -> RedirectResponse:
    provider, verifier = _provider(service.settings), secrets.token_urlsafe(48)
    with _client(service.settings, provider) as client:
        endpoint = _endpoints(provider)["authorization_endpoint"]
        url, state = client.create_authorization_url(endpoint, code_verifier=verifier)
    response = RedirectResponse(url, 303)
    attempt = urlencode({"state": state, "verifier": verifier, "next": next[:1000]})
    _set_cookie(response, service.settings, _ATTEMPT, attempt, 600)
    return response


@router.get("/sign-in/callback")
def from_provider(request: Request, service: Served, code: str = "", state: str = "") -> RedirectResponse:
    provider, attempt = _provider(service.settings), dict(parse_qsl(request.cookies.get(_ATTEMPT, "")))
    if not (code and state and hmac.compare_digest(ascii(state), ascii(attempt.get("state")))):
        raise Forbidden("this sign-in was declined, or did not start in this browser. Sign in again.")
    emails = _verified_emails(service.settings, provider, code, attempt.get("verifier", ""))
    wanted = [
        each
        for each in accounts.identities(f"email:{email}" for email in emails)
        if each.startswith("email:")
    ]
    with service.database.read() as connection:
        found = set(connection.scalars(select(IdentityRow.account).where(IdentityRow.identity.in_(wanted))))
    if not emails:
        raise Forbidden(
            "the provider gave no verified address. Verify yours there. For Entra ID, ask an admin to add "
            "the optional claims email and xms_edov to the ID token."
        )
    if len(found) != 1:
        raise Forbidden(
            f"{'several accounts have' if found else 'no account has'} your verified addresses "
            f"({', '.join(emails)}). Ask an admin to list one under your account."
        )
    with service.database.write() as connection:
        response = _signed_in(
            connection, service.settings, found.pop(), provider.url, attempt.get("next", "/")
        )
    response.delete_cookie(_ATTEMPT)
    return response


@router.post("/sign-out", dependencies=FROM_OUR_PAGE)
def sign_out(request: Request, service: Served) -> RedirectResponse:
    cookie = session_cookie(service.settings)
    with service.database.write() as connection:
        access.forget(connection, request.cookies[cookie], "session")
    response = RedirectResponse("/", 303)
    response.delete_cookie(cookie)
    return response


def own_path(path: str) -> str:
    """`path` if it is on this server, and otherwise the front page."""
    return path if _OWN_PATH.fullmatch(path) else "/"


def _signed_in(
    connection: Connection, settings: Settings, account: str, by: str, path: str
) -> RedirectResponse:
    number, secret = access.issue(connection, "session", "browser", account=account)
    if not settings.checkout:
        audit.record(connection, None, account, "sign in", f"session {number}, by {by}", account=account)
    response = RedirectResponse(own_path(path), 303)
    seconds = int(access.LIFETIMES["session"].total_seconds())
    _set_cookie(response, settings, session_cookie(settings), secret, seconds)
    return response


def _set_cookie(response: RedirectResponse, settings: Settings, name: str, value: str, seconds: int) -> None:
    response.set_cookie(
        name, value, seconds, secure=settings.url.startswith("https:"), httponly=True, samesite="lax"
    )


def _provider(settings: Settings) -> Provider:
    if not settings.provider:
        raise NotFound("this server has no sign-in provider. Ask an admin for a link.")
    return settings.provider


def _client(settings: Settings, provider: Provider) -> Any:
    return OAuth2Client(
        provider.client_id,
        provider.client_secret,
        token_endpoint_auth_method="client_secret_post" if provider.is_github else "client_secret_basic",
        scope="user:email" if provider.is_github else "openid email",
        redirect_uri=f"{settings.url}/sign-in/callback",
        code_challenge_method="S256",
        timeout=15,
    )


def _endpoints(provider: Provider) -> dict[str, str]:
    if provider.is_github:
        api = "https://api.github.com" if provider.url == "https://github.com" else f"{provider.url}/api/v3"
        return {
            "authorization_endpoint": f"{provider.url}/login/oauth/authorize",
            "token_endpoint": f"{provider.url}/login/oauth/access_token",
            "userinfo_endpoint": f"{api}/user/emails",
        }
    try:
        found = (
            httpx2.get(f"{provider.url}/.well-known/openid-configuration", timeout=15)
            .raise_for_status()
            .json()
        )
        return {
            name: str(found[name])
            for name in ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint")
        }
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        raise GoldenError(f"{provider.url} gives no OpenID configuration ({error}). Tell an admin.") from None


def _verified_emails(settings: Settings, provider: Provider, code: str, verifier: str) -> list[str]:
    endpoints = _endpoints(provider)
    try:
        with _client(settings, provider) as client:
            token = client.fetch_token(endpoints["token_endpoint"], code=code, code_verifier=verifier)
            if email := _address_of_a_verified_domain(token.get("id_token"), provider, endpoints):
                return [email]
            answer = client.get(endpoints["userinfo_endpoint"]).raise_for_status().json()
        if provider.is_github:
            return [str(each["email"]) for each in answer if each["verified"] is True]
        return [str(answer["email"])] if answer.get("email_verified") in (True, "true") else []
    except (AuthlibBaseError, httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Forbidden(
            f"the provider did not confirm the sign-in ({type(error).__name__}). Sign in again."
        ) from None


def _address_of_a_verified_domain(
    id_token: str | None, provider: Provider, endpoints: dict[str, str]
) -> str | None:
    """Entra ID sends no `email_verified`, and any tenant can type in any address.

    It vouches for one only by `xms_edov`, which is in the ID token alone. That token came straight from the
    provider over TLS, so its signature needs no check (OpenID Connect Core 3.1.3.7).
    """
    if not id_token or provider.is_github:
        return None
    claims = json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))
    if claims.get("xms_edov") not in (True, "true", "1"):
        return None
    if claims["iss"] != endpoints["issuer"] or claims["aud"] not in (
        provider.client_id,
        [provider.client_id],
    ):
        raise Forbidden(
            "the ID token is of another issuer or application. Ask an admin to set GOLDEN_OIDC_ISSUER to "
            "your own tenant's issuer."
        )
    return str(claims["email"])
