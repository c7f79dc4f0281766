"""The dashboard."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse


def mount(app: FastAPI) -> None:
    """Adds the pages and /static."""


def refusal(request: Request, status: int, message: str) -> Response:
    return PlainTextResponse(message, status)
