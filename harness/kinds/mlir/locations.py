"""Drops the locations of operations and arguments, and the aliases that only they use.

One that is malformed, misplaced or dangling stays, and so counts: MLIR would refuse it.
"""

import re
from collections import Counter
from collections.abc import Mapping

ALIAS = r"#[A-Za-z_$-][\w$-]*(?![\w$.<-])"

_DEFINITION = re.compile(rf"({ALIAS}) ?= ?(.*)", re.ASCII)
_USE = re.compile(ALIAS, re.ASCII)
_TOKEN = re.compile(r'"[^"]*"|[#\w$.-]+|\S', re.ASCII)
_START_OR_PARENTHESIS = re.compile(r"(?<![\w$.%@#^!-])loc ?\(|[()]", re.ASCII)
_NOT_ANGLES = re.compile(r"->|>=|<=")
_ARGUMENT = re.compile(r"%[\w$.-]+ ?: ?[^%]*[^%, ] ?$", re.ASCII)
_CONTINUATION = re.compile(r"[-:({\[<,=)]|(?:else|do|to|attributes)\b")

# A location is checked by its outline: S for a string, N for a number, and L for a location. Each of
# these patterns is a location, so a well-formed one shrinks to a single L.
_FORMS = re.compile(
    r"S:N(?::N(?:tN?:N)?)?(?![:t])|S\(L\)|c\(LaL\)|f(?:<[SLA]>)?\[(?:L(?:,L)*)?\]|(?<!<)S(?![:(])"
)
_LETTERS = {"unknown": "L", "callsite": "c", "at": "a", "fused": "f", "to": "t"} | {c: c for c in "()[]<>:,"}
_DEEPEST = 100


def is_in_angles(start_of_line: str) -> bool:
    text = _NOT_ANGLES.sub("", start_of_line)
    return text.count("<") > text.count(">")


def dropped(lines: list[str]) -> list[str]:
    definitions = {at: found for at, line in enumerate(lines) if (found := _DEFINITION.fullmatch(line))}
    counts = Counter(found[1] for found in definitions.values())
    aliases: dict[str, str] = {}  # L for a location, A for any other attribute. Those defined so far.
    sound = {found[1] for found in _aliases_of_locations(definitions, counts)}
    kept: list[str] = []
    optional: dict[str, int] = {}
    braces = parentheses = 0
    for at, line in enumerate(lines):
        if at in definitions:
            name, value = definitions[at].groups()
            is_location = name in sound and _is_location(value, aliases)
            aliases[name] = "L" if is_location else "A"
            if is_location and not braces and not _CONTINUATION.match("".join(lines[at + 1 : at + 2])):
                optional[name] = at
        elif "loc" in line:
            ends = not _CONTINUATION.match("".join(lines[at + 1 : at + 2]))
            line = _without_locations(line, aliases, sound, parentheses, ends)
        kept.append(line)
        braces += line.count("{") - line.count("}")
        parentheses = 0 if line.endswith("{") else max(0, parentheses + line.count("(") - line.count(")"))

    unused = set(optional.values())
    waiting = _USE.findall("\n".join(line for at, line in enumerate(kept) if at not in unused))
    while waiting:
        if (at := optional.get(waiting.pop(), -1)) in unused:
            unused.remove(at)
            waiting += _USE.findall(kept[at])
    return [line for at, line in enumerate(kept) if at not in unused]


def _aliases_of_locations(
    definitions: Mapping[int, re.Match[str]], counts: Counter[str]
) -> list[re.Match[str]]:
    return [found for found in definitions.values() if counts[found[1]] == 1 and found[2].startswith("loc")]


def _without_locations(line: str, aliases: Mapping[str, str], sound: set[str], depth: int, ends: bool) -> str:
    """`depth` is the number of parentheses that are open. With `ends`, no later line continues this one."""
    kept, done = [], 0
    start = level = -1
    for found in _START_OR_PARENTHESIS.finditer(line):
        if found[0] != ")":
            if found[0] != "(" and start < 0:
                start, level = found.start(), depth
            depth += 1
            continue
        depth -= 1
        if start < 0 or depth != level:
            continue
        before, location, after = (
            line[done:start],
            line[start : found.end()],
            line[found.end() :].lstrip(" ")[:1],
        )
        if after:
            is_placed = after in ",)" and level > 0 and bool(_ARGUMENT.search(before))
        else:
            is_placed = ends and level <= 0 and before.rstrip(" ")[-1:] not in "{([<,:=" and line[0] != "!"
        # Only an alias that is the whole location may be defined further down.
        is_sound = location[location.index("(") + 1 : -1].strip(" ") in sound or _is_location(
            location, aliases
        )
        if is_placed and is_sound and not is_in_angles(before):
            kept.append(before.rstrip(" "))
            done = found.end()
        start = -1
    return "".join([*kept, line[done:]])


def _is_location(text: str, aliases: Mapping[str, str]) -> bool:
    """Whether `text` is a well-formed `loc(...)`."""
    word, *tokens = _TOKEN.findall(text)
    letters = "".join(_letter(token, aliases) for token in tokens)
    for _ in range(_DEEPEST):
        letters, count = _FORMS.subn("L", letters)
        if not count:
            break
    return word == "loc" and letters == "(L)"


def _letter(token: str, aliases: Mapping[str, str]) -> str:
    if token.startswith('"\0'):
        return "S"
    if re.fullmatch("[0-9]{1,9}", token):
        return "N"
    return _LETTERS.get(token) or aliases.get(token, "?")
