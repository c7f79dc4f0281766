"""Cuts PTX into evenly spaced statements, and drops its debug information if that is well-formed.

Strings stay masked, as in LLVM IR, so that no pattern can match inside one.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from harness.errors import BadArtifact
from harness.kinds.llvm.lexer import conceal
from harness.kinds.llvm.memo import memo

NAME = r"[A-Za-z_$%][\w$]*"

_STRING_OR_COMMENT = re.compile(r'"((?:[^"\\\n\r]|\\.)*)"|//[^\n\r]*|/\*(?s:.*?)\*/|(/\*)')
_SPACE = re.compile(r"[ \t\r\n]+")
_COUNT = "(?:0|[1-9][0-9]{0,8})"
_PLACE = f"{_COUNT} {_COUNT} {_COUNT}"
_INLINED = rf" ?, ?function_name ({NAME}|\.debug_str)(?: ?\+ ?\d{{1,9}})? ?, ?inlined_at ({_PLACE})"
_LOCATION = re.compile(rf"\.loc ({_PLACE})(?:{_INLINED})?", re.ASCII)
_FILE = re.compile(rf'\.file ({_COUNT}) "[^"]*"(?: ?, ?\d{{1,18}} ?, ?\d{{1,18}})?', re.ASCII)
_STATEMENT = re.compile(
    "|".join(
        [
            r"[{}]",
            rf"{NAME} ?:(?!:)",
            # These few have no semicolon.
            rf"(?:{_LOCATION.pattern}|{_FILE.pattern}|\.version [\d.]+|\.address_size \d+)(?![\w$.])",
            r"\.target \w+(?: ?, ?\w+)*",
            r"\.section [^{};]*\{[^{}]*\}",
            r"(?:\.(?:visible|weak|extern) )?\.(?:entry|func)\b[^{;]*;?",
            r"[^; ][^;]*;?|;",
        ]
    ),
    re.ASCII,
)
_NEEDLESS_SPACE = re.compile(r"(?<=[(\[{]) | (?=[)\]},;])|(?<=\w) (?=\+ ?[-\w])|(?<=\+) (?=[-\w])| (?=:$)| $")
_COMMA = re.compile(r",(?! )")
_SECTION = re.compile(r"\.section (\.debug_[a-z_]+) ?\{(.*)\}")
_DATA = re.compile(rf"({NAME}) ?:|\.b(8|16|32|64) ([^ ,]+(?:, [^ ,]+)*)|(\S+)", re.ASCII)
_ADDRESS = re.compile(rf"({NAME}|\.debug_[a-z_]+)(?:\+\d{{1,9}}|-({NAME}))?", re.ASCII)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}|0x[0-9a-fA-F]{1,16}")
_HEADER = (".version", ".target", ".address_size")


def read(text: str) -> list[str]:
    flat = _SPACE.sub(" ", _STRING_OR_COMMENT.sub(_masked, text))
    found = [_spaced(statement[0]) for statement in _STATEMENT.finditer(flat)]
    # Several modules number their files and labels apart.
    starts = [0, *(at for at, each in enumerate(found) if at and each.startswith(".version")), len(found)]
    return [each for start, end in pairwise(starts) for each in _without_debug(found[start:end])]


def _masked(part: re.Match[str]) -> str:
    if part[2]:
        raise BadArtifact("a comment that starts with `/*` never ends. Is the PTX cut short?")
    return " " if part[1] is None else conceal(part[1])


@memo(16384)
def _spaced(statement: str) -> str:
    return _COMMA.sub(", ", _NEEDLESS_SPACE.sub("", statement))


def with_depths(statements: list[str]) -> Iterator[tuple[str, int]]:
    """Each statement with the number of blocks around it. A brace is inside its own block."""
    depth = 0
    for statement in statements:
        depth += statement == "{"
        yield statement, depth
        depth = max(0, depth - (statement == "}"))


def _without_debug(statements: list[str]) -> list[str]:
    """Drops debug information, unless any of it is malformed: PTX that ptxas refuses must not pass."""
    code: list[str] = []
    debug = _DebugInfo()
    header_ends = max((at for at, each in enumerate(statements) if each.startswith(_HEADER)), default=-1)
    for at, (statement, depth) in enumerate(with_depths(statements)):
        if not statement.startswith((".loc ", ".file ", ".section .debug_")):
            code.append(statement)
        elif not debug.take(statement, depth, at > header_ends and (not code or _ends_an_item(code[-1]))):
            return statements
    return code if debug.is_complete else statements


def _ends_an_item(statement: str) -> bool:
    return statement[-1] in ";}" or statement.startswith(_HEADER)


class _DebugInfo:
    def __init__(self) -> None:
        self._files: set[int] = set()
        self._places: set[str] = set()
        self._defined: set[str] = set()
        self._inlined: set[str] = set()  # The labels of the names of inlined functions.

    def take(self, statement: str, depth: int, between_items: bool) -> bool:
        """Whether the statement is well-formed where it stands."""
        if depth:
            if not (location := _LOCATION.fullmatch(statement)):
                return False
            if location[2]:
                self._inlined.add(location[2])
            known = not location[3] or location[3] in self._places
            self._places.add(location[1])
            return known
        if not between_items:
            return False
        if file := _FILE.fullmatch(statement):
            is_new = int(file[1]) not in self._files
            self._files.add(int(file[1]))
            return is_new
        section = _SECTION.fullmatch(statement)
        self._defined.update([section[1]] if section else [])
        return bool(section and all(self._take_data(*each) for each in _DATA.findall(section[2])))

    def _take_data(self, label: str, bits: str, values: str, stray: str) -> bool:
        if label:
            is_new = label not in self._defined
            self._defined.add(label)
            return is_new
        if stray:
            return False
        if int(bits) >= 32 and _ADDRESS.fullmatch(values):
            return True
        least, most = -(2 ** (int(bits) - 1)), 2 ** int(bits)
        return all(_INTEGER.fullmatch(each) and least <= int(each, 0) < most for each in values.split(", "))

    @property
    def is_complete(self) -> bool:
        """Whether the names of inlined functions are defined. ptxas needs no other label, and no file."""
        return self._inlined <= self._defined
