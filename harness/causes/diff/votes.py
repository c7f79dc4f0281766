"""Tells identical lines apart by the lines that use them, as when an insertion equals its neighbour."""

from collections import Counter

from harness.causes.diff.matching import NONE, Matching
from harness.kinds.outline import LABEL

_MOST_ROUNDS = 32

Votes = Counter[tuple[int, int]]


def by_votes(matching: Matching) -> None:
    votes, partner = _votes(matching), matching.old.partner
    unmet = [(a, b) for a, b in votes if partner[a] != b and a in matching.a and b in matching.b]
    unmet.sort(key=votes.__getitem__, reverse=True)
    for _ in range(_MOST_ROUNDS):
        if not [pair for pair in unmet if _rebind(matching, *pair, votes)]:
            break
        unmet.reverse()  # Correcting one match frees the next line, which may be before or after it.


def _votes(matching: Matching) -> Votes:
    """Each pair of matched lines votes for pairing its operands, and the labels that it follows."""
    old, new, ours, theirs = matching.old, matching.new, list[int](), list[int]()
    for line in matching.a:
        uses, other = old.uses[line], old.partner[line]
        if other != NONE and len(uses) == len(new.uses[other]):
            ours += uses
            theirs += new.uses[other]
        if other > 0 and old.operations[line - 1] == LABEL == new.operations[other - 1]:
            ours.append(line - 1)
            theirs.append(other - 1)
    return Votes(zip(ours, theirs, strict=True))


def _rebind(matching: Matching, one: int, other: int, votes: Votes) -> bool:
    """Matches two unmatched lines that are alike, or replaces a match that has fewer votes."""
    old, new = matching.old, matching.new
    rivals = [pair for pair in ((one, old.partner[one]), (new.partner[other], other)) if NONE not in pair]
    agreement = matching.agreement(one, other)
    if old.shapes[one] != new.shapes[other]:
        if rivals or old.operations[one] != new.operations[other] or (old.uses[one] and not agreement):
            return False
    elif len(rivals) == 2:
        return False
    for rival in rivals:
        if votes[rival] >= votes[one, other] or matching.agreement(*rival) > agreement:
            return False
        matching.part(*rival)
    matching.match(one, other)
    return True
