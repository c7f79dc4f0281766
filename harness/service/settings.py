"""How the service was started. It reaches each worker process through the environment."""

import os
from pathlib import Path

from pydantic import BaseModel, Field

VARIABLE = "GOLDEN_SERVICE"


class Provider(BaseModel):
    """Who signs people in: an OpenID Connect issuer, or GitHub."""

    is_github: bool
    url: str
    client_id: str
    client_secret: str


class GitHubAccess(BaseModel):
    """For statuses, comments, and checking the runs of forks."""

    api: str
    token: str = Field(repr=False)


class Checkout(BaseModel):
    """The project that a service for one person shows."""

    root: Path


class Settings(BaseModel):
    database: str
    url: str  # As browsers reach it.
    provider: Provider | None = None
    github: GitHubAccess | None = None
    checkout: Checkout | None = None  # None on a team server.

    @classmethod
    def inherited(cls) -> Settings:
        return cls.model_validate_json(os.environ[VARIABLE])

    def run_url(self, project: str, run: int) -> str:
        return f"{self.url}/p/{project}/runs/{run}"
