"""From a verdict and the pinned texts to its causes. The gate and the service share this."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from dataclasses import replace

from harness import ids
from harness.causes.diff.findings import EXAMPLE_ENTRIES, Example, diff_lines, example
from harness.causes.diff.model import Row
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause, Sample, bound, ranked
from harness.causes.grouping.reach import Reach
from harness.causes.grouping.renames import Rename, are_alike, rename_causes, renames
from harness.causes.grouping.statuses import axis_names, cause, rule_causes, status_causes
from harness.causes.of_pairs import dangers_of, text_causes
from harness.causes.pairs import Pair
from harness.outcomes import UNKNOWN, Artifact, Digests, deciding
from harness.pins.verdict import Judged, Rules, Status, Verdict
from harness.session import Session


def changed_texts(verdict: Verdict) -> dict[str, tuple[Judged, Artifact]]:
    """The cases that went from one text to another, each with its new one."""
    return {
        case.id: (case, case.outcome.artifact)
        for case in verdict.cases
        if case.differs and case.outcome and case.outcome.artifact
        if case.pin and isinstance(case.pin.content, Digests)
    }


def needing_old_text(verdict: Verdict, before: Collection[str]) -> list[Judged]:
    """The cases whose pinned text `assemble` must be given."""
    changed = [case for case, _ in changed_texts(verdict).values()]
    return changed + [each.old for each in renames(verdict, before) if not each.is_pure]


def change_of(case: Judged) -> str:
    """The old pin and the new output, by the digests that decide. Cosmetic differences do not alter it."""
    sides = [side.content if side else None for side in (case.pin, case.outcome)]
    is_imported = isinstance(sides[0], Digests) and sides[0].canonical == UNKNOWN
    return ascii([side and deciding(side, case.exact or is_imported) for side in sides])


def has_one_canonical_form(verdict: Verdict, family: str) -> bool:
    """If not, the pinned digests say nothing, and the old text must be canonicalized again."""
    before, now = verdict.changed_rules.get(family, ({}, {}))
    return all(before.get(rule) == now[rule] for rule in now if rule.startswith("canonicalizer"))


def assemble(
    verdict: Verdict,
    blessed: Mapping[str, Artifact | str],
    pair: Callable[[str, Artifact, Artifact], Pair],
    before: Collection[str],
    session: Session,
    taken_ids: Set[str] = frozenset(),
    rules: Mapping[str, Rules] | None = None,
) -> Explanation:
    """Every case that a blessing would change gets at least one cause. Risks are left to `assessed`.

    `blessed` has each old text, or why it cannot be had. `before` has the ids that were pinned.
    `taken_ids` are those of other causes that will be shown beside these. `rules` go by family.
    """
    cosmetic, pairs, unexplained = set(), {}, {}
    for name, (case, new) in changed_texts(verdict).items():
        if case.status is Status.COSMETIC:
            cosmetic.add(name)
        if isinstance(old := blessed[name], Artifact):
            pairs[name] = pair(name, old, new)
        elif name not in cosmetic:
            unexplained[name] = old

    found_renames = renames(verdict, before)
    moved = dict(_renamed_pairs(found_renames, blessed, pair))
    texts = text_causes([*(p for p in pairs.values() if p.id not in cosmetic), *moved.values()], session)
    for name, failure in texts.causeless.items():
        if name in moved:
            del moved[name]  # With no diff to show, it is reviewed as a new case.
        elif failure:
            unexplained[name] = f"it cannot be read as today's kind: {failure.message}"
        elif pairs[name].judged:
            unexplained[name] = "it is what is emitted now, so the pin's digests were edited"
        else:
            cosmetic.add(name)
    found_renames = [each for each in found_renames if each.is_pure or each.new.id in moved]
    were = {each.old.id for each in found_renames}
    renamed = were | {each.new.id for each in found_renames}
    cases = [replace(c, status=Status.COSMETIC) if c.id in cosmetic else c for c in verdict.cases]
    verdict = replace(verdict, cases=cases)

    gone = {case.id for case in cases if case.status is Status.REMOVED}
    after = {*before, *(case.id for case in cases if case.outcome)} - gone
    established = {
        status: {name for case in universe for name in axis_names(case)}
        for status, universe in ((Status.NEW, before), (Status.REMOVED, after))
    }
    found = [
        *texts.causes,
        *rename_causes(found_renames),
        *status_causes(replace(verdict, cases=[c for c in cases if c.id not in renamed]), established),
        *_cosmetic_causes(verdict, pairs),
        *_without_baseline(unexplained, verdict),
    ]
    named = {name for each in found for name in each.cases}
    changes = {case.id: change_of(case) for case in verdict.cases if case.id in named}
    causes = ranked([*bound(found, changes), *rule_causes(verdict)], taken_ids)
    reach = Reach([*before, *after], rules)
    described = {c.id: reach.describe([n for n in c.cases if not (c.renamed and n in were)]) for c in causes}
    evidence = dangers_of(causes, texts.beside)
    return Explanation(verdict, causes, pairs | moved, described, evidence, beside=texts.beside)


def _renamed_pairs(
    found: list[Rename],
    blessed: Mapping[str, Artifact | str],
    pair: Callable[[str, Artifact, Artifact], Pair],
) -> Iterator[tuple[str, Pair]]:
    """The old and the new text of each case that was renamed and also changed, by its new id."""
    for each in found:
        old, new = blessed.get(each.old.id), each.new.outcome and each.new.outcome.artifact
        if each.is_pure or not (isinstance(old, Artifact) and new):
            continue
        if ids.family_of(each.old.id) == ids.family_of(each.new.id) or are_alike(old.text(), new.text()):
            yield each.new.id, replace(pair(each.new.id, old, new), judged=False)


def _cosmetic_causes(verdict: Verdict, pairs: Mapping[str, Pair]) -> Iterator[Cause]:
    by_family: dict[str, list[str]] = defaultdict(list)
    for case in verdict.cases:
        if case.status is Status.COSMETIC and case.differs:
            by_family[ids.family_of(case.id)].append(case.id)
    for family, cases in by_family.items():
        samples = []
        if shown := next((pairs[case] for case in cases if case in pairs), None):
            diff = diff_lines(shown.old.text(), shown.new.text())
            samples = [Sample(shown.id, example(diff, edit)) for edit in diff.edits[:3]]
        yield cause(f"cosmetic change in {family}, which compares exactly", cases, *samples)


def _without_baseline(reasons: Mapping[str, str], verdict: Verdict) -> Iterator[Cause]:
    changed = changed_texts(verdict) if reasons else {}
    by_family: dict[str, list[str]] = defaultdict(list)
    for case in reasons:
        by_family[ids.family_of(case)].append(case)
    for family, cases in by_family.items():
        lines = changed[cases[0]][1].text().splitlines()
        rows = [
            Row("!", f"the blessed text cannot be had: {why}")
            for why in sorted({reasons[c] for c in cases})[:2]
        ]
        rows += [Row("+", line) for line in lines[: 4 * EXAMPLE_ENTRIES]]
        sample = Sample(cases[0], Example(tuple(rows), max(0, len(lines) - 4 * EXAMPLE_ENTRIES)))
        yield cause(f"no baseline for {family}", cases, sample)
