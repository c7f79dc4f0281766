"""Metadata: what is debug information, and which nodes the rest of a module reaches."""

import re
from collections import Counter
from collections.abc import Iterable

from harness.kinds.llvm.lexer import items, operands, regroup, replaced, spaced, unmask
from harness.kinds.llvm.memo import memo

REFERENCE = re.compile(r"![0-9]++")
VERSION_FLAG = "Debug Info Version"

_DEBUG_FLAG = re.compile(
    r'!\{i32 [12478], !"(Debug Info Version|Dwarf Version|DWARF64|CodeView|CodeViewGHash'
    r'|debug-info-assignment-tracking)", (?:i[1-9]\d? \d+|i1 true|i1 false)\}'
)
_LIST = re.compile(r"!\{(?:![0-9]+(?:, ![0-9]+)*)?\}")
_ENDS_INSTRUCTION = r"(?=\n|, !)"
_LOOP = re.compile(rf", !llvm\.loop (!\d+){_ENDS_INSTRUCTION}", re.ASCII)
_CAPTURED_REFERENCE = re.compile(r"(![0-9]++)")
# As `_LOOP`, but quicker to find, since `!` is rarer than a comma.
_LOOP_NODE = re.compile(rf"!(?<=, !)llvm\.loop (![0-9]+){_ENDS_INSTRUCTION}")


@memo(8192)
def _normal(node: str) -> str:
    return spaced(items(node))


@memo(1024)
def members(named: str) -> tuple[str, ...] | None:
    """The nodes of a list such as `!llvm.ident`, or None if it holds anything else."""
    return tuple(REFERENCE.findall(named)) if _LIST.fullmatch(named) else None


@memo(1024)
def debug_flag(node: str) -> str | None:
    """The name of a module flag that only describes debug information."""
    return found[1] if (found := _DEBUG_FLAG.fullmatch(unmask(_normal(node)))) else None


@memo(1024)
def is_identification(node: str) -> bool:
    """Whether it is what `!llvm.ident` must hold: one string."""
    return bool(re.fullmatch(r'(?:distinct )?!\{!"[^"]*"\}', _normal(node)))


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
    """Collects the reachable nodes, depth first. Given `whole`, those outside it lose their locations."""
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
    if not any(_is_location(nodes.get(name, "")) for name in _references_backwards(node)):
        return node
    *prefix, group = items(node)
    if not group.startswith("!{"):
        return node
    kept = [each for each in operands(group) if len(each) != 1 or not _is_location(nodes.get(each[0], ""))]
    return spaced([*prefix, regroup(group, kept)])
