"""Scrub rules replace what varies from run to run, before either digest is taken."""

import json
import re
from dataclasses import dataclass

from harness.errors import GoldenError
from harness.functions import Function, name_of, resolved


@dataclass(frozen=True)
class Scrub:
    r"""Replaces each match. In `replace`, `\1` is a group and `{n}` numbers the distinct matches."""

    pattern: str
    replace: str = "scrubbed.{n}"

    def __post_init__(self) -> None:
        try:
            re.sub(self.pattern, self.replace, "")
        except (re.error, IndexError, TypeError) as error:
            raise GoldenError(
                f"the scrub rule {self.pattern!r} -> {self.replace!r} is not valid: {error}. "
                "It takes the syntax of Python's re.sub."
            ) from None

    @property
    def description(self) -> str:
        return f"{json.dumps(self.pattern)} -> {json.dumps(self.replace)}"

    def __call__(self, text: str) -> str:
        numbers: dict[str, int] = {}

        def replacement(match: re.Match[str]) -> str:
            number = numbers.setdefault(match[0], len(numbers))
            return match.expand(self.replace.replace("{n}", "\0")).replace("\0", str(number))

        return re.sub(self.pattern, replacement, text)


def scrubbed(text: str, rules: tuple[Function, ...]) -> str:
    for rule in rules:
        text = resolved(rule)(text)
        if not isinstance(text, str):
            name = name_of(resolved(rule))
            raise GoldenError(f"the scrub function {name} returned {type(text).__name__}. Return the text.")
    return text
