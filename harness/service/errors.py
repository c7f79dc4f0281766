"""Refusals that have an HTTP status of their own. Any other GoldenError is a 422."""

from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from harness.errors import GoldenError
from harness.gate.review.bundle import TooLarge

DATABASE_ERRORS = (OperationalError, InterfaceError, PoolTimeout)
DATABASE_IS_DOWN = 503, "the server's database does not answer. Try again, or tell the server's operator."


class NotSignedIn(GoldenError):
    pass


class Forbidden(GoldenError):
    pass


class NotFound(GoldenError):
    pass


class TryLater(GoldenError):
    pass


def status_of(error: GoldenError) -> int:
    statuses = {NotSignedIn: 401, Forbidden: 403, NotFound: 404, TooLarge: 413, TryLater: 503}
    return statuses.get(type(error), 422)
