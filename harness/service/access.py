"""Who is calling, and what they may do."""

import hmac
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Literal

from sqlalchemy import Connection, delete, insert, or_, select

from harness.outcomes import sha256
from harness.pins.db.columns import now
from harness.pins.db.connection import inserted_id
from harness.service.errors import Forbidden, NotFound
from harness.service.models import CredentialRow, MemberRow

CredentialKind = Literal["token", "session", "link"]
LIFETIMES = {"session": timedelta(days=14), "link": timedelta(days=1)}


class Role(StrEnum):
    """Each may do all that the one before it may."""

    VIEWER = "viewer"
    SUBMITTER = "submitter"
    REVIEWER = "reviewer"
    ADMIN = "admin"


_RANKS = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Caller:
    name: str
    account: str | None  # None for CI.
    roles: Mapping[str, Role]

    def may(self, project: str, role: Role) -> bool:
        return project in self.roles and _RANKS[self.roles[project]] >= _RANKS[role]

    def require(self, project: str, role: Role) -> None:
        if project not in self.roles:  # An outsider does not learn whether it exists.
            raise NotFound(
                f"{self.name} has no project {project!r}. Check the name, or ask its admin for a role."
            )
        if not self.may(project, role):
            advice = "Ask its admin for that role." if self.account else "A CI token can only upload."
            raise Forbidden(f"this needs the role {role} in {project}, which {self.name} lacks. {advice}")


def _digest(secret: str) -> str:
    # A secret is 256 random bits, so a fast hash is enough.
    return sha256(secret.encode(errors="replace"))


def issue(
    connection: Connection,
    kind: CredentialKind,
    label: str,
    *,
    account: str | None = None,
    project: str | None = None,
) -> tuple[int, str]:
    """A credential's id and its secret, which is shown once."""
    secret = f"golden_{secrets.token_urlsafe(32)}"
    expires = now() + LIFETIMES[kind] if kind in LIFETIMES else None
    row = {"digest": _digest(secret), "kind": kind, "label": label, "account": account, "project": project}
    return inserted_id(connection, insert(CredentialRow).values(**row, expires=expires)), secret


def caller(connection: Connection, secret: str, kinds: Collection[CredentialKind]) -> Caller | None:
    found = connection.execute(
        select(CredentialRow.label, CredentialRow.account, CredentialRow.project).where(
            CredentialRow.digest == _digest(secret),
            CredentialRow.kind.in_(kinds),
            or_(CredentialRow.expires.is_(None), CredentialRow.expires > now()),
        )
    ).first()
    if not found:
        return None
    if found.project:
        return Caller(f"CI ({found.label})", None, {found.project: Role.SUBMITTER})
    members = connection.execute(
        select(MemberRow.project, MemberRow.role).where(MemberRow.account == found.account)
    )
    return Caller(found.account, found.account, {project: Role(role) for project, role in sorted(members)})


def forget(connection: Connection, secret: str, kind: CredentialKind) -> None:
    connection.execute(
        delete(CredentialRow).where(CredentialRow.digest == _digest(secret), CredentialRow.kind == kind)
    )


def csrf_token(session_secret: str) -> str:
    return hmac.new(session_secret.encode(errors="replace"), b"csrf", "sha256").hexdigest()
