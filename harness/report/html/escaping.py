"""Users' text on a page."""

import re

_UNUSUAL = re.compile(r"[^\t\n -~]+")
_WEB_LINK = re.compile(r"https?://[!-~]+", re.IGNORECASE | re.ASCII)


def visible(text: str) -> str:
    """Controls, surrogates and the marks that hide or reverse text are spelt out."""
    return _UNUSUAL.sub(lambda run: "".join(c if c.isprintable() else ascii(c)[1:-1] for c in run[0]), text)


def is_web_link(text: str) -> bool:
    return bool(_WEB_LINK.fullmatch(text))
