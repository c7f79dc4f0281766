"""What `golden show` prints when no kept result has it. It emits afresh."""

from contextlib import suppress
from dataclasses import replace

from harness.causes.evidence.gather import with_evidence
from harness.causes.evidence.machine_code import assembly_diff, assembly_path
from harness.causes.evidence.model import MachineCode
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.in_full import brief_diff, in_full
from harness.cli import frame
from harness.errors import GoldenError, nearest
from harness.gate import baselines, shown
from harness.gate.explain import explain, keeping, pair
from harness.gate.run import SHOWING, Run, run_gate
from harness.ids import Selection
from harness.outcomes import Artifact, read_text
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged, Status, Verdict
from harness.project.config import Project
from harness.report.blessings import print_blessing, print_pin_and_output
from harness.report.causes import print_case_diff, print_case_evidence, print_cause_in_full
from harness.report.faults import print_faults
from harness.report.rows import print_diff, print_rows
from harness.report.terminal import Terminal
from harness.session import Session


def cause(project: Project, session: Session, cause_id: str, extent: Extent, asm: bool) -> None:
    found = None
    with suppress(GoldenError):  # The cases of the last failed check may no longer exist.
        if drifted := shown.cases(project, cause_id):
            # Emit the other outputs of those cases too, since evidence may come from them.
            whole = sorted({case.partition("#")[0] for case in drifted})
            explanation = explain(run_gate(project, session, Selection(whole)))
            found = explanation.cause(cause_id)
    if not found:
        explanation = explain(run_gate(project, session, Selection()))
        found = explanation.cause(cause_id)
    if not found:
        known = [each.id for each in explanation.causes]
        raise GoldenError(
            f"today's drift has no cause {cause_id}. An id changes with its cases' output and pins; "
            f"`check-golden` lists the current ones. {nearest(cause_id, known)}"
        )
    print_with_evidence(project, session, explanation, cause_id, extent, asm)


def print_with_evidence(
    project: Project, session: Session, explanation: Explanation, cause_id: str, extent: Extent, asm: bool
) -> None:
    terminal, found = Terminal(), explanation.cause(cause_id)
    assert found
    explanation = with_evidence(explanation, project.llvm, session, extent, found.cases)
    print_cause_in_full(terminal, in_full(explanation, found, keeping(project, session)))
    for case, code in explanation.tallies[found.id].worst_code[:1] if asm else ():
        terminal.say()
        terminal.say((case, "bold"))
        print_case_evidence(terminal, explanation, case)
        _print_assembly(terminal, session, code)


def text(project: Project, session: Session, pattern: str, blessed: bool) -> None:
    run = run_gate(project, session, Selection([pattern]), SHOWING)
    case, *others = run.verdict.cases
    if others:
        raise GoldenError(f"{pattern!r} selects {len(others) + 1:,} cases. Name one, such as {case.id}")
    artifact = _blessed(run, case) if blessed else case.outcome and case.outcome.artifact
    if not isinstance(artifact, Artifact):
        raise GoldenError(
            f"{case.id} has no such text: {artifact or f'run `golden show {case.id}` to see why'}."
        )
    frame.write_text(artifact.text())


def cases(project: Project, session: Session, pattern: str, extent: Extent, asm: bool) -> None:
    run = run_gate(project, session, Selection([pattern]), SHOWING)
    explanation, terminal, goldens = explain(run), Terminal(), Goldens(project.goldens)
    is_single = len({case.id.partition("#")[0] for case in explanation.verdict.cases}) == 1
    if asm or extent is Extent.ALL or (is_single and extent is not Extent.NONE):
        explanation = with_evidence(explanation, project.llvm, session, Extent.ALL)
    recorded = goldens.blessing_ids()
    for case in explanation.verdict.cases:
        terminal.say((case.id, "bold"), f"  {case.status}")
        if not (is_single or case.fails):
            continue
        print_pin_and_output(terminal, case)
        if is_single and case.pin and case.pin.blessing in recorded:
            print_blessing(terminal, goldens.read_blessing(case.pin.blessing))
        print_faults(terminal, Verdict([case]), whole=True)
        _print_change(terminal, run, explanation, case)
        print_case_evidence(terminal, explanation, case.id)
        if asm and case.id in explanation.evidence:
            _print_assembly(terminal, session, explanation.evidence[case.id].machine_code)
        terminal.say()


def _blessed(run: Run, case: Judged) -> Artifact | str | None:
    if case.status is Status.MATCH and case.outcome and case.outcome.artifact:
        baselines.keep(run.project, [case.outcome])
        return case.outcome.artifact
    return baselines.blessed_texts(run, [case]).get(case.id)


def _print_change(terminal: Terminal, run: Run, explanation: Explanation, case: Judged) -> None:
    """Prints the diff, or the one text that is available."""
    now = case.outcome and case.outcome.artifact
    is_fetched = case.id in explanation.pairs or (case.status is Status.DRIFT and case.outcome and now)
    old = None if is_fetched else _blessed(run, case)
    if case.status is Status.COSMETIC and now and isinstance(old, Artifact):
        explanation = replace(explanation, pairs={case.id: pair(run, case.id, old, now)})
    texts = explanation.pairs.get(case.id)
    diff = brief_diff(texts, keeping(run.project, run.session)) if texts else None
    print_case_diff(terminal, explanation, case.id, diff)
    if case.id not in explanation.pairs:
        for each in explanation.causes_of.get(case.id, ()):
            print_rows(
                terminal, [row for _, example in each.samples for row in example.rows if row.sign == "!"]
            )
        if isinstance(artifact := now or old, Artifact) and not case.failure:
            for line in artifact.text().rstrip().split("\n"):
                terminal.say(line.rstrip("\r"))


def _print_assembly(terminal: Terminal, session: Session, code: MachineCode | None) -> None:
    if code and code.old and code.new:
        old, new = (read_text(assembly_path(session, digest)) for digest in (code.old, code.new))
        print_diff(terminal, assembly_diff(old, new), {})
