"""Metadata: what is debug information, and which nodes the rest of a module reaches."""

import re
from functools import lru_cache

from harness.kinds.llvm.lexer import items, operands, regroup, spaced, unmask

REFERENCE = re.compile(r"!\d+", re.ASCII)
DEBUG_LISTS = frozenset({"!llvm.dbg.cu", "!llvm.ident"})

_DEBUG_ATTACHMENTS = frozenset({"!dbg", "!DIAssignID", "!srcloc"})
_DEBUG_FLAG = re.compile(
    r'!\{i32 \d+, !"(Debug Info Version|Dwarf Version|DWARF64|CodeView|CodeViewGHash'
    r'|debug-info-assignment-tracking)", i\d+ \w+\}'
)
_LOOP = re.compile(r", !llvm\.loop (!\d+)", re.ASCII)


def without_debug(statement: list[str]) -> list[str]:
    """`statement` less its debug attachments."""
    if _DEBUG_ATTACHMENTS.isdisjoint(statement):
        return statement
    kept: list[str] = []
    at = 0
    while at < len(statement):
        node = statement[at + 1 : at + 3]
        if statement[at] in _DEBUG_ATTACHMENTS and node and node[0][0] == "!":
            node = node if node[0].startswith("!DI") else node[:1]
            if "%" not in node[-1]:
                kept = kept[:-1] if kept[-1:] == [","] else kept
                at += 1 + len(node)
                continue
        kept.append(statement[at])
        at += 1
    return kept


@lru_cache(maxsize=8192)
def _normal(node: str) -> str:
    return spaced(items(node))


def without_debug_flags(flags: str, nodes: dict[str, str]) -> str:
    """The tuple of `!llvm.module.flags`, less the flags that only describe debug information."""
    kept = [
        flag
        for flag in operands(flags)
        if not _DEBUG_FLAG.fullmatch(unmask(_normal(nodes.get(spaced(flag), spaced(flag)))))
    ]
    return regroup(flags, kept)


def reached(text: str, nodes: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The nodes that `text` reaches, in order of first use. Raises KeyError for a missing one.

    Source locations leave the nodes that only loops reach. A loop node that held nothing else
    leaves too, with its attachment, which is why the text comes back.
    """
    loops = _LOOP.findall(text)
    if not loops:
        return text, _walk(REFERENCE.findall(text), nodes)
    others = _walk(REFERENCE.findall(_LOOP.sub("", text)), nodes)
    in_loops = _walk(loops, nodes, others)
    emptied = {
        name
        for name in loops
        if name not in others and in_loops[name] == f"distinct !{{{name}}}" != _normal(nodes[name])
    }
    text = _LOOP.sub(lambda m: "" if m[1] in emptied else m[0], text)
    return text, _walk(REFERENCE.findall(text), in_loops | others)


def _walk(roots: list[str], nodes: dict[str, str], whole: dict[str, str] | None = None) -> dict[str, str]:
    """Depth first. Given `whole`, every node outside it loses its locations."""
    found: dict[str, str] = {}
    pending = roots[::-1]
    while pending:
        name = pending.pop()
        if name not in found:
            node = _normal(nodes[name])
            if whole is not None and name not in whole:
                node = _without_locations(node, nodes)
            found[name] = node
            pending += reversed(REFERENCE.findall(node))
    return found


@lru_cache(maxsize=8192)
def _is_location(node: str) -> bool:
    return "!DILocation" in items(node)[:2]


def _without_locations(node: str, nodes: dict[str, str]) -> str:
    *prefix, group = items(node)
    if not group.startswith("!{"):
        return node
    kept = [each for each in operands(group) if not (each and _is_location(nodes.get(each[0], each[0])))]
    return spaced([*prefix, regroup(group, kept)])
