"""A run's new outputs, as lines of text. In the request itself they would stay in the server's memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import batched

from harness import ids
from harness.errors import GoldenError
from harness.gate.review.api_models import LONGEST_STRING, MAX_CHANGES, MAX_REQUEST
from harness.gate.review.bundle import TooLarge
from harness.outcomes import Content, decoded, render_content
from harness.pins.file import parse_pin

_LINES_IN_A_TEXT = 20_000
_REMOVED = "removed"
_ANY_BLESSING = "0" * 12
_CASE = re.compile(r"(?=[!-~]{1,2000}\Z).+/.+")


def texts_of(emitted: Mapping[str, Content | None]) -> list[str]:
    """None stands for a case that is gone."""
    lines = (f"{case} {render_content(each) if each else _REMOVED}" for case, each in emitted.items())
    return ["\n".join(part) for part in batched(lines, _LINES_IN_A_TEXT, strict=False)]


def by_family(texts: Iterable[bytes]) -> dict[str, dict[str, Content | None]]:
    """Reads what `texts_of` wrote."""
    found: dict[str, dict[str, Content | None]] = defaultdict(dict)
    size = count = 0
    for text in texts:
        size, count = size + len(text), count + text.count(b"\n") + 1
        if size > MAX_REQUEST or count > MAX_CHANGES:
            raise TooLarge(
                f"the run's new outputs are over the limit of {MAX_CHANGES:,} lines or "
                f"{MAX_REQUEST >> 20} MB. Bless it in parts."
            )
        for case, content in map(_parsed, decoded(text).split("\n")):
            found[ids.family_of(case)][case] = content
    return dict(found)


def _parsed(line: str) -> tuple[str, Content | None]:
    case, _, spelt = line.partition(" ")
    if len(spelt) > LONGEST_STRING:
        raise TooLarge(f"the output of {case!r:.200} is over {LONGEST_STRING:,} characters. Shorten it.")
    if _CASE.fullmatch(case):
        if spelt == _REMOVED:
            return case, None
        if parsed := parse_pin(f"{line} {_ANY_BLESSING}"):
            return case, parsed[1].content
    raise GoldenError(f"{line!r:.300} is no output of a case. Spell it as a pin line does.")
