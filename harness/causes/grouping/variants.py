"""How the cases of one cause differ from each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from harness.causes.diff.sequences import grouped
from harness.causes.grouping.strays import Group
from harness.wording import counted

_MOST_NOTABLE = 4


def variants(parts: list[Group]) -> tuple[dict[str, tuple[str, ...]], tuple[str, ...]]:
    """Each variant with its cases, and the names of the notable ones.

    Variants that differ from their look-alikes lead, and are always notable. The rarest follow. They are
    notable if they are constants or are few, since different kernels always differ in many small ways.
    """
    cases: dict[str, set[str]] = defaultdict(set)
    suspects: set[frozenset[str]] = set()
    constants: set[str] = set()
    for part in parts:
        subject = f"{part.signature.title}: " if len(parts) > 1 else ""
        for seen in part.members:
            words = [
                seen.signature.title if len(parts) > 1 or part.is_rewrite else "",
                seen.signature.value if len(parts) > 1 or len(part.values) > 1 else "",
                seen.signature.variant,
            ]
            name = ": ".join(filter(None, words))
            cases[name].update(seen.cases)
            if len(part.values) > 1:
                constants.add(name)
        traits = _by_trait(part)
        for trait, having in traits.items():
            cases[subject + trait] |= having
        for odd, usual in _unlike_look_alikes(part):
            suspects.add(frozenset(odd))
            if set(odd) not in traits.values():
                like = f"{counted(len(usual), 'look-alike')}, such as {usual[0]}"
                cases[f"{subject}at other lines or on other operands than in {like}"].update(odd)
    cases.pop("", None)
    order = sorted(cases, key=lambda name: (cases[name] not in suspects, len(cases[name]), name))
    total = len({case for part in parts for case in part.cases})
    rare = [name for name in order if 2 * len(cases[name]) <= total]
    notable = [name for name in order if cases[name] in suspects and len(cases[name]) < total]
    notable += [name for name in rare if name in constants or len(rare) <= _MOST_NOTABLE]
    return {name: tuple(sorted(cases[name])) for name in order}, tuple(dict.fromkeys(notable))


def _by_trait(part: Group) -> dict[str, set[str]]:
    """The types, operands and places that only some of the cases have."""
    having: dict[str, set[str]] = defaultdict(set)
    for seen in part.members if len(part.cases) > 1 else ():
        for trait in seen.signature.traits:
            having[trait].update(seen.cases)
        for case, each in seen.cases.items():
            for note in each.whereabouts.notes:
                having[note].add(case)
    return {trait: cases for trait, cases in having.items() if trait and len(cases) < len(part.cases)}


def _unlike_look_alikes(part: Group) -> Iterator[tuple[list[str], list[str]]]:
    """Among cases that had the same operations, each minority that got the edit elsewhere, and the rest."""
    layouts, codes = Counter[str](), {}
    for seen in part.members:
        for case, each in seen.cases.items():
            layouts[case] += each.whereabouts.layout
            codes[case] = each.whereabouts.code
    for alike in grouped(sorted(codes), codes.__getitem__).values():
        usual, *others = sorted(grouped(alike, layouts.__getitem__).values(), key=len, reverse=True)
        yield from ((odd, usual) for odd in others)
