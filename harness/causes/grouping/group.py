"""The findings of many cases give causes. Each finding lands in exactly one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from harness.causes.diff.findings import Finding
from harness.causes.diff.model import CONSTANT, Signature
from harness.causes.diff.sequences import Unions, grouped
from harness.causes.diff.signatures import digest
from harness.causes.grouping.cause import Cause, Sample
from harness.causes.grouping.strays import Group, Seen, groups, is_rare
from harness.causes.grouping.variants import variants
from harness.wording import listed

# A case's own edits have no pattern if there are this many, or a third as many over half of its lines.
_SCATTERED_EDITS = 12
_FEWEST_PLACES_OF_A_PATTERN = 4
_MOST_SAMPLES = 8

Joined = list[Group]
"""The edits of one cause."""


class Grouping:
    def __init__(self) -> None:
        self._seen: dict[Signature, Seen] = {}

    def add(self, case: str, findings: Iterable[Finding]) -> None:
        """Add cases in one order, and the examples are the same on every run."""
        for signature, places, share, companions, example, whereabouts in findings:
            seen = self._seen.get(signature)
            if not seen:
                seen = self._seen[signature] = Seen(signature, companions, share=share)
            seen.cases.append(case)
            seen.whereabouts.append(whereabouts)
            seen.places += places
            seen.companions &= companions
            if example and not seen.sample:
                seen.sample = Sample(case, example)

    def causes(self) -> list[Cause]:
        found = list(groups(self._seen.values()))
        sweeps = list(_sweeps(found))
        swept = {id(group) for sweep in sweeps for group in sweep}
        causes = [_cause(sweep) for sweep in sweeps]
        by_cases = grouped((group for group in found if id(group) not in swept), lambda group: group.cases)
        for cases, same in by_cases.items():
            joined = _joined(same)
            causes += _of_one_case(joined) if len(cases) == 1 else map(_cause, joined)
        return causes


def _sweeps(found: list[Group]) -> Iterator[Joined]:
    """A word that is gone from every line that had it went for one reason, whatever the operation."""
    total = [g for g in found if not g.is_rewrite and all(seen.signature.everywhere for seen in g.members)]
    for kin in grouped(total, lambda group: group.signature.kin).values():
        widest = max(len(group.cases) for group in kin)
        if len(sweep := [group for group in kin if not is_rare(len(group.cases), widest)]) > 1:
            yield sweep


def _joined(same_cases: list[Group]) -> list[Joined]:
    """Of edits in the very same cases, those that are kin or always stand together make one cause."""
    unions = Unions()
    by_pattern = grouped(range(len(same_cases)), lambda at: same_cases[at].signature.pattern)
    by_kin: dict[tuple[str, ...], int] = {}
    for at, group in enumerate(same_cases):
        if group.signature.kin:
            kin = tuple(sorted({seen.signature.kin for seen in group.members}))
            unions.join(at, by_kin.setdefault(kin, at))
        for pattern in frozenset.intersection(*(seen.companions for seen in group.members)):
            if len(by_pattern.get(pattern, ())) == 1:
                unions.join(at, by_pattern[pattern][0])
    return [[same_cases[at] for at in same] for same in grouped(range(len(same_cases)), unions.find).values()]


def _of_one_case(joined: list[Joined]) -> list[Cause]:
    def is_scattered(parts: Joined) -> bool:
        return all(part.places < _FEWEST_PLACES_OF_A_PATTERN and not part.is_rewrite for part in parts)

    scattered = list(filter(is_scattered, joined))
    is_most = sum(seen.share for parts in scattered for part in parts for seen in part.members) >= 0.5
    if len(scattered) < (_SCATTERED_EDITS // 3 if is_most else _SCATTERED_EDITS):
        return list(map(_cause, joined))
    title = "rewritten" if is_most else f"{len(scattered):,} scattered edits"
    whole = _cause([part for parts in scattered for part in parts], f"{title}, with no pattern")
    return [whole, *(_cause(parts) for parts in joined if not is_scattered(parts))]


def _cause(parts: Joined, patternless: str = "") -> Cause:
    parts = sorted(parts, key=lambda part: (not part.is_rewrite, -part.places, part.summary))
    members = [seen for part in parts for seen in part.members]
    if parts[0].is_rewrite:
        patternless = parts[0].signature.title
    edits = [patternless] if patternless else _edits_in_words(parts)
    samples = (next((seen.sample for seen in part.members if seen.sample), None) for part in parts)
    declared: dict[str, set[str]] = defaultdict(set)
    for seen in members:
        for symbol in seen.signature.declared:
            declared[symbol].update(seen.cases)
    by_variant, notable = variants(parts)
    return Cause(
        id=digest(sorted(seen.signature for seen in members)),
        summary="; ".join(edits[:2]) + (f"; and {len(edits) - 2:,} more" if edits[2:] else ""),
        cases=tuple(sorted({case for part in parts for case in part.cases})),
        samples=tuple(dict.fromkeys(filter(None, samples)))[:_MOST_SAMPLES],
        variants=by_variant,
        places=sum(part.places for part in parts),
        signatures=frozenset(seen.signature for seen in members),
        edits=tuple(edits),
        constants_vary=any(len(part.values) > 1 for part in parts),
        has_pattern=not patternless,
        declared=declared,
        notable_variants=notable,
    )


def _edits_in_words(parts: Joined) -> list[str]:
    """Kin are told once, as in `add, shl: nsw dropped`."""

    def change(part: Group) -> str:
        signature = part.signature
        subject = signature.title if signature.detail == CONSTANT else signature.title.partition(": ")[0]
        return part.summary.removeprefix(subject) if part.summary.startswith(f"{subject}: ") else ""

    words: list[str] = []
    for told, kin in grouped(parts, change).items():
        subjects = [part.summary.removesuffix(told) for part in kin]
        words += [listed(subjects) + told] if told else subjects
    return list(dict.fromkeys(words))
