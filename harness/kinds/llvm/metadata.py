"""Metadata: what is debug information, and which nodes the rest of a module reaches."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import compress

from harness.kinds.llvm.lexer import items, operands, regroup, replaced, spaced, unmask
from harness.kinds.llvm.memo import memo

REFERENCE = re.compile(r"![0-9]++")
DEBUG_LISTS = frozenset({"!llvm.dbg.cu", "!llvm.ident"})

_DEBUG_ATTACHMENTS = frozenset({"!dbg", "!DIAssignID", "!srcloc"})
_DEBUG_FLAG = re.compile(
    r'!\{i32 \d+, !"(Debug Info Version|Dwarf Version|DWARF64|CodeView|CodeViewGHash'
    r'|debug-info-assignment-tracking)", i\d+ \w+\}'
)
_LOOP = re.compile(r", !llvm\.loop (!\d+)", re.ASCII)
_CAPTURED_REFERENCE = re.compile(r"(![0-9]++)")
_LOOP_NODE = re.compile(r"!(?<=, !)llvm\.loop (![0-9]++)")  # As `_LOOP`, but `!` is rarer than a comma.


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


@memo(8192)
def _normal(node: str) -> str:
    return spaced(items(node))


def without_debug_flags(flags: str, nodes: dict[str, str]) -> str:
    """The tuple of `!llvm.module.flags`, less the flags that only describe debug information."""
    members = _members(flags)
    return _regrouped(flags, tuple(not _is_debug_flag(nodes.get(flag, flag)) for flag in members))


@memo(1024)
def _members(group: str) -> tuple[str, ...]:
    return tuple(map(spaced, operands(group)))


@lru_cache(maxsize=1024)
def _regrouped(group: str, kept: tuple[bool, ...]) -> str:
    return regroup(group, list(compress(operands(group), kept)))


@memo(1024)
def _is_debug_flag(node: str) -> bool:
    return bool(_DEBUG_FLAG.fullmatch(unmask(_normal(node))))


def reached(code: str, rest: str, nodes: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The nodes that `code` and `rest` reach, in order of first use. Raises KeyError for a missing one.

    Source locations leave the nodes that only loops reach. A loop node that held nothing else
    leaves too, with its attachment, which is why the code comes back.
    """
    in_code = REFERENCE.findall(code)
    roots = in_code + REFERENCE.findall(rest)
    loops = _LOOP_NODE.findall(code) if in_code else []
    if not loops:
        return code, _walk(roots, nodes)
    others = _walk(Counter(roots) - Counter(loops), nodes)
    in_loops = _walk(loops, nodes, others)
    emptied = {
        name
        for name in loops
        if name not in others and in_loops[name] == f"distinct !{{{name}}}" != _normal(nodes[name])
    }
    if emptied:
        code = _LOOP.sub(lambda m: "" if m[1] in emptied else m[0], code)
    return code, _walk((name for name in roots if name not in emptied), in_loops | others)


def renumbered(text: str, names: Iterable[str]) -> str:
    numbers = {name: f"!{number}" for number, name in enumerate(names)}
    return replaced(_CAPTURED_REFERENCE, numbers.__getitem__, text) if numbers else text


def _walk(roots: Iterable[str], nodes: dict[str, str], whole: dict[str, str] | None = None) -> dict[str, str]:
    """Depth first. Given `whole`, every node outside it loses its locations."""
    found: dict[str, str] = {}
    pending = list(reversed(dict.fromkeys(roots)))
    while pending:
        name = pending.pop()
        if name not in found:
            node = _normal(nodes[name])
            if whole is not None and name not in whole:
                node = _without_locations(node, nodes)
            found[name] = node
            pending += _references_backwards(node)
    return found


@memo(8192)
def _references_backwards(node: str) -> tuple[str, ...]:
    return tuple(reversed(REFERENCE.findall(node)))


@memo(8192)
def _is_location(node: str) -> bool:
    return "!DILocation" in items(node)[:2]


def _without_locations(node: str, nodes: dict[str, str]) -> str:
    if "!DI" not in node and not any(
        _is_location(nodes.get(name, "")) for name in _references_backwards(node)
    ):
        return node
    *prefix, group = items(node)
    if not group.startswith("!{"):
        return node
    kept = [each for each in operands(group) if not (each and _is_location(nodes.get(each[0], each[0])))]
    return spaced([*prefix, regroup(group, kept)])
