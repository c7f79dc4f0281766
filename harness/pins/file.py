"""The text of a pin file. docs/formats.md describes it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from sys import intern

from harness.errors import GoldenError
from harness.outcomes import Content, Digests, Refusal, render_content

FORMAT = 1

_PIN = re.compile(
    r'(\S+/\S+) (?:(?!- -)([0-9a-f]{64}|-) ([0-9a-f]{64}|-)|refused ("(?:[^"\\]|\\.)*")) ([0-9a-f]{12})'
)
_HEADER = re.compile(r"(golden-pins|family|rules-blessing) (\S+)|rule (\S+) (.+)")
_CONFLICT = re.compile(r"([<|=>])\1{6,}( |$)")
_RESTORE = "Restore the file from git, or delete it and bless the family again."


@dataclass(frozen=True, slots=True)
class Pin:
    content: Content
    blessing: str


@dataclass(frozen=True)
class FamilyPins:
    rules: Mapping[str, str]
    rules_blessing: str
    pins: Mapping[str, Pin]


class BadMerge(GoldenError):
    def __init__(self, where: str, what: str) -> None:
        super().__init__(f"{where}: {what}. To fix the file, run: rebless --conflicted")


def render(family: str, pins: FamilyPins) -> str:
    lines = [
        f"golden-pins {FORMAT}",
        f"family {family}",
        *(f"rule {name} {value}" for name, value in sorted(pins.rules.items())),
        f"rules-blessing {pins.rules_blessing}",
        "",
        "# case, raw SHA-256, canonical SHA-256, blessing. Written by `rebless`.",
        *(f"{case} {render_content(pin.content)} {pin.blessing}" for case, pin in sorted(pins.pins.items())),
    ]
    return "\n".join(lines) + "\n"


def parse_pin(line: str) -> tuple[str, Pin] | None:
    if not (match := _PIN.fullmatch(line)):
        return None
    case, raw, canonical, reason, blessing = match.groups()
    try:
        return case, Pin(Refusal(json.loads(reason)) if reason else Digests(raw, canonical), intern(blessing))
    except ValueError:
        return None


def parse(family: str, text: str, file: str) -> FamilyPins:
    return _parse(family, enumerate(text.split("\n"), 1), file)


def _parse(family: str, lines: Iterable[tuple[int, str]], file: str) -> FamilyPins:
    header: dict[str, str] = {}
    rules: dict[str, str] = {}
    pins: dict[str, Pin] = {}
    prefix = family + "/"
    for number, line in lines:
        line = line.strip()
        if line.startswith(prefix) and (pin := parse_pin(line)):
            if pin[0] in pins:
                raise BadMerge(f"{file}:{number}", f"{pin[0]} is pinned twice")
            pins[pin[0]] = pin[1]
        elif field := _HEADER.fullmatch(line):
            table, name, value = (header, field[1], field[2]) if field[1] else (rules, field[3], field[4])
            if name in table:
                raise BadMerge(f"{file}:{number}", f"`{name}` is given twice")
            table[name] = value
            if name == "golden-pins" and value != str(FORMAT):
                raise GoldenError(f"{file} has format {value}, and this is {FORMAT}. Upgrade golden-harness.")
            if name == "family" and value != family:
                raise GoldenError(f"{file}:{number}: it holds the family {value!r}. Name it {value}.pins.")
        elif _CONFLICT.match(line):
            raise BadMerge(f"{file}:{number}", "a merge left conflict markers")
        elif line and not line.startswith("#"):
            raise GoldenError(f"{file}:{number}: this is not a pin of {family}: {line[:200]!r}. {_RESTORE}")
    if missing := [name for name in ("golden-pins", "family", "rules-blessing") if name not in header]:
        raise GoldenError(f"{file}:1: the header has no `{missing[0]}` line. {_RESTORE}")
    return FamilyPins(rules, header["rules-blessing"], pins)


def parse_sides(family: str, text: str, file: str) -> list[FamilyPins]:
    """Parses both sides of a bad merge. For a repeated line, ours takes the first and theirs the last."""
    ours: dict[str, tuple[int, str]] = {}
    theirs: dict[str, tuple[int, str]] = {}
    region = ">"
    for number, line in enumerate(text.split("\n"), 1):
        if marker := _CONFLICT.match(line):
            region = marker[1]
            continue
        words = line.split(maxsplit=2)
        key = " ".join(words[: 2 if words[:1] == ["rule"] else 1])
        if region in "<>":
            ours.setdefault(key, (number, line))
        if region in "=>":
            theirs[key] = (number, line)
    return [_parse(family, side.values(), file) for side in (ours, theirs)]
