"""Folds causes that are not worth reading one by one: an LLVM upgrade, and a kernel that changed all over."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from harness.causes.diff.model import REGISTERS
from harness.causes.diff.respellings import TARGET
from harness.causes.diff.sequences import grouped
from harness.causes.grouping.strays import Group, Seen, is_rare

_FEWEST_RESPELLINGS = 3
_MANY = 10  # Cases.
# A case has no pattern if it has this many loose causes, or half as many of its own over half its lines.
SCATTERED_CAUSES = 8
# A cause weighs this much, and one more for each of its edits.
_CAUSE_WEIGHT, _REWRITE_WEIGHT = 1, 10
_FEWEST_PLACES_OF_A_PATTERN = 4

Joined = list[Group]
"""The edits of one cause."""


def upgrade(found: list[Group]) -> Joined:
    """The respellings, if several come together. A rare one may be a mistake, and stays apart."""
    respelt = [g for g in found if not g.is_stray and all(seen.signature.respelling for seen in g.members)]
    widest = max((len(group.cases) for group in respelt), default=0)
    common = [group for group in respelt if not _is_suspect(group, widest)]
    changes = {(case, g.signature.kin or g.signature.title) for g in common for case in g.cases}
    most = max(Counter(case for case, _ in changes).values(), default=0)
    agree = len({g.cases for g in common}) == 1 < len({g.signature.respelling for g in common})
    return common if agree or most >= _FEWEST_RESPELLINGS else []


def _is_suspect(group: Group, widest: int) -> bool:
    """Attributes follow the code, so a few cases may be alone in having one. The target does not."""
    count = len(group.cases)
    return (
        count < widest
        and is_rare(count, widest)
        and (group.signature.respelling in TARGET or widest >= _MANY)
    )


def without_scattered(joined: list[Joined]) -> tuple[list[Joined], list[tuple[str, Joined]]]:
    """The causes that stay, and one with its title for each case whose edits have no pattern.

    In a kernel that changed all over, most edits are accidents of alignment, even if another such kernel
    has them too. An edit that any calmer case has is no accident, and stays.
    """
    loose = [parts for parts in joined if not _is_named(parts)]
    # An edit that one kernel repeats is a pattern too, unless that kernel has many such.
    repeated = Counter(case for parts in loose if _repeats_words(parts) for case in _cases(parts))
    loose = [
        p
        for p in loose
        if not _repeats_words(p) or min(map(repeated.__getitem__, _cases(p))) >= SCATTERED_CAUSES
    ]
    weights: dict[str, int] = defaultdict(int)
    for parts in loose:
        for case in _cases(parts):
            weights[case] += _REWRITE_WEIGHT if parts[0].is_rewrite else _CAUSE_WEIGHT + len(parts)
    own = [parts for parts in loose if len(_cases(parts)) == 1]
    reworked = {case for case, weight in weights.items() if weight >= SCATTERED_CAUSES * (_CAUSE_WEIGHT + 1)}
    for case, causes in grouped(own, lambda parts: min(_cases(parts))).items():
        if 2 * len(causes) >= SCATTERED_CAUSES and _is_most([part for parts in causes for part in parts]):
            reworked.add(case)
    folded = [parts for parts in loose if _cases(parts) <= reworked]
    taken = set(map(id, folded))
    return [parts for parts in joined if id(parts) not in taken], list(_by_case(folded))


def _cases(parts: Joined) -> frozenset[str]:
    return parts[0].cases  # Only edits with the same cases are joined.


def _is_named(parts: Joined) -> bool:
    """Whether it is worth a name even in a kernel that changed all over."""
    signatures = [seen.signature for part in parts for seen in part.members]
    if parts[0].is_rewrite:
        return False
    if all(each.detail == REGISTERS or not each.is_code for each in signatures):
        return True
    occurrences = [item for part in parts for seen in part.members for item in seen.cases.items()]
    if len({case for case, each in occurrences if each.dangers}) > 1:
        return len(parts) < SCATTERED_CAUSES
    is_in_several_kernels = len({each.whereabouts.code for _, each in occurrences}) > 1
    return is_in_several_kernels and _changes_words(parts)


def _changes_words(parts: Joined) -> bool:
    """Whether it is the same change of words or constants everywhere, which is seldom an accident."""
    return all(len(part.values) == 1 and part.signature.kin for part in parts)


def _repeats_words(parts: Joined) -> bool:
    return _changes_words(parts) and all(
        p.places >= _FEWEST_PLACES_OF_A_PATTERN * len(p.cases) for p in parts
    )


def _is_most(parts: Joined) -> bool:
    shares: dict[str, float] = defaultdict(float)
    for case, each in (item for part in parts for seen in part.members for item in seen.cases.items()):
        shares[case] += each.share
    return max(shares.values()) >= 0.5


def _by_case(folded: list[Joined]) -> Iterator[tuple[str, Joined]]:
    """Cases with the very same edits, such as one kernel on two archs, share a cause."""
    members = [
        (number, seen) for number, g in enumerate(g for parts in folded for g in parts) for seen in g.members
    ]
    having: dict[str, list[int]] = defaultdict(list)
    for at, (_, seen) in enumerate(members):
        for case in seen.cases:
            having[case].append(at)
    for indexes, cases in grouped(having, lambda case: tuple(having[case])).items():
        by_group = grouped((members[at] for at in indexes), lambda member: member[0])
        parts = [
            Group([Seen(s.signature, s.companions, {c: s.cases[c] for c in cases}) for _, s in same])
            for same in by_group.values()
        ]
        title = "rewritten" if _is_most(parts) else f"{len(parts):,} scattered edits"
        examples = (each.example for part in parts for seen in part.members for each in seen.cases.values())
        names = {example.rows[0].section for example in examples if example and example.rows}
        subject = f"{min(names)}: " if len(names) == 1 and min(names).startswith("@") else ""
        yield f"{subject}{title}, with no pattern", parts
