"""What needs approval. The gate and the service both work it out here, from the same pin files."""

import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace

from harness.outcomes import Content, Digests, Refusal, sha256
from harness.pins.file import FamilyPins, Pin
from harness.pins.upgrades import Rules, has_older_digests, is_upgrade

ABSENT = ""


@dataclass(frozen=True, slots=True)
class Change:
    """What an approval binds to. It names no commit, so it survives a rebase, a squash and a merge queue."""

    subject: str  # A case; or a family, for its rules.
    old: str  # The deciding digest.
    blessing: str  # Of the old pin.
    new: str
    # How many edits to this subject's pin the base has reverted. `git revert` brings a pin back with its
    # blessing, and without this count the first approval would pass the change again.
    returns: int = 0

    @property
    def key(self) -> str:
        return sha256(json.dumps([self.subject, self.old, self.blessing, self.new, self.returns]).encode())


@dataclass(frozen=True, slots=True)
class Proposal:
    """A change, with its old and new content."""

    change: Change
    pinned: bool  # Whether the pins have it already; otherwise it is drift.
    old: Pin | None = None
    new: Content | None = None
    rules: tuple[Rules, Rules] | None = None  # Instead of `old` and `new`, for a family's rules.
    # For drift from a pin that the branch made: the change from the base that a squash would leave.
    shortcut: Change | None = None

    def returning(self, counts: Mapping[str, int]) -> Proposal:
        if not (count := counts.get(self.change.subject, 0)):
            return self
        shortcut = self.shortcut and replace(self.shortcut, returns=count)
        return replace(self, change=replace(self.change, returns=count), shortcut=shortcut)


def content_of(pin: Pin | None) -> Content | None:
    return pin.content if pin else None


def is_exact(*candidates: Rules | None) -> bool:
    return next(filter(None, candidates), {}).get("compare") == "exact"


def state(content: Content | None, exact: bool) -> str:
    """The digest that decides whether a case changed. For a refusal it is a digest of the reason."""
    if isinstance(content, Refusal):
        return sha256(f"refused {json.dumps(content.reason)}".encode())
    return (content.raw if exact else content.canonical) if content else ABSENT


def rules_text(rules: Rules) -> str:
    return "".join(f"rule {name} {value}\n" for name, value in sorted(rules.items()))


def rules_state(rules: Rules) -> str:
    """The digest that decides whether a family's rules changed."""
    return sha256(ascii(rules_text(rules)).encode())


def proposals(
    family: str,
    base: FamilyPins | None,
    head: FamilyPins | None,
    rules: Rules | None,
    emitted: Mapping[str, Content | None],
    selected: Container[str],
    former: Rules | None = None,
) -> Iterator[Proposal]:
    """Yields one family's changes: from the base's pin to today's output, or for drift from the head's pin.

    `emitted` has the outputs that differ from the head's pins. `rules` is None if it is not declared.
    `former` is as for `is_upgrade`.
    """
    exact = is_exact(rules, *(file.rules for file in (head, base) if file))
    if rules is not None:
        yield from _rule_proposals(family, base, head, rules, emitted, former)

    at_base, here = (file.pins if file else {} for file in (base, head))
    for case in sorted({*emitted} if base is head else {*at_base, *here, *emitted}):
        pin = here.get(case)
        new = emitted.get(case, content_of(pin))
        pinned = state(new, exact) == state(content_of(pin), exact)
        old, source = (at_base.get(case), base) if pinned else (pin, head)
        before, after = state(content_of(old), exact), state(new, exact)
        is_recanonicalized = _has_same_bytes(old, new) and _has_other_digests(source, rules, former)
        if before != after and case in selected and not is_recanonicalized:
            first = at_base.get(case)
            start = state(content_of(first), exact)
            shortcut = (
                Change(case, start, first.blessing if first else "", after)
                if start not in (before, after)
                else None
            )
            change = Change(case, before, old.blessing if old else "", after)
            yield Proposal(change, pinned, old, new, shortcut=shortcut)


def _rule_proposals(
    family: str,
    base: FamilyPins | None,
    head: FamilyPins | None,
    rules: Rules,
    emitted: Container[str],
    former: Rules | None,
) -> Iterator[Proposal]:
    """Bringing a header up to date needs no approval. Any other edit does, even making it look older."""
    pinned = bool(head and (head.rules == rules or is_upgrade(head.rules, rules, former)))
    if head and has_older_digests(head.rules, rules):
        # An older canonicalizer's digest cannot be checked, so a branch could forge one. If the branch
        # wrote a pin that is not today's output, the header counts as drift until `rebless` has run.
        at_base = base.pins if base else {}
        pinned &= not any(case in emitted and pin != at_base.get(case) for case, pin in head.pins.items())
    source, new = (base, head.rules) if head and pinned else (head, rules)
    old = source.rules if source else {}
    if pinned and (old == new or is_upgrade(old, new, former if new == rules else None)):
        return
    before, after = rules_state(old), rules_state(new)
    change = Change(family, before if source else ABSENT, source.rules_blessing if source else "", after)
    yield Proposal(change, pinned, rules=(old, new))


def _has_same_bytes(old: Pin | None, new: Content | None) -> bool:
    pinned = content_of(old)
    return isinstance(pinned, Digests) and isinstance(new, Digests) and pinned.raw == new.raw


def _has_other_digests(file: FamilyPins | None, rules: Rules | None, former: Rules | None) -> bool:
    """Whether the same bytes may have another canonical digest today than in `file`."""
    if not (file and rules) or file.rules == rules:
        return False
    return has_older_digests(file.rules, rules) or not is_upgrade(file.rules, rules, former)
