"""What needs approval. The gate and the service both work it out here, from the same pin files."""

import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property

from harness.outcomes import Content, Digests, Refusal, sha256
from harness.pins.file import FamilyPins, Pin
from harness.pins.verdict import Rules

ABSENT = ""


@dataclass(frozen=True)
class Change:
    """What an approval binds to. It names no commit, so it survives a rebase, a squash and a merge queue."""

    subject: str  # A case; or a family, for its rules.
    old: str  # The deciding digest.
    blessing: str  # Of the old pin.
    new: str
    # How often the trunk has left this very pin before. `git revert` brings a pin back with its
    # blessing, and without this count the first approval would pass the change again.
    returns: int = 0

    @cached_property
    def key(self) -> str:
        return sha256(json.dumps(astuple(self)).encode())


@dataclass(frozen=True)
class Proposal:
    """A change with both its sides."""

    change: Change
    pinned: bool  # Whether the pins have it already; otherwise it is drift.
    old: Pin | None = None
    new: Content | None = None
    rules: tuple[Rules, Rules] | None = None  # Instead of `old` and `new`, for a family's rules.
    # For drift from a pin that the branch made: the change from the base that a squash would leave.
    shortcut: Change | None = None

    def returning(self, counts: Mapping[str, int]) -> "Proposal":
        count = counts.get(self.change.subject, 0)
        return replace(self, change=replace(self.change, returns=count)) if count else self


def content_of(pin: Pin | None) -> Content | None:
    return pin.content if pin else None


def is_exact(*candidates: Rules | None) -> bool:
    return next(filter(None, candidates), {}).get("compare") == "exact"


def state(content: Content | None, exact: bool) -> str:
    """The deciding digest, which a refusal has too."""
    if isinstance(content, Refusal):
        return sha256(f"refused {json.dumps(content.reason)}".encode())
    return (content.raw if exact else content.canonical) if content else ABSENT


def rules_text(rules: Rules) -> str:
    return "".join(f"rule {name} {value}\n" for name, value in sorted(rules.items()))


def proposals(
    family: str,
    base: FamilyPins | None,
    head: FamilyPins | None,
    rules: Rules | None,
    emitted: Mapping[str, Content | None],
    selected: Container[str],
) -> Iterator[Proposal]:
    """From the base's pin to what is emitted; or, for a case that drifts, from the pin that it drifts from.

    `emitted` has the family's cases that do not give their pin here. `rules` is None if it is not declared.
    """
    exact = is_exact(rules, *(file.rules for file in (head, base) if file))
    if rules is not None:
        pinned = bool(head and head.rules == rules)
        source = base if pinned else head
        if not source or source.rules != rules:
            before, after = (
                sha256(ascii(rules_text(r)).encode()) for r in (source.rules if source else {}, rules)
            )
            change = Change(
                family, before if source else ABSENT, source.rules_blessing if source else "", after
            )
            yield Proposal(change, pinned, rules=(source.rules if source else {}, rules))

    at_base, here = (file.pins if file else {} for file in (base, head))
    for case in sorted({*emitted} if base is head else {*at_base, *here, *emitted}):
        pin = here.get(case)
        new = emitted.get(case, content_of(pin))
        pinned = state(new, exact) == state(content_of(pin), exact)
        old, source = (at_base.get(case), base) if pinned else (pin, head)
        before, after = state(content_of(old), exact), state(new, exact)
        if before != after and case in selected and not _is_recanonicalized(old, new, source, rules):
            first = at_base.get(case)
            start = state(content_of(first), exact)
            shortcut = (
                Change(case, start, first.blessing if first else "", after)
                if start not in (before, after)
                else None
            )
            change = Change(case, before, old.blessing if old else "", after)
            yield Proposal(change, pinned, old, new, shortcut=shortcut)


def _is_recanonicalized(
    old: Pin | None, new: Content | None, file: FamilyPins | None, rules: Rules | None
) -> bool:
    """The same bytes under other rules. Those rules are a change of their own."""
    if not (old and file and rules and isinstance(old.content, Digests) and isinstance(new, Digests)):
        return False
    return old.content.raw == new.raw and file.rules != rules
