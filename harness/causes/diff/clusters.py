"""Groups lines that were added or removed together, with the operands that changed because of them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.causes.diff.line_changes import Changed, Changes
from harness.causes.diff.matching import Side
from harness.causes.diff.sequences import Unions
from harness.causes.diff.tokens import wording
from harness.kinds.outline import ATTRIBUTE, LABEL, Section

_FEWEST_COPIES = 3
_LOOP_CONTROL = ("phi", "br", "icmp", "metadata")  # Unrolling a loop does not copy these operations.


@dataclass
class Cluster:
    removed: list[int] = field(default_factory=list)
    inserted: list[int] = field(default_factory=list)
    users: list[Changed] = field(default_factory=list)
    # The existing shapes that this cluster copies, if any.
    originals: list[str] = field(default_factory=list)
    miswired: bool = False  # Whether a copied line has operands that match no original's.
    redirects: bool = False  # Whether some line stopped using a value that is unrelated to the cluster.


class Clusters:
    """Each removed or inserted line is in one cluster. Each rewired use is in one, or else `unexplained`."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._unions = Unions()  # Holds entry numbers. The keys below are entry numbers too.
        self._users: dict[int, list[Changed]] = defaultdict(list)
        self._originals: dict[int, list[str]] = {}
        self._miswired: list[int] = []
        self._redirecting: list[int] = []
        self.unexplained: dict[Changed, list[int]] = defaultdict(list)  # By line, the places of operands.
        assert changes.part.old and changes.part.new
        self._connect(changes.old, changes.part.old, changes.removed)
        self._connect(changes.new, changes.part.new, changes.inserted)
        self._assign_uses()

    def root(self, entry: int) -> int:
        """Returns the first entry of the cluster that holds this entry."""
        return self._unions.find(entry)

    def by_root(self) -> dict[int, Cluster]:
        found: dict[int, Cluster] = defaultdict(Cluster)
        for line, entry in self._changes.removed.items():
            found[self.root(entry)].removed.append(line)
        for line, entry in self._changes.inserted.items():
            found[self.root(entry)].inserted.append(line)
        for entry, users in self._users.items():
            found[self.root(entry)].users += users
        for entry, shapes in self._originals.items():
            found[self.root(entry)].originals += shapes
        for entry in self._miswired:
            found[self.root(entry)].miswired = True
        for entry in self._redirecting:
            found[self.root(entry)].redirects = True
        return found

    def _connect(self, side: Side, section: Section, entries: dict[int, int]) -> None:
        """Joins lines that use each other or share a block. In text with no data flow, joins neighbours."""
        has_flow = bool(side.outline.names) and section.name.startswith("@")
        block = None
        for line, entry in entries.items():
            operation, follows = side.operations[line], line - 1 in entries
            if operation == LABEL or not follows:
                block = entry if operation == LABEL else None
            for use in side.uses[line]:
                self._unions.join(entry, entries.get(use, entry))
            if block is not None:
                self._unions.join(entry, block)
            elif follows and not has_flow and not operation.startswith((ATTRIBUTE, ".", "!")):
                self._unions.join(entry, entries[line - 1])
        if has_flow and len(entries) >= _FEWEST_COPIES:
            for lines in _blocks(side, section):
                self._connect_copies(side, lines, entries)

    def _connect_copies(self, side: Side, block: list[int], entries: dict[int, int]) -> None:
        fresh = [line for line in block if line in entries]
        kept = [line for line in block if line not in entries]
        body = [side.shapes[line] for line in kept if side.operations[line] not in _LOOP_CONTROL]
        needed = max(_FEWEST_COPIES, 2 * len(body) / 3)
        if len(fresh) < needed:
            return
        known = {wording(shape) for shape in body}
        copies = [entries[line] for line in fresh if wording(side.shapes[line]) in known]
        if len(copies) >= needed:
            self._originals[copies[0]] = body
            self._miswired += [entries[line] for line in _miswired(side, block, kept)]
            for entry in copies:
                self._unions.join(copies[0], entry)

    def _assign_uses(self) -> None:
        """Assigns each changed operand to the insertion or removal that explains it, if there is one."""
        changes, inputs = self._changes, self._inputs()
        replacements, doubtful = [], []
        for line in changes.rewired:
            for slot, was, now in changes.differing_uses(line):
                gone, come = changes.removed.get(was), changes.inserted.get(now)
                anchor, bypassed = (gone, now) if come is None else (come, changes.old.partner[was])
                if anchor is None:
                    self.unexplained[line].append(slot)
                elif gone is not None and come is not None:
                    replacements.append((gone, come))
                    self._users[anchor].append(line)
                elif bypassed in inputs[self.root(anchor)] or _is_incoming_block(changes.new, line.new, now):
                    self._users[anchor].append(line)
                else:
                    doubtful.append((anchor, line, slot))
        for pair in replacements:
            self._unions.join(*pair)
        # If a cluster explains some changed uses of a value, any other changed use is suspect.
        explaining = set(map(self.root, self._users)) - set(map(self.root, self._originals))
        for anchor, line, slot in doubtful:
            if self.root(anchor) in explaining:
                self.unexplained[line].append(slot)
            else:
                self._users[anchor].append(line)
                self._redirecting.append(anchor)

    def _inputs(self) -> dict[int, set[int]]:
        """Returns the values that each cluster reads, as lines of the new side."""
        changes, inputs = self._changes, defaultdict[int, set[int]](set)
        for line, entry in changes.inserted.items():
            inputs[self.root(entry)].update(changes.new.uses[line])
        for line, entry in changes.removed.items():
            inputs[self.root(entry)].update(changes.old.partner[use] for use in changes.old.uses[line])
        return inputs


def _is_incoming_block(side: Side, user: int, operand: int) -> bool:
    return side.operations[user] == "phi" and side.operations[operand] == LABEL


def _miswired(side: Side, block: list[int], kept: list[int]) -> list[int]:
    """Returns the copied lines that read other values than their originals, from outside or another round."""
    inside, originals = set(block), set(kept)

    def outer(line: int) -> tuple[object, ...]:
        return wording(side.shapes[line]), *(None if use in inside else use for use in side.uses[line])

    def carried(line: int) -> set[int]:
        return {
            slot
            for slot, use in enumerate(side.uses[line])
            if use in inside and (side.operations[use] == "phi" or (use in originals) != (line in originals))
        }

    allowed: dict[tuple[object, ...], set[int]] = defaultdict(set)
    for line in kept:
        allowed[outer(line)] |= carried(line)
    fresh = (line for line in block if line not in originals)
    return [line for line in fresh if outer(line) not in allowed or carried(line) - allowed[outer(line)]]


def _blocks(side: Side, section: Section) -> Iterator[list[int]]:
    labels = [line for line in section.lines if side.operations[line] == LABEL]
    for label, end in zip(labels, [*labels[1:], section.lines.stop], strict=False):
        yield list(range(label + 1, end))
