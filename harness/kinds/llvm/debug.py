"""Takes debug information out of functions and globals.

It goes in two steps. First a pattern lifts each attachment or record out of the text, to be checked, and
leaves a marker. Markers are all alike, so most lines are then lines seen before. Later the parser drops a
marker only where LLVM would take what it stands for. Anywhere else it stays, and counts.
"""

import re
from collections.abc import Mapping

from harness.kinds.llvm.grammar import nodes

ATTACHMENT = "!dbg !0"
RECORD = "#dbg_()"

# Parentheses nested up to six deep. An attachment with more stays in the text.
_GROUP = r"\([^()]*\)"
for _ in range(5):
    _GROUP = rf"\([^()]*(?:{_GROUP}[^()]*)*\)"
_ATTACHMENT = re.compile(
    rf"!((?:dbg|DIAssignID|srcloc)\s*!(?:[0-9]+(?![-\w$.])|DI\w+\s*{_GROUP}|\{{[^{{}}]*\}}))", re.ASCII
)
_RECORD = re.compile(rf"(#dbg_\w+\s*{_GROUP})", re.ASCII)
_CALL = re.compile(
    rf'(?<![-\w$.%@])((?:tail\s+)?call\s+(?:addrspace\(\d+\)\s*)?void\s+@"?llvm\.dbg\.\w+"?\s*{_GROUP})'
    rf"(?:\s*#\d+)?(?:\s*,\s*{ATTACHMENT})?",
    re.ASCII,
)
_NVPTX = re.compile(r'target triple = "nvptx')
_ANY_TRIPLE = re.compile(r'target triple = "(?!unknown|")')
_NVPTX_CODE = re.compile(r"ptx_kernel |@llvm\.nvvm\.|!nvvm\.")
_EMISSION = re.compile(r"emissionKind:\s*(FullDebug|LineTablesOnly|1|2)\b")


def lift_attachments(text: str, lifted: list[str]) -> str:
    return _lift(_ATTACHMENT, ATTACHMENT, text, lifted) if "!" in text else text


def lift_records(body: str, lifted: list[str]) -> str:
    """Call it after `lift_attachments`."""
    if "!" not in body:
        return body
    if "#" in body:  # Finding one character is many times faster than finding a word.
        body = _lift(_RECORD, RECORD, body, lifted)
    return _lift(_CALL, f" {RECORD}", body, lifted) if "llvm.dbg." in body else body


def _lift(pattern: re.Pattern[str], marker: str, text: str, lifted: list[str]) -> str:
    pieces = pattern.split(text)
    lifted += pieces[1::2]
    return marker.join(pieces[::2])


def without_trailing(parts: list[str]) -> list[str]:
    """An instruction or a global, less the markers among the `, !name !node` pairs that end it."""
    if "!dbg" not in parts:
        return parts
    kept = list(parts)
    for at in range(len(parts) - 2, 1, -1):
        if parts[at - 1 : at + 2] == [",", "!dbg", "!0"] and _may_follow(kept[at + 2 : at + 4], parts[0]):
            del kept[at - 1 : at + 2]
    return kept


def _may_follow(rest: list[str], first: str) -> bool:
    if first[0] == "@":  # A global's alignment, section and attributes may come after an attachment.
        return not rest or rest[0][0] in ',#"'
    return not rest or (len(rest) == 2 and rest[0] == "," and rest[1][0] == "!")


def without_in_header(parts: list[str]) -> list[str]:
    """Attachments end a definition's header. In a declaration they come right after `declare`."""
    if "!dbg" not in parts:
        return parts
    start, end = 1, 1
    if parts[0] == "define":
        start = end = next(at for at, item in enumerate(parts) if item[0] == "!")
    while len(pair := parts[end : end + 2]) == 2 and pair[0][0] == pair[1][0] == "!":
        end += 2 + "".join(parts[end + 2 : end + 3]).startswith("(")
    if parts[0] == "define" and end < len(parts):
        return parts
    kept = parts[start:end]
    for at in range(len(kept) - 2, -1, -1):
        if kept[at : at + 2] == ["!dbg", "!0"]:
            del kept[at : at + 2]
    return [*parts[:start], *kept, *parts[end:]]


def levels_that_count(code: str, numbered: Mapping[str, str]) -> list[str]:
    """The `emissionKind`s that change the program.

    For NVPTX these two make LLVM write `.target ..., debug`, and ptxas then optimizes less.
    """
    header = code[: code.find("\ndefine ")]
    if not (_NVPTX.search(header) or (not _ANY_TRIPLE.search(header) and _NVPTX_CODE.search(code))):
        return []
    return levels_in("\n".join(node for node in numbered.values() if nodes.head(node) == "DICompileUnit"))


def levels_in(text: str) -> list[str]:
    names = {"1": "FullDebug", "2": "LineTablesOnly"}
    return sorted({names.get(level, level) for level in _EMISSION.findall(text)})


def empty_unit(level: str) -> str:
    """A compile unit that says nothing but its level."""
    file = '!DIFile(filename: "-", directory: "")'
    return f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: {level})"
