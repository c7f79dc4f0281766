"""The findings of many cases give causes. Each finding lands in exactly one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from harness.causes.cause import Cause, Sample
from harness.causes.diff import Signature
from harness.causes.findings import Finding, Pattern
from harness.causes.sequences import Unions
from harness.causes.signatures import digest
from harness.wording import clipped, listed

# A pair of constants recurs if it is in two cases and makes up this share of the pairs still open.
_RECURRING_SHARE = 0.2
# When one context has this share of an edit's cases, the others are strays.
_USUAL_SHARE = 0.9
# A case's own edits are a rewrite if there are this many, or a third as many over half of its lines.
_SCATTERED_EDITS = 12
_MOST_SAMPLES = 8


@dataclass(slots=True)
class _Seen:
    """A signature across cases."""

    signature: Signature
    companions: frozenset[Pattern]
    cases: list[str] = field(default_factory=list)
    places: int = 0
    share: float = 0
    sample: Sample | None = None


@dataclass
class _Group:
    """One edit across cases."""

    members: list[_Seen]
    set_apart: str = ""  # The context that makes it a stray.

    @cached_property
    def cases(self) -> frozenset[str]:
        return _cases(self.members)

    @cached_property
    def values(self) -> list[str]:
        return sorted({seen.signature.value for seen in self.members})

    @property
    def signature(self) -> Signature:
        return self.members[0].signature

    @property
    def places(self) -> int:
        return sum(seen.places for seen in self.members)

    @property
    def identity(self) -> str:
        """It covers every pair of constants, so that an id never comes to mean more than was reviewed."""
        site = self.signature.site if len(self.values) > 1 else ""
        return digest([self.signature.pattern, site, self.set_apart, *self.values])

    @property
    def summary(self) -> str:
        title, is_constant = self.signature.title, self.signature.detail == "constant"
        if len(self.values) > 1:
            title += (
                f": {len(self.values):,} pairs of constants" if is_constant else ", with varying constants"
            )
        elif self.values[0]:
            title += f": {clipped(self.values[0], 120)}" if is_constant else f" ({self.values[0]})"
        return title + (", unlike the rest" if self.set_apart else "")


class Grouping:
    def __init__(self) -> None:
        self._seen: dict[Signature, _Seen] = {}

    def add(self, case: str, findings: Iterable[Finding]) -> None:
        """Add cases in one order, and the examples are the same on every run."""
        for signature, places, share, companions, example in findings:
            seen = self._seen.get(signature)
            if not seen:
                seen = self._seen[signature] = _Seen(signature, companions, share=share)
            seen.cases.append(case)
            seen.places += places
            seen.companions &= companions
            if example and not seen.sample:
                seen.sample = Sample(case, example)

    def causes(self) -> list[Cause]:
        groups = [
            group
            for same in _split(self._seen.values(), lambda signature: signature.pattern)
            for members in _by_constants(same)
            for group in _without_strays(members)
        ]
        by_reach: dict[frozenset[str], list[_Group]] = defaultdict(list)
        for group in groups:
            by_reach[group.cases].append(group)
        return [cause for cases, same in by_reach.items() for cause in _causes(cases, same)]


def _cases(members: Iterable[_Seen]) -> frozenset[str]:
    return frozenset(case for seen in members for case in seen.cases)


def _split(members: Iterable[_Seen], key: Callable[[Signature], Hashable]) -> list[list[_Seen]]:
    found: dict[Hashable, list[_Seen]] = defaultdict(list)
    for seen in members:
        found[key(seen.signature)].append(seen)
    return list(found.values())


def _reach(members: list[_Seen]) -> int:
    return len(members[0].cases) if len(members) == 1 else len(_cases(members))


def _by_constants(members: list[_Seen]) -> Iterator[list[_Seen]]:
    """Each recurring pair of constants alone, and the others by their site."""
    by_value = sorted(_split(members, lambda signature: signature.value), key=_reach)
    still_open, any_recurs = sum(map(_reach, by_value)), False
    while by_value and _reach(by_value[-1]) >= max(2, _RECURRING_SHARE * still_open):
        still_open -= _reach(by_value[-1])
        any_recurs = True
        yield by_value.pop()
    if any_recurs and len(by_value) <= 2:  # Too few to be a constant that varies by case.
        yield from by_value
        return
    lone: list[_Seen] = []
    for at_site in _split((seen for same in by_value for seen in same), lambda signature: signature.site):
        if len({seen.signature.value for seen in at_site}) > 1:
            yield at_site
        else:
            lone += at_site
    yield from _split(lone, lambda signature: signature.value)


def _without_strays(members: list[_Seen]) -> Iterator[_Group]:
    # One pair of constants is one edit, whatever code surrounds it.
    is_one_pair = members[0].signature.detail == "constant" and len({s.signature.value for s in members}) == 1
    by_context = sorted(_split(members, lambda signature: signature.context), key=_reach)
    usual, total = by_context[-1], _reach(members)
    rare = [same for same in by_context[:-1] if _reach(same) <= (1 - _USUAL_SHARE) * total + 1e-9]
    if is_one_pair or _reach(usual) < _USUAL_SHARE * total:
        rare = []
    strays = {same[0].signature.context for same in rare}
    yield _Group([seen for seen in members if seen.signature.context not in strays])
    yield from (_Group(same, f"in {same[0].signature.context}") for same in rare)


def _causes(cases: frozenset[str], groups: list[_Group]) -> Iterator[Cause]:
    """Of edits in the very same cases, those that always stand together or are kin make one cause."""
    unions = Unions()
    by_pattern: dict[Pattern, list[int]] = defaultdict(list)
    by_kin: dict[str, int] = {}
    for at, group in enumerate(groups):
        by_pattern[group.signature.pattern].append(at)
        if group.signature.kin and len(group.values) == 1:
            unions.join(at, by_kin.setdefault(group.signature.kin, at))
    for at, group in enumerate(groups):
        for pattern in frozenset.intersection(*(seen.companions for seen in group.members)):
            if len(by_pattern.get(pattern, ())) == 1:
                unions.join(at, by_pattern[pattern][0])
    joined: dict[int, list[_Group]] = defaultdict(list)
    for at, group in enumerate(groups):
        joined[unions.find(at)].append(group)

    scattered = [parts for parts in joined.values() if len(cases) == 1 and all(p.places < 4 for p in parts)]
    share = sum(seen.share for parts in scattered for part in parts for seen in part.members)
    if len(scattered) < (_SCATTERED_EDITS if share < 0.5 else _SCATTERED_EDITS // 3):
        scattered = []
    if scattered:
        title = "rewritten" if share >= 0.5 else f"{len(scattered):,} scattered edits"
        yield _cause(cases, [part for parts in scattered for part in parts], f"{title}, with no pattern")
    taken = set(map(id, scattered))
    yield from (_cause(cases, parts) for parts in joined.values() if id(parts) not in taken)


def _cause(cases: frozenset[str], parts: list[_Group], summary: str = "") -> Cause:
    parts = sorted(parts, key=lambda part: (-part.places, part.summary))
    variants: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        for seen in part.members:
            varying = seen.signature.value if len(part.values) > 1 else ""
            words = [part.summary if len(parts) > 1 else "", varying, seen.signature.variant]
            variants["; ".join(filter(None, words))].update(seen.cases)
    samples = (next((seen.sample for seen in part.members if seen.sample), None) for part in parts)
    identities = sorted(part.identity for part in parts)
    return Cause(
        id=identities[0] if len(parts) == 1 else digest(identities),
        summary=summary or listed([part.summary for part in parts], 2, "; "),
        cases=tuple(sorted(cases)),
        samples=tuple(dict.fromkeys(filter(None, samples)))[:_MOST_SAMPLES],
        variants={
            name: count for count, name in sorted((len(c), name) for name, c in variants.items() if name)
        },
        places=sum(part.places for part in parts),
        signatures=frozenset(seen.signature for part in parts for seen in part.members),
    )
