"""The diff of two trees, by path. A list is a ranking: its members move, enter and leave."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

from harness.causes.diff.model import CONSTANT, Diff, Edit, Row, Signature
from harness.causes.diff.sequences import common, gaps, in_order
from harness.causes.diff.signatures import digest
from harness.kinds.outline import Tree
from harness.wording import clipped, listed

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
# A key of plain words names a field. Any other, such as `m=64,n=64`, names one of many like members.
_FIELD = re.compile(r"[A-Za-z_][A-Za-z_ -]*")


def diff_trees(old: Tree, new: Tree) -> Diff:
    walk = _TreeDiffer()
    walk.compare(old.root, new.root, "$", "$")
    return Diff(len(walk.entries), walk.entries.__getitem__, walk.edits)


def _compact(node: object) -> str:
    if isinstance(node, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {_compact(value)}" for key, value in node.items()) + "}"
    return "[" + ", ".join(map(_compact, node)) + "]" if isinstance(node, list) else str(node)


def _brief(node: object) -> str:
    text = _compact(node)
    return text if len(text) <= 40 else f"{text[:30]}… ({digest([text])[:12]})"


class _TreeDiffer:
    def __init__(self) -> None:
        self.entries: list[list[Row]] = []
        self.edits: list[Edit] = []

    def _edit(self, signature: Signature, rows: list[Row]) -> None:
        self.edits.append(Edit(signature, [len(self.entries)], len(self.entries)))
        self.entries.append(rows)

    def compare(self, old: object, new: object, path: str, general: str) -> None:
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            self._dicts(old, new, path, general)
        elif isinstance(old, list) and isinstance(new, list):
            self._lists(old, new, path, general)
        else:
            before, after = f"{path}: {_compact(old)}", f"{path}: {_compact(new)}"
            signature = Signature(general, CONSTANT, f"{_brief(old)} → {_brief(new)}", context=path)
            self._edit(signature, [Row("-", before, "", after), Row("+", after, "", before)])

    def _dicts(self, old: dict[str, Any], new: dict[str, Any], path: str, general: str) -> None:
        for key in sorted({*old, *new}):
            step = f".{key}" if _IDENTIFIER.fullmatch(key) else f"[{json.dumps(key)}]"
            pattern = general + (step if _FIELD.fullmatch(key) else ".*")
            if key in old and key in new:
                self.compare(old[key], new[key], path + step, pattern)
            else:
                sign, verb, value = ("+", "added", new[key]) if key in new else ("-", "removed", old[key])
                signature = Signature(f"{pattern} {verb}", value=_brief(value), context=path + step)
                self._edit(signature, [Row(sign, f"{path}{step}: {_compact(value)}")])

    def _lists(self, old: list[Any], new: list[Any], path: str, general: str) -> None:
        pairs = _same_members(old, new)
        stayed, origins = dict(in_order(sorted(pairs.items()))), set(pairs.values())
        rows = [Row("-", f"{path}[{a}] left: {_compact(old[a])}") for a in range(len(old)) if a not in pairs]
        rows += [
            Row("+", f"{path}[{b}] entered: {_compact(new[b])}") for b in range(len(new)) if b not in origins
        ]
        moved = [(a, b) for a, b in sorted(pairs.items()) if a not in stayed]
        rows += [Row("~", f"{path}[{a}] moved to [{b}]: {_compact(new[b])}") for a, b in moved]
        if rows:
            what = [row.text.removeprefix(path) for row in rows]
            how = listed([clipped(event, 50) for event in what], 2, "; ")
            # The same member entering or leaving is the same edit, at whatever place.
            context = digest(event.partition(" ")[2] for event in what)
            winner = "the same first" if pairs.get(0) == 0 else "another first"
            self._edit(
                Signature(f"ranking changed at {general}", context=context, variant=how, traits=(winner,)),
                rows,
            )
        for a, b in sorted(pairs.items()):
            self.compare(old[a], new[b], f"{path}[{b}]", f"{general}[]")


def _same_members(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Pairs equal members first, then records with the same name, then the rest by position."""
    pairs = dict(common(list(map(_compact, old)), list(map(_compact, new))))
    named = _are_named(old, new)
    identities: list[Callable[[Any], Hashable]] = [_compact, _name] if named else [_compact]
    for identity in identities:
        taken = set(pairs.values())
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for b in reversed(range(len(new))):
            if b not in taken:
                waiting[identity(new[b])].append(b)
        for a, member in enumerate(old):
            if a not in pairs and (namesakes := waiting[identity(member)]):
                pairs[a] = namesakes.pop()
    if not named:
        taken = set(pairs.values())
        for ours, theirs in gaps(in_order(sorted(pairs.items())), range(len(old)), range(len(new))):
            a_free, b_free = [a for a in ours if a not in pairs], [b for b in theirs if b not in taken]
            if len(a_free) == len(b_free):
                pairs |= {a: b for a, b in zip(a_free, b_free, strict=True) if not _is_name(old[a])}
    return pairs


def _is_name(node: object) -> bool:
    return isinstance(node, str) and node.startswith('"')


def _name(record: Any) -> tuple[str, ...]:
    """Identifies a record by its strings and flat lists, such as a tile's shape. Numbers are measurements."""
    fields = record.values() if isinstance(record, dict) else record
    flat = (f for f in fields if _is_name(f) or (isinstance(f, list) and all(isinstance(m, str) for m in f)))
    return tuple(map(_compact, flat))


def _are_named(old: list[Any], new: list[Any]) -> bool:
    if not all(isinstance(member, dict | list) for member in old + new):
        return False
    ours, theirs = set(map(_name, old)), set(map(_name, new))
    return (
        (len(ours), len(theirs)) == (len(old), len(new)) and bool(ours & theirs) and () not in ours | theirs
    )
