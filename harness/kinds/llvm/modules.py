"""Splits masked IR into modules, and each module into its top-level entities."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.kinds.llvm.lexer import NAME, Unbalanced, spelled
from harness.kinds.llvm.memo import memo
from harness.kinds.llvm.statements import OPCODES

LONGEST_LINE = 2000
"""Longer entities are not worth remembering."""

_LONGEST_RUN = 50_000

_START = re.compile(
    rf"""(?=[damust%@$^!])(?<![-\w$.%@!"\#])(?:
        (?P<word>define|declare|attributes|uselistorder(?:_bb)?|module(?=\s+asm)
            |source_filename|target(?=\s+(?:triple|datalayout)))(?![-\w$.":])
      | (?P<name>[%@$^]{NAME}|![-\w$.\\]+)\s*=
    )""",
    re.ASCII | re.VERBOSE,
)
# A line between two starts, so that nothing after it can be part of it.
_LINE = re.compile(
    rf"[ \t\r\n]*+(?<![^\n])(?!define)([^\n]{{1,{LONGEST_LINE}}}+)(?=\n[ \t\r\n]*+{_START.pattern})",
    _START.flags,
)
# What may be dropped is matched exactly, so that unknown text after it is never dropped with it.
_FIELDS = r'[-+a-zA-Z0-9_$.@!|:," \0]*+'
_FLAT_NODES = re.compile(
    rf"(?:\s++(?<=\n)!(?:[1-9][0-9]*+|0) = (?:distinct |)!(?:[a-zA-Z]++\({_FIELDS}\)|\{{{_FIELDS}\}}))+",
    re.ASCII,
)
_NODE_NAME = re.compile(r"\n(![0-9]++) = ")
_NODE = re.compile(r"\s*((?:distinct\s*)?!(?:\w+\s*\(|\{))", re.ASCII)
_GROUP = re.compile(r"\s*(#\d+)\s*=\s*\{", re.ASCII)
_FILENAME = re.compile(r'\s*=\s*"[^"]*"', re.ASCII)
_CLOSER = {"{": "}", "(": ")"}
_NOT_SPACE = re.compile(r"\S", re.ASCII)
_BODY = re.compile(rf'\s*(?:[-\w$."\0]+:|%{NAME}\s*=|#dbg_|(?:{"|".join(sorted(OPCODES))})\b)', re.ASCII)


class Entity(NamedTuple):
    keyword: str  # `define`, `target`, ...; the sigil of `name = ...`; or nothing, for unknown syntax.
    name: str
    text: str
    body: str = ""


@dataclass
class WrittenModule:
    """One module as it was written."""

    entities: list[Entity] = field(default_factory=list)
    numbered: dict[str, str] = field(default_factory=dict)  # `#1` and `!1`, to their content.


def split(text: str, *, verbatim: bool = False) -> list[WrittenModule]:
    """Raises LookupError for a number defined twice. With `verbatim`, numbered things are entities too."""
    modules = [WrittenModule()]
    past_header = False
    for entity in _entities(text):
        is_header = entity.keyword in ("target", "source_filename")
        if is_header and past_header:  # LLVM takes these only at the top of a module.
            modules.append(WrittenModule())
        past_header = not is_header
        module = modules[-1]
        if entity.keyword not in ("numbered", "nodes"):
            if entity.keyword != "source_filename":
                module.entities.append(entity)
            continue
        numbered = (
            _numbered_nodes(entity.text) if entity.keyword == "nodes" else ((entity.name, entity.text),)
        )
        if verbatim:
            form = "attributes {} = {{{}}}" if entity.name[:1] == "#" else "{} = {}"
            module.entities += [Entity("", "", form.format(*each)) for each in numbered]
        expected = len(module.numbered) + len(numbered)
        module.numbered.update(numbered)
        if len(module.numbered) < expected and not verbatim:
            raise LookupError("a number is defined twice")
    return modules if len(modules) > 1 or modules[0].entities else []


def _numbered_nodes(run: str) -> tuple[tuple[str, str], ...]:
    return _remembered_nodes(run) if len(run) < _LONGEST_RUN else _split_nodes(run)


def _split_nodes(run: str) -> tuple[tuple[str, str], ...]:
    parts = _NODE_NAME.split(run)
    return tuple(zip(parts[1::2], parts[2::2], strict=True))


_remembered_nodes = memo(256)(_split_nodes)  # The cases of one kernel share their debug information.


def _entities(text: str) -> Iterator[Entity]:
    """A run of plain numbered nodes comes as one entity, `nodes`: debug information has thousands."""
    at = 0
    while True:
        if nodes := _FLAT_NODES.match(text, at):
            yield Entity("nodes", "", nodes[0])
            at = nodes.end()
        # Searching is slow, and most entities are one line that has been seen before.
        line = _LINE.match(text, at)
        if line and (entity := _alone(line[1])):
            yield entity
            at = line.end()
            continue
        start = _START.search(text, at)
        if unknown := text[at : start.start() if start else None].strip(" \t\r\n"):
            yield Entity("", "", unknown)
        if not start:
            return
        entity, at = _entity(text, start)
        yield entity


@memo(4096)
def _alone(line: str) -> Entity | None:
    """The entity that fills `line`, if one does."""
    start = _START.match(line)
    try:
        entity, end = _entity(line, start) if start else (None, 0)
    except Unbalanced:
        return None
    return entity if end == len(line) else None


def _entity(text: str, start: re.Match[str]) -> tuple[Entity, int]:
    begin, at = start.span()
    keyword = start["word"] or start["name"][0]
    name = spelled(start["name"]) if start["name"] else ""
    if keyword == "define":
        opening, end = _find_body(text, begin)
        return Entity(keyword, "", text[begin:opening], text[opening + 1 : end - 1]), end
    if keyword == "attributes" and (group := _GROUP.match(text, at)):
        end = _close(text, group.end() - 1, begin)
        return Entity("numbered", spelled(group[1]), text[group.end() : end - 1]), end
    if keyword == "!" and (node := _NODE.match(text, at)):
        end = _close(text, node.end() - 1, begin)
        return Entity("numbered" if name[1:].isdigit() else "list", name, text[node.start(1) : end]), end
    if keyword == "source_filename":
        filename = _FILENAME.match(text, at)
        if filename:
            return Entity(keyword, "", ""), filename.end()
        keyword = ""
    following = _START.search(text, at)
    end = following.start() if following else len(text)
    return Entity(keyword, name, text[begin:end]), end


def _find_body(text: str, begin: int) -> tuple[int, int]:
    """A header can hold braces too: in a struct type, prefix data or an attachment."""
    end = begin
    while (opening := text.find("{", end)) >= 0:
        end = _close(text, opening, begin)
        if _BODY.match(text, opening + 1):
            return opening, end
        after = _NOT_SPACE.search(text, end)
        if not after or _START.match(text, after.start()):
            return opening, end
    raise Unbalanced(text[begin:])


def _close(text: str, opening: int, begin: int) -> int:
    opener, depth, at = text[opening], 0, opening
    while end := text.find(_CLOSER[opener], at) + 1:
        while at := text.find(opener, at, end) + 1:  # Finding is much faster than counting.
            depth += 1
        depth -= 1
        if not depth:
            return end
        at = end
    raise Unbalanced(text[begin:])
