"""Phrases that messages and reports share."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") and noun[-2:-1] not in "aeiou" else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def clipped(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def listed(words: Sequence[str], most: int = 3, joint: str = ", ") -> str:
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return joint.join(words[:most]) + more
