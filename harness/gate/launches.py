"""Runs changed cases on the launches that their families declare. What goes wrong is a broken invariant."""

import shlex
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from harness import ids, kinds
from harness.causes.evidence.emulation import Inputs, answers
from harness.emit.emission import Emission
from harness.emit.local import local_pool
from harness.emit.plan import Plan
from harness.emit.protocol import Mode
from harness.lanes import questions
from harness.outcomes import Artifact, Failure, Outcome, Violation
from harness.project.config import Project
from harness.session import Session

INVARIANT = "launch"


def declared_launches(
    project: Project, session: Session, plan: Plan, cases: Container[str]
) -> dict[str, Outcome]:
    """By case: its packed launches as the artifact, or the failure of the family's function.

    The functions get processes of their own. They are called for some cases only, so in an emitter's
    process whatever they left behind would make its output depend on which cases had changed.
    """
    with local_pool(project, session) as pool:
        emission = Emission(pool, session.progress)
        return emission.outcomes(plan.select(cases), Mode(launching=True), "Preparing launches")


def launched(
    project: Project, session: Session, plan: Plan, outcomes: Mapping[str, Outcome]
) -> tuple[dict[str, Outcome], dict[str, Artifact]]:
    """Returns the outcomes with the violations that their launches add, and each case's launches."""
    texts = {
        case: outcome.artifact
        for case, outcome in outcomes.items()
        if outcome.artifact and kinds.compiles(plan.output(case).kind)
    }
    declared = declared_launches(project, session, plan, texts) if texts else {}
    launches = {case: packed for case in texts if (packed := declared[case].artifact)}
    inputs = {
        case: Inputs(ids.arch_to_run(case, plan.axes(case)[0]), [texts[case], packed])
        for case, packed in launches.items()
    }
    messages = answers(questions.violations, inputs, project.llvm, session, "Launching")

    judged = dict(outcomes)
    for case in texts:
        found = [_violation(case, number, message) for number, message in messages.get(case, ())]
        if isinstance(failure := declared[case].content, Failure):
            message = f"the launch function failed: {failure.message}"
            found.append(Violation("invariant", INVARIANT, message, detail=failure.detail))
        for output in filter(judged.__contains__, _with_assembly(plan, case)) if found else ():
            # A merge of shards may already hold the same violations, from the shard's report.
            kept = [old for old in judged[output].violations if all(old.message != n.message for n in found)]
            judged[output] = replace(judged[output], violations=(*kept, *found))
    return judged, launches


def _violation(case: str, number: int, message: str) -> Violation:
    command = shlex.join(["golden", "run", case, "--launch", str(number)])
    return Violation("invariant", INVARIANT, message, detail=f"Repeat it: {command}")


def _with_assembly(plan: Plan, case: str) -> Iterator[str]:
    """A case's assembly can be selected without its IR, and must not be blessed that way."""
    yield case
    for name, output in plan.families[ids.family_of(case)].outputs.items():
        if kinds.is_assembly(output.kind):
            yield ids.output_id(plan.tasks[case].id, name)
