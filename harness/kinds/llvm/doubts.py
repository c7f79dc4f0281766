"""Checks what the canonical form drops, so that IR which LLVM refuses never passes for IR that it takes.

Whatever is wrong, or not understood, becomes a doubt: a short sentence that stays in the canonical text.
So a dangling `!dbg !7` leaves `!golden.doubts = !{!0}` and `!0 = !{!"!7 is not defined"}` there.
"""

import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, count, filterfalse
from typing import NamedTuple

from harness.kinds.llvm import attributes
from harness.kinds.llvm.grammar import A_TYPE, Malformed, Need, nodes, values
from harness.kinds.llvm.lexer import items, spaced, spelled, unmask
from harness.kinds.llvm.memo import memo

LIST = "!golden.doubts"

_MOST_REMEMBERED = 2000  # Nodes in one module.
_NODE_NUMBER = re.compile(r"!([0-9]+)")
_LOCAL = re.compile(r'%(?:[-\w$.]+|"[^"]*")', re.ASCII)
_POSITION = re.compile(r"(?<=line: )[0-9]{1,9}\b|(?<=column: )[0-9]{1,4}\b")
_FIELD_STRING = re.compile(r': "[^"]+"')
_IN_SPACE = re.compile(r"addrspace\((\d{1,7})\) (?:externally_initialized )?(?:global|constant) ")
# The field that LLVM follows from node to node until there is none.
_PARENT = re.compile(
    r"(?:distinct\s*)?!DI(?:LexicalBlock.*?\bscope|Location.*?\binlinedAt|DerivedType(?!.*size:).*?\bbaseType)"
    r":\s*(![0-9]+)",
    re.DOTALL,
)
_ESCAPED = re.compile(rb'[^ -~]|["\\]')


@dataclass
class Dropped:
    """What has been taken out of one module, as it was written."""

    on_instructions: list[str] = field(default_factory=list)  # Attachments, as in `dbg !7`.
    on_functions: list[str] = field(default_factory=list)
    on_globals: list[str] = field(default_factory=list)
    needs: set[Need] = field(default_factory=set)  # One without a name is a doubt already.
    record_styles: set[bool] = field(default_factory=set)  # Whether each is `#dbg_`, not a call.

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def doubt(self, sentence: str) -> None:
        self.needs.add(("", sentence))


def _needs_of(check: Callable[[str], list[Need]]) -> Callable[[str], tuple[Need, ...]]:
    def needs(text: str) -> tuple[Need, ...]:
        try:
            found = check(text)
        except Malformed as fault:
            found = [("", fault.args[0] if fault.args else spaced(items(text)))]
        except RecursionError:
            found = [("", spaced(items(text)))]
        return tuple((name, what if name else _not_understood(what)) for name, what in found)

    return memo(16384)(needs)


def _by_shape(check: Callable[[str], list[Need]]) -> Callable[[str], tuple[Need, ...]]:
    """As `_needs_of`, but parses only one of the texts that differ in node numbers and fields' strings.

    `!DILocation(scope: !7, inlinedAt: !9)` is parsed as `!DILocation(scope: !0, inlinedAt: !1)`, and what
    that needs of `!0` and `!1` is then needed of `!7` and `!9`. A text with a fault is parsed as it is,
    since its doubt quotes it.
    """
    exactly = _needs_of(check)

    @memo(4096)
    def of_shape(shape: str) -> tuple[Need, ...] | None:
        numbers = count()
        needs = exactly(_NODE_NUMBER.sub(lambda _: f"!{next(numbers)}", shape))
        return needs if all(name for name, _ in needs) else None

    def needs(text: str) -> tuple[Need, ...]:
        pieces = _NODE_NUMBER.split(_FIELD_STRING.sub(': "-"', text) if '"' in text else text)
        if (found := of_shape("!0".join(pieces[::2]))) is None:
            return exactly(text)
        names = {f"!{at}": spelled(f"!{number}") for at, number in enumerate(pieces[1::2])}
        return tuple((names.get(name, name), wanted) for name, wanted in found)

    return memo(16384)(needs)


def _not_understood(piece: str) -> str:
    """Numbers of nodes and names of values are left out, since they are cosmetic here too."""
    return "not understood: " + _LOCAL.sub("%", _NODE_NUMBER.sub("!N", piece))


def _attachment(of_dbg: str) -> Callable[[str], tuple[Need, ...]]:
    def check(text: str) -> list[Need]:
        needs: list[Need] = []
        name, *node = items(text)
        sort = {"dbg": of_dbg, "DIAssignID": nodes.ASSIGNMENT, "srcloc": nodes.NUMBERS}.get(name, nodes.ANY)
        if name == "DIAssignID" and of_dbg != nodes.LOCATION:
            raise Malformed
        nodes.reference(node, sort, needs)
        return needs

    return _needs_of(check)


_on_instruction = _attachment(nodes.LOCATION)
_on_function = _attachment(nodes.SUBPROGRAM)
_on_global = _attachment(nodes.GLOBAL_VARIABLE)
_of_any_node = _by_shape(nodes.node)
record_needs = _by_shape(nodes.record)
_head = memo(16384)(nodes.head)


