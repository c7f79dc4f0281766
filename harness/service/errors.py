"""Refusals that have an HTTP status of their own. Any other GoldenError is a 422."""

from harness.errors import GoldenError
from harness.gate.review.bundle import TooLarge


class NotSignedIn(GoldenError):
    pass


class Forbidden(GoldenError):
    pass


class NotFound(GoldenError):
    pass


def status_of(error: GoldenError) -> int:
    return {NotSignedIn: 401, Forbidden: 403, NotFound: 404, TooLarge: 413}.get(type(error), 422)
