"""The findings of many cases give causes. Each finding lands in exactly one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.causes.diff.dangerous_edit import DangerousEdit
from harness.causes.diff.findings import Example, Finding
from harness.causes.diff.model import CONSTANT, Signature
from harness.causes.diff.sequences import Unions, grouped
from harness.causes.diff.signatures import digest
from harness.causes.grouping.cause import Cause, Sample
from harness.causes.grouping.folding import SCATTERED_CAUSES, Joined, upgrade, without_scattered
from harness.causes.grouping.strays import Group, Occurrence, Seen, groups, is_rare
from harness.causes.grouping.variants import variants
from harness.wording import listed

_MOST_SAMPLES = 8
_MOST_SPARE_EXAMPLES = 3


class Grouping:
    def __init__(self) -> None:
        self._seen: dict[Signature, Seen] = {}
        self._alike: dict[Occurrence, Occurrence] = {}  # Thousands of cases share one, which saves memory.

    def add(self, case: str, findings: Sequence[Finding]) -> None:
        """Add cases in one order, and the examples are the same on every run."""
        # A case with many edits may become a cause of its own, which needs examples from that case.
        largest = sorted(findings, key=lambda each: (bool(each.signature.kin), -each.share))
        spare = {
            each.signature for each in largest[:_MOST_SPARE_EXAMPLES] if len(findings) >= SCATTERED_CAUSES
        }
        for signature, places, share, companions, example, whereabouts, dangers in findings:
            seen = self._seen.get(signature) or self._seen.setdefault(signature, Seen(signature, companions))
            seen.companions &= companions
            kept = example if not seen.cases or signature in spare else None
            found = Occurrence(places, share, whereabouts, dangers, kept)
            seen.cases[case] = found if kept else self._alike.setdefault(found, found)

    def causes(self) -> list[Cause]:
        found = list(groups(self._seen.values()))
        respelt = upgrade(found)
        found = _apart_from(found, [respelt])
        sweeps = list(_sweeps(found))
        by_cases = grouped(_apart_from(found, sweeps), lambda group: group.cases)
        named, scattered = without_scattered([parts for same in by_cases.values() for parts in _joined(same)])
        return [
            *([_of_upgrade(respelt)] if respelt else []),
            *map(_cause, [*sweeps, *named]),
            *(_cause(parts, title) for title, parts in scattered),
        ]


def _apart_from(found: list[Group], taken: list[Joined]) -> list[Group]:
    identities = {id(group) for parts in taken for group in parts}
    return [group for group in found if id(group) not in identities]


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


def _of_upgrade(parts: Joined) -> Cause:
    cause = _cause(parts)
    topics = sorted({seen.signature.respelling for part in parts for seen in part.members})
    title = f"respellings, as in an LLVM upgrade: {', '.join(topics)}"
    return replace(cause, summary=title, edits=(title, *cause.edits), notable_variants=(), is_upgrade=True)


def _cause(parts: Joined, patternless: str = "") -> Cause:
    parts = sorted(parts, key=lambda part: (not part.is_rewrite, -part.places, part.summary))
    members = [seen for part in parts for seen in part.members]
    if parts[0].is_rewrite:
        patternless = parts[0].signature.title
    edits = [patternless] if patternless else _edits_in_words(parts)
    samples = (next(_samples(part), None) for part in parts)
    declared: dict[str, set[str]] = defaultdict(set)
    for seen in members:
        for symbol in seen.signature.declared:
            declared[symbol].update(seen.cases)
    by_variant, notable = variants(parts)
    cases = tuple(sorted({case for part in parts for case in part.cases}))
    return Cause(
        id=digest(sorted(seen.signature for seen in members)),
        summary="; ".join(edits[:2]) + (f"; and {len(edits) - 2:,} more" if edits[2:] else ""),
        cases=cases,
        samples=tuple(dict.fromkeys(filter(None, samples)))[:_MOST_SAMPLES]
        or (Sample(cases[0], Example(())),),
        variants=by_variant,
        places=sum(part.places for part in parts),
        signatures=frozenset(seen.signature for seen in members),
        edits=tuple(edits),
        constants_vary=any(len(part.values) > 1 for part in parts),
        has_pattern=not patternless,
        declared=declared,
        notable_variants=notable,
        dangers=_dangers(members),
    )


def _samples(part: Group) -> Iterator[Sample]:
    return (Sample(case, e.example) for seen in part.members for case, e in seen.cases.items() if e.example)


def _dangers(members: list[Seen]) -> dict[str, tuple[DangerousEdit, ...]]:
    found: dict[str, list[DangerousEdit]] = defaultdict(list)
    for seen in members:
        for case, each in seen.cases.items():
            if each.dangers:
                found[case] += each.dangers
    return {case: tuple(found[case]) for case in sorted(found)}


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