@cache
def _of_list(sort: str) -> Callable[[str], tuple[Need, ...]]:
    return _needs_of(partial(nodes.list_members, sort=sort))


@memo(16384)
def _of_node(node: str) -> tuple[Need, ...]:
    """Most nodes differ from one seen before only in their line and column."""
    return _of_any_node(_POSITION.sub("1", node))


class Definitions:
    """What a module defines, against which needs are judged."""

    def __init__(self, numbered: Mapping[str, str], named: Mapping[str, str]) -> None:
        self.numbered = numbered
        self.named = named  # The text of each type, global and function.

    def unmet(self, needs: Iterable[Need]) -> dict[Need, str]:
        """With a doubt for each."""
        return {need: doubt for need in needs if (doubt := self._doubt(*need))}

    def _doubt(self, name: str, wanted: str) -> str | None:
        if not name:
            return wanted
        if (text := (self.numbered if name[0] == "!" else self.named).get(name)) is None:
            return f"{name} is not defined"
        if name[0] == "!":
            head = _head(text)
            if not nodes.fits(head, wanted):
                return f"!{head or '{}'} stands where LLVM wants {wanted}"
            members = _of_list(wanted)(text) if wanted.startswith(nodes.LIST_OF) else ()
            return min(self.unmet(members).values(), default=None)
        if wanted == A_TYPE:
            return None
        space = _IN_SPACE.search(text) or re.search(
            r"(?:\)|addr) addrspace\((\d{1,7})\)", text.partition("\n")[0]
        )
        is_alias = " alias " in text and f", {wanted} " in text
        fits = is_alias or wanted == values.pointer_into(space[1] if space else "0")
        return None if fits else f"{name} is used as {wanted}"


class _Survey(NamedTuple):
    open_needs: dict[str, set[Need]]  # By node, those that the other nodes do not meet.
    locations: set[str]  # The attachments that are right on an instruction, as in `dbg !7`.
    left_open: Callable[[frozenset[Need]], Collection[Need]]  # Those of some needs that no node meets.


def _in_cycles(numbered: tuple[tuple[str, str], ...]) -> Iterator[str]:
    """A node of each cycle, on which LLVM would hang."""
    parents = {name: found[1] for name, node in numbered if (found := _PARENT.match(node))}
    while parents:
        name, parent = parents.popitem()
        path = {name}
        while parent in parents:
            path.add(parent)
            parent = parents.pop(parent)
        if parent in path:
            yield parent


def _survey(numbered: tuple[tuple[str, str], ...]) -> _Survey:
    needs = {name: _of_node(node) for name, node in numbered if name[0] == "!"}
    of_nodes = Definitions(dict(numbered), {})
    unmet = of_nodes.unmet(set().union(*needs.values())).keys()
    open_needs = {n: unmet & own for n, own in needs.items() if not unmet.isdisjoint(own)} if unmet else {}
    for name in _in_cycles(numbered):
        open_needs.setdefault(name, set()).add(("", "a debug node is its own ancestor"))
    return _Survey(
        open_needs,
        {f"dbg {name}" for name, node in numbered if node.startswith("!DILocation(")},
        memo(8)(of_nodes.unmet),
    )


_remembered_survey = memo(128)(_survey)  # The cases of one kernel share their debug information.


def found(dropped: Dropped, kept: Container[str], defined: Definitions) -> list[str]:
    """The doubts about a module, each as a node. Nodes that are `kept` count anyway, and raise none."""
    numbered = tuple(defined.numbered.items())
    survey = _remembered_survey(numbered) if len(numbered) < _MOST_REMEMBERED else _survey(numbered)
    needs = dropped.needs.union(
        *(own for name, own in survey.open_needs.items() if name not in kept),
        *map(_on_instruction, filterfalse(survey.locations.__contains__, dropped.on_instructions)),
        *map(_on_function, dropped.on_functions),
        *map(_on_global, dropped.on_globals),
    )
    doubts = set(defined.unmet(survey.left_open(frozenset(needs))).values())
    if len(dropped.record_styles) > 1:
        doubts.add("debug records are mixed with calls of llvm.dbg")
    return sorted(map(_as_node, doubts))


def _as_node(sentence: str) -> str:
    text = unmask(sentence).encode(errors="surrogateescape")
    escaped = _ESCAPED.sub(lambda m: b"\\%02X" % m[0][0], text.replace(b'"', b"'"))
    return f'!{{!"\0{escaped.hex()}"}}'


def of_attributes(
    kept: Mapping[str, tuple[str, ...]], dropped_sites: Iterable[str], groups: Iterable[str]
) -> Iterator[str]:
    """About attributes that no site keeps: those that are unused, and those that others override."""
    inline = map(attributes.odd_inline, chain(kept, dropped_sites))
    if odd := set(chain(*inline, *map(attributes.odd_in_group, groups))):
        yield from map(_not_understood, odd.difference(*kept.values()))
