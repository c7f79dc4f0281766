"""Which signatures, across cases, are the same edit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from harness.causes.diff.dangerous_edit import DangerousEdit
from harness.causes.diff.findings import Example, Pattern
from harness.causes.diff.model import CONSTANT, REORDERED, Position, Signature, Whereabouts
from harness.causes.diff.sequences import grouped
from harness.causes.grouping.progressions import common_rule
from harness.wording import clipped, counted

# A pair of constants recurs if it is in two cases and makes up this share of the pairs still open.
_RECURRING_SHARE = 0.2
# What at most one case in this many has is rare.
_RARE = 10
_FEWEST_LOOK_ALIKES = 3
_RARE_TRAIT = 30


class Occurrence(NamedTuple):
    """A signature in one case."""

    places: int
    share: float
    whereabouts: Whereabouts
    dangers: tuple[DangerousEdit, ...]
    example: Example | None  # Only a few are kept.


@dataclass(slots=True)
class Seen:
    """A signature across cases."""

    signature: Signature
    companions: frozenset[Pattern]
    cases: dict[str, Occurrence] = field(default_factory=dict)


@dataclass
class Group:
    """One edit across cases."""

    members: list[Seen]
    is_stray: bool = False
    rule: str = ""  # That all its pairs of constants follow, such as `n → n * 2`.

    @cached_property
    def cases(self) -> frozenset[str]:
        return _cases(self.members)

    @cached_property
    def values(self) -> list[str]:
        """The commonest first."""
        same = grouped(self.members, lambda seen: seen.signature.value)
        return sorted(same, key=lambda value: (-_reach(same[value]), value))

    @property
    def signature(self) -> Signature:
        return self.members[0].signature

    @cached_property
    def places(self) -> int:
        return sum(each.places for seen in self.members for each in seen.cases.values())

    @property
    def is_rewrite(self) -> bool:
        return self.signature.detail == self.signature.rewrite != ""

    @cached_property
    def summary(self) -> str:
        title, value, others = self.signature.title, self.values[0], len(self.values) - 1
        if self.rule:
            title += f": {self.rule} ({value}, and {counted(others, 'other pair')})"
        elif self.signature.detail == CONSTANT:
            title += f": {clipped(value, 120)}" + (f", and {counted(others, 'other pair')}" if others else "")
        elif others:
            title += ", with varying constants"
        elif value:
            title += f" ({clipped(value, 32)})"
        if all(seen.signature.keeps_flow for seen in self.members) and title == REORDERED:
            title += ", with the same data flow"
        return title + (", unlike the rest" if self.is_stray else "")


def groups(everything: Iterable[Seen]) -> Iterator[Group]:
    """Each signature is in exactly one."""
    rewrites: list[Seen] = []
    for same in _split(everything, lambda signature: signature.pattern):
        outside = [seen for seen in same if not seen.signature.rewrite]
        # An edit inside a rewrite is taken for an accident, unless cases without a rewrite have it too.
        if len(outside) < len(same) and len(_cases(outside)) < 2:
            rewrites += [seen for seen in same if seen.signature.rewrite]
            same = outside
        apart = [*(Group(each, is_stray=True) for each in _across_barriers(same)), *_by_rule(same)]
        taken = {seen.signature for group in apart for seen in group.members}
        yield from apart
        for members in _by_constants([seen for seen in same if seen.signature not in taken]):
            yield from _without_strays(members)
    for same in _split(rewrites, lambda signature: signature.rewrite):
        yield Group(sorted(same, key=lambda seen: seen.signature.detail != seen.signature.rewrite))


def is_rare(cases: int, among: int) -> bool:
    return cases <= max(1, among / _RARE)


def _cases(members: Iterable[Seen]) -> frozenset[str]:
    return frozenset(case for seen in members for case in seen.cases)


def _reach(members: list[Seen]) -> int:
    return len(members[0].cases) if len(members) == 1 else len(_cases(members))


def _split(members: Iterable[Seen], key: Callable[[Signature], Hashable]) -> list[list[Seen]]:
    return list(grouped(members, lambda seen: key(seen.signature)).values())


def _across_barriers(members: list[Seen]) -> list[list[Seen]]:
    """The edits that are on another side of a barrier than in most other cases, however few those are."""
    held: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for seen in members:
        for order, at in seen.signature.positions:
            for case in seen.cases:
                held[order][case].add(at)
    usual = {
        Position(order, at)
        for order, by_case in held.items()
        for at in Counter(map(frozenset, by_case.values())).most_common(1)[0][0]
    }
    strays = [seen for seen in members if not usual.issuperset(seen.signature.positions)]
    if held and not strays:  # Kernels with different accesses can still agree on what is next to the edit.
        commonest = max(_split(members, lambda signature: signature.side), key=_reach)
        others = _cases(members) - _cases(commonest)
        if _reach(commonest) > 1 and len(others) <= max(1, _reach(members) / _RARE_TRAIT):
            strays = [seen for seen in members if others.issuperset(seen.cases)]
    return _split(strays, lambda signature: signature.side)


def _by_rule(members: list[Seen]) -> Iterator[Group]:
    """The pairs of constants at one site that follow one rule, and each exception to it."""
    constants = (seen for seen in members if seen.signature.detail == CONSTANT)
    for at_site in _split(constants, lambda signature: signature.site):
        rule, following = common_rule(dict.fromkeys(seen.signature.value for seen in at_site))
        regular = [seen for seen in at_site if seen.signature.value in following]
        exceptions = [seen for seen in at_site if seen.signature.value not in following]
        if rule and len(_cases(exceptions)) < _reach(regular):
            for group in _without_strays(regular):
                yield replace(group, rule=rule) if len(group.values) > 1 else group
            yield from (Group(same, True) for same in _split(exceptions, lambda signature: signature.value))


def _by_constants(members: list[Seen]) -> Iterator[list[Seen]]:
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
    lone: list[Seen] = []
    for at_site in _split((seen for same in by_value for seen in same), lambda signature: signature.site):
        if len({seen.signature.value for seen in at_site}) > 1:
            yield from _without_oddity(at_site)
        else:
            lone += at_site
    yield from _split(lone, lambda signature: signature.value)


def _without_oddity(members: list[Seen]) -> list[list[Seen]]:
    """Among pairs that are all shared, one or two that a single case has do not just vary by case."""
    by_value = _split(members, lambda signature: signature.value)
    odd = [same for same in by_value if _reach(same) == 1]
    if len(odd) > 2 or len(by_value) < _FEWEST_LOOK_ALIKES * len(odd) + 1:
        return [members]
    return [[seen for same in by_value if _reach(same) > 1 for seen in same], *odd]


def _without_strays(members: list[Seen]) -> Iterator[Group]:
    varies = len({seen.signature.value for seen in members}) > 1
    # One pair of constants is one edit, whatever code surrounds it.
    is_one_pair = members[0].signature.detail == CONSTANT and not varies
    strays = [] if is_one_pair else _in_rare_contexts(members)
    if varies and not strays:
        strays = _surplus(members)
    apart = {seen.signature for same in strays for seen in same}
    yield from _by_traits([seen for seen in members if seen.signature not in apart])
    yield from (Group(same, is_stray=True) for same in strays)


def _by_traits(members: list[Seen]) -> Iterator[Group]:
    """Where all but a very few cases agree exactly on a trait, those few are strays."""
    for at in range(max((len(seen.signature.traits) for seen in members), default=0)):
        by_trait = grouped(members, partial(_trait, at))
        usual = max(by_trait.values(), key=_reach)
        others = {trait: same for trait, same in by_trait.items() if same is not usual}
        if _RARE_TRAIT * len(_cases(seen for same in others.values() for seen in same)) <= _reach(members):
            yield from (Group(same, is_stray=True) for same in others.values())
            members = usual
    yield Group(members)


def _trait(at: int, seen: Seen) -> tuple[str, ...]:
    return seen.signature.traits[at : at + 1]


def _in_rare_contexts(members: list[Seen]) -> list[list[Seen]]:
    """When nearly all cases agree on a context, the others are strays. An empty one says nothing."""
    telling = [seen for seen in members if seen.signature.context]
    if not telling:
        return []
    *others, usual = sorted(_split(telling, lambda signature: signature.context), key=_reach)
    total = _reach(telling)
    if _reach(usual) < _FEWEST_LOOK_ALIKES or _RARE * (total - _reach(usual)) > total:
        return []
    return [same for same in others if is_rare(_reach(same), total)]


def _surplus(members: list[Seen]) -> list[list[Seen]]:
    """Where each case has one pair of constants but one case has more, those in its rarer contexts."""
    pairs = Counter(case for seen in members for case in seen.cases)
    crowded = [case for case, count in pairs.items() if count > 1]
    if len(crowded) != 1 or len(pairs) <= _FEWEST_LOOK_ALIKES:
        return []
    contexts = Counter(seen.signature.context for seen in members)
    own = [seen for seen in members if crowded[0] in seen.cases]
    own.sort(key=lambda seen: (-len(seen.cases), -contexts[seen.signature.context]))
    return [[seen] for seen in own[1:] if list(seen.cases) == crowded]
