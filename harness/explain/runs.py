"""Why a run of the gate failed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace

from harness import ids
from harness.causes.cause import Cause, Sample, ranked
from harness.causes.diff import Row
from harness.causes.findings import EXAMPLE_ENTRIES, Example, diff_lines, example
from harness.causes.grouping import Grouping
from harness.causes.reach import Reach
from harness.causes.statuses import axis_names, cause, status_causes
from harness.config import STATE, Project
from harness.explain.evidence import with_evidence
from harness.explain.explanation import Explanation
from harness.explain.extent import Extent
from harness.explain.pairs import Pair, examine
from harness.gate import Run
from harness.llvm.flavors import Compilers
from harness.outcomes import Artifact, Digests
from harness.verdict import Judged, Status, Verdict


def explain(run: Run, at_hand: Mapping[str, Artifact | str] | None = None) -> Explanation:
    """Every case that a blessing would change gets at least one cause.

    `at_hand` has pinned texts that need not be looked for, or why they cannot be had.
    """
    changed = {
        case.id: (case, case.outcome.artifact)
        for case in run.verdict.cases
        if case.differs and case.outcome and case.outcome.artifact
        if case.pin and isinstance(case.pin.content, Digests)
    }
    blessed = {name: text for name, text in (at_hand or {}).items() if name in changed}
    if missing := [case for name, (case, _) in changed.items() if name not in blessed]:
        from harness.explain.baselines import blessed_texts

        blessed |= blessed_texts(run, missing)
    pairs = {
        name: pair(run, name, old, new)
        for name, (_, new) in changed.items()
        if isinstance(old := blessed[name], Artifact)
    }

    grouping, cosmetic = (
        Grouping(),
        {name for name, (case, _) in changed.items() if case.status is Status.COSMETIC},
    )
    unexplained = {
        name: why for name, why in blessed.items() if isinstance(why, str) and name not in cosmetic
    }
    for name, findings, failure in examine([p for p in pairs.values() if p.id not in cosmetic], run.session):
        grouping.add(name, findings)
        if failure:
            unexplained[name] = f"it cannot be read as today's kind: {failure.message}"
        elif not findings and pairs[name].judged:
            unexplained[name] = "it is what is emitted now, so the pin's digests were edited"
        elif not findings:
            cosmetic.add(name)
    cases = [replace(c, status=Status.COSMETIC) if c.id in cosmetic else c for c in run.verdict.cases]
    verdict = replace(run.verdict, cases=cases)

    pinned = [case for file in run.pinned.values() for case in file.pins]
    established = {
        status: {name for case in universe for name in axis_names(case)}
        for status, universe in ((Status.NEW, pinned), (Status.REMOVED, run.plan.tasks))
    }
    causes = ranked(
        [
            *grouping.causes(),
            *status_causes(verdict, established),
            *_cosmetic_causes(verdict, pairs),
            *_without_baseline(unexplained, changed),
        ]
    )
    reach = Reach([*pinned, *run.plan.tasks])
    return Explanation(verdict, causes, pairs, {each.id: reach.describe(each.cases) for each in causes})


def without(explanation: Explanation, run: Run, left_out: Set[str]) -> Explanation:
    """As if those cases were not selected, except that causes keep the ids that the whole drift gave them."""
    cases = [case for case in explanation.verdict.cases if case.id not in left_out]
    rest = [replace(c, cases=tuple(n for n in c.cases if n not in left_out)) for c in explanation.causes]
    causes = [each for each in rest if each.cases]
    reach = Reach([*(case for file in run.pinned.values() for case in file.pins), *run.plan.tasks])
    return replace(
        explanation,
        verdict=replace(explanation.verdict, cases=cases),
        causes=causes,
        reach={each.id: reach.describe(each.cases) for each in causes},
    )


def pair(run: Run, case: str, old: Artifact, new: Artifact) -> Pair:
    output = run.plan.output(case)
    before, now = run.verdict.changed_rules.get(ids.family_of(case), ({}, {}))
    # Another canonicalizer's digests say nothing, so the blessed text is canonicalized afresh.
    same_form = all(before.get(rule) == now[rule] for rule in now if rule.startswith("canonicalizer"))
    return Pair(case, output.kind, old, new, output.own_canonicalizer, judged=same_form)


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


def _without_baseline(
    reasons: Mapping[str, str], changed: Mapping[str, tuple[Judged, Artifact]]
) -> Iterator[Cause]:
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
        # Nothing else tells one such drift from the next, and an id must not outlive its review.
        emitted = [outcome.content for case in cases if (outcome := changed[case][0].outcome)]
        identity = [digests.canonical for digests in emitted if isinstance(digests, Digests)]
        yield cause(f"no baseline for {family}", cases, sample, identity=identity)


def explain_with_evidence(run: Run, extent: Extent) -> Explanation:
    explanation = explain(run)
    remember(run, explanation)
    with Compilers(run.project.llvm) as compilers:
        return with_evidence(explanation, compilers, run.session, extent)


def remember(run: Run, explanation: Explanation) -> None:
    """Leaves `golden show` the cases to emit again, so that it finds the causes that were just printed."""
    with suppress(OSError):
        (run.project.state() / "explained").write_text("\n".join(explanation.causes_of), "utf-8")


def remembered(project: Project) -> list[str]:
    file = project.root / STATE / "explained"
    return file.read_text("utf-8", "replace").split() if file.is_file() else []
