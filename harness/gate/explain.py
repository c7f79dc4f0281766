"""Why a run of the gate failed."""

from collections.abc import Mapping, Set
from dataclasses import replace
from functools import partial

from harness import ids
from harness.causes.assemble import assemble, changed_texts
from harness.causes.evidence import with_evidence
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.grouping.reach import Reach
from harness.causes.pairs import Pair
from harness.gate import shown
from harness.gate.run import Run
from harness.llvm.toolchains.compilers import Compilers
from harness.outcomes import Artifact


def explain(run: Run, at_hand: Mapping[str, Artifact | str] | None = None) -> Explanation:
    """Every case that a blessing would change gets at least one cause.

    `at_hand` has pinned texts that need not be looked for, or why they cannot be had.
    """
    changed = changed_texts(run.verdict)
    blessed = {name: text for name, text in (at_hand or {}).items() if name in changed}
    if missing := [case for name, (case, _) in changed.items() if name not in blessed]:
        from harness.gate.baselines import blessed_texts

        blessed |= blessed_texts(run, missing)
    pinned = [case for file in run.pinned.values() for case in file.pins]
    return assemble(run.verdict, blessed, partial(pair, run), pinned, run.plan.tasks, run.session)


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


def explain_with_evidence(run: Run, extent: Extent) -> Explanation:
    explanation = explain(run)
    shown.remember(run.project, explanation)
    with Compilers(run.project.llvm) as compilers:
        return with_evidence(explanation, compilers, run.session, extent)
