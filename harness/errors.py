"""The errors that reach a user as a message, never as a traceback."""

from collections.abc import Iterable


class GoldenError(Exception):
    """The command could not run. The message names the cause and the next step."""


class BadArtifact(GoldenError):
    """A text cannot be what its kind says it is."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a misspelt name to the right one."""
    from difflib import get_close_matches

    names = sorted(known)
    if close := get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(names) > 24 else ""
    return f"Choose from: {', '.join(names[:24])}{more}." if names else "There are none."


def described(error: BaseException) -> str:
    """The message for a user."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return str(error)
