"""LLVM IR as tokens. Everything else in this package works on masked text.

Masking drops comments and turns each string that holds more than name characters into
`"<NUL><hex>"`, so that no later pattern can match inside a string. Input never holds a NUL.
"""

import re
from collections.abc import Callable

from harness.errors import BadArtifact
from harness.kinds.llvm.memo import memo

MAX_NESTING = 200

NAME = r'(?:[-a-zA-Z$._][-\w$.]*|\d+|"[^"]*")'
"""What follows `%` or `@`. Compile with re.ASCII."""

_STRING_OR_COMMENT = re.compile(r'("[^"]*"?|;[^\n\r]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_COMMENT = re.compile(r";[^\n]*+")
_DETACHED_BANG = re.compile(r'!\s\s*+(?=[\d{"])', re.ASCII)
_PLAIN_STRING = re.compile(r"[-\w$.]*", re.ASCII)
_IDENTIFIER = re.compile(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)
_MASKED = re.compile(r'"\0([0-9a-f]*+)"')
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_TOKEN = re.compile(
    rf'[%@]{NAME}|[$!c]?"[^"]*":?|!\{{|[!#]\d+|![-\w$.\\]+|[#^]?[-+\w$.]+:?|\S',
    re.ASCII,
)
_CLOSER = {"(": ")", "[": "]", "{": "}", "!{": "}", "<": ">"}
_CLOSERS = frozenset(_CLOSER.values())


class Unbalanced(BadArtifact):
    def __init__(self, text: str) -> None:
        start = unmask(text.strip().partition("\n")[0])[:80]
        super().__init__(f"brackets do not balance in the IR that starts `{start}`. Is it cut short?")


def replaced(pattern: re.Pattern[str], replacement: Callable[[str], str], text: str) -> str:
    """As `pattern.sub`, given the pattern's one group, but with no Python step for each match."""
    parts = pattern.split(text)
    parts[1::2] = map(replacement, parts[1::2])
    return "".join(parts)


def mask(text: str) -> str:
    masked = _masked_by_line(text) or replaced(_STRING_OR_COMMENT, _masked, text)
    return _DETACHED_BANG.sub("!", masked)


def _masked_by_line(text: str) -> str | None:
    """Only for speed: if quotes pair up on each line, strings can be found before comments."""
    parts = text.split('"')
    if "\r" in text or len(parts) % 2 == 0 or "\n" in "".join(parts[1::2]):
        return None
    parts[1::2] = map(_masked_string, parts[1::2])
    masked = _COMMENT.sub(" ", "".join(parts))
    return None if "/" in masked else masked


def _masked(part: str) -> str:
    if part[0] == ";" or (part[0] == "/" and part[2:].endswith("*/")):
        return " "
    if part[0] == "/" or not part[1:].endswith('"'):
        raise BadArtifact(f"the string or comment that starts `{part[:40]}` never ends. Is the IR cut short?")
    return _masked_string(part[1:-1])


@memo(8192)
def _masked_string(content: str) -> str:
    return f'"{content}"' if _PLAIN_STRING.fullmatch(content) else conceal(content)


def conceal(content: str) -> str:
    return f'"\0{content.encode(errors="surrogateescape").hex()}"'


def unmask(text: str) -> str:
    return replaced(_MASKED, _revealed, text) if "\0" in text else text


@memo(4096)
def _revealed(digits: str) -> str:
    return f'"{bytes.fromhex(digits).decode(errors="surrogateescape")}"'


def string_value(string: str) -> bytes:
    """The bytes that a masked string stands for, however they were escaped."""
    content = unmask(string)[1:-1].encode(errors="surrogateescape")
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), content)


@memo(65536)
def spelled(name: str) -> str:
    """Normalizes a name with its sigil: `%"a"` is `%a` and `%07` is `%7`, but `%"7"` is not."""
    sigil, rest = name[0], name[1:]
    if rest.isdigit():
        return sigil + (rest.lstrip("0") or "0")
    if not rest.startswith('"'):
        return name
    content = _NEEDS_ESCAPE.sub(lambda m: b"\\%02X" % m[0][0], string_value(rest)).decode()
    return sigil + (content if _IDENTIFIER.fullmatch(content) else _masked_string(content))


def items(text: str) -> list[str]:
    """The tokens of `text`, with each bracketed group as one evenly spaced item."""
    return list(_remembered_items(text)) if len(text) < 1000 else _items(text)


@memo(8192)  # The cases of a family share most of their globals, headers and nodes.
def _remembered_items(text: str) -> tuple[str, ...]:
    return tuple(_items(text))


def _items(text: str) -> list[str]:
    outer: list[list[str]] = []
    current: list[str] = []
    for token in _TOKEN.findall(text):
        if token in _CLOSER:
            if len(outer) == MAX_NESTING:
                raise BadArtifact(f"brackets nest deeper than the limit of {MAX_NESTING}. Is this LLVM IR?")
            outer.append(current)
            current = [token]
        elif token in _CLOSERS:
            if not outer or _CLOSER[current[0]] != token:
                raise Unbalanced(text)
            group = current[0] + spaced(current[1:]) + token
            current = outer.pop()
            current.append(group)
        elif token[0] in "%@$#" or (token[0] == "!" and token[1:].isdigit()):
            current.append(token if token[-1] == ":" else spelled(token))
        else:
            current.append(token)
    if outer:
        raise Unbalanced(text)
    return current


def spaced(parts: list[str]) -> str:
    return "".join([part if part[0] in ",(*" else " " + part for part in parts]).lstrip(" ")


def operands(group: str) -> list[list[str]]:
    """The items between the commas of a bracketed group."""
    found: list[list[str]] = [[]]
    for item in items(group[2 if group[0] == "!" else 1 : -1]):
        if item == ",":
            found.append([])
        else:
            found[-1].append(item)
    return found if found != [[]] else []


def regroup(group: str, members: list[list[str]]) -> str:
    """`group` with other operands between its brackets."""
    return group[: 2 if group[0] == "!" else 1] + ", ".join(map(spaced, members)) + group[-1]
