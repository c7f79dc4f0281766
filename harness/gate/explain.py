"""Why a run of the gate failed."""

from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness import ids
from harness.causes.assemble import assemble, has_one_canonical_form, needing_old_text
from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.causes.grouping.reach import Reach
from harness.causes.pairs import Pair
from harness.gate import shown
from harness.gate.run import Run
from harness.outcomes import Artifact
from harness.pins.upgrades import has_older_digests
from harness.pins.verdict import Judged
from harness.project.config import Project
from harness.session import Session
lazy from harness.gate.baselines import blessed_texts

OldTexts = Callable[[Sequence[Judged]], Mapping[str, Artifact | str]]
"""Finds the pinned text of each case, or says why it cannot be had."""


def explain(run: Run, old_texts: OldTexts | None = None, taken_ids: Set[str] = frozenset()) -> Explanation:
    """Every case that a blessing would change gets at least one cause. Risks come with the evidence."""
    pinned = [case for file in run.pinned.values() for case in file.pins]
    changed = needing_old_text(run.verdict, pinned)
    blessed = (old_texts or partial(_blessed_texts, run))(changed) if changed else {}
    session = keeping(run.project, run.session)
    return assemble(run.verdict, blessed, partial(pair, run), pinned, session, taken_ids, run.plan.rules)


def keeping(project: Project, session: Session) -> Session:
    """The session, with diffs kept and reused unless the cache is off."""
    with suppress(OSError):
        if project.llvm.cache:
            return replace(session, kept=project.state())
    return session


def at_hand(run: Run, texts: Mapping[str, Artifact | str]) -> OldTexts:
    """These texts, and the blessed ones for all other cases."""

    def old_texts(cases: Sequence[Judged]) -> Mapping[str, Artifact | str]:
        missing = [case for case in cases if case.id not in texts]
        return {**texts, **(_blessed_texts(run, missing) if missing else {})}

    return old_texts


def _blessed_texts(run: Run, cases: Sequence[Judged]) -> Mapping[str, Artifact | str]:
    return blessed_texts(run, cases)


def without(explanation: Explanation, run: Run, left_out: Set[str]) -> Explanation:
    """As if those cases were not selected, except that causes keep the ids that the whole drift gave them."""
    cases = [case for case in explanation.verdict.cases if case.id not in left_out]
    rest = [replace(c, cases=tuple(n for n in c.cases if n not in left_out)) for c in explanation.causes]
    causes = [each for each in rest if each.cases]
    reach = Reach(
        [*(case for file in run.pinned.values() for case in file.pins), *run.plan.tasks], run.plan.rules
    )
    narrowed = replace(
        explanation,
        verdict=replace(explanation.verdict, cases=cases),
        causes=causes,
        reach={each.id: reach.describe(each.cases) for each in causes},
    )
    return assessed(narrowed)


def pair(run: Run, case: str, old: Artifact, new: Artifact) -> Pair:
    output, family = run.plan.output(case), ids.family_of(case)
    if output.own_canonicalizer and run.plan.families[family].exact:
        # The bytes decide, and only they can be shown by a service, which runs no code of the user's.
        old, new = replace(old, canonical=None), replace(new, canonical=None)
    pinned, rules = run.pinned[family].rules if family in run.pinned else {}, run.plan.families[family].rules
    judged = has_one_canonical_form(run.verdict, family) and not has_older_digests(pinned, rules)
    axes, launches = run.plan.axes(case), run.launches.get(case)
    return Pair(case, output.kind, old, new, output.own_canonicalizer, judged, axes, launches=launches)


def explain_to_show(run: Run, old_texts: OldTexts | None = None) -> Explanation:
    """It also remembers what the cause ids stand for."""
    explanation = explain(run, old_texts)
    shown.remember(run.project, explanation)
    return explanation
