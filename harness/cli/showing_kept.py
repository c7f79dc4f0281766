"""`golden show` from a kept result. It emits and diffs nothing, and loads no Typer."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace

from harness.causes.extent import Extent
from harness.causes.in_full import brief_diff
from harness.cli import frame
from harness.gate.kept.reading import KeptResult, latest_result, result_with
from harness.gate.kept.sources import Staleness
from harness.packs import Missing
from harness.project.config import STATE, Project
from harness.report.causes import print_case_diff, print_case_evidence, print_cause_in_full
from harness.report.terminal import Terminal
lazy from harness.cli import showing
lazy from harness.pins.goldens import Goldens
lazy from harness.report.blessings import print_blessing, print_pin_and_output


def show(
    project: Project, target: str, extent: Extent = Extent.AUTO, asm: bool = False, jobs: int | None = None
) -> None:
    """Whatever is not kept is emitted."""
    is_cause = is_cause_id(project, target)
    with suppress(Missing):
        if is_cause:
            _cause(project, target, extent, asm, jobs)
            return
        if extent is Extent.AUTO and not asm:
            _case(project, target)
            return
    with frame.session(jobs) as session:
        (showing.cause if is_cause else showing.cases)(project, session, target, extent, asm)


def is_cause_id(project: Project, target: str) -> bool:
    is_family = (project.goldens / f"{target}.pins").exists
    return bool(re.fullmatch(r"([0-9a-f]{6}){1,2}", target)) and not is_family()


def _cause(project: Project, name: str, extent: Extent, asm: bool, jobs: int | None) -> None:
    with result_with(project, name) as kept:
        terminal, staleness = Terminal(), kept.head.basis.staleness(project)
        if asm or not (extent in (Extent.AUTO, Extent.NONE) or kept.head.extent is Extent.ALL):
            with frame.session(jobs) as session:
                explanation = kept.whole(project, session)[1].explanation
                _print_staleness(terminal, kept, staleness)
                showing.print_with_evidence(project, session, explanation, name, extent, asm)
        else:
            shown = kept.cause(name)
            _print_staleness(terminal, kept, staleness)
            print_cause_in_full(terminal, shown)
            if kept.head.extent is Extent.NONE and extent is Extent.AUTO:
                terminal.say()
                terminal.say("The check gathered no evidence. For some, add --evidence sample.")
        terminal.say()
        for caveat in kept.head.caveats:
            terminal.say((caveat, "yellow"))
        # Again, since a long list pushes the first lines off the screen.
        _print_staleness(terminal, kept, staleness, is_last=True)


def _case(project: Project, name: str) -> None:
    """One case is quick to emit, so it comes only from a result that is current and ran every engine."""
    with latest_result(project) as kept, frame.session(1) as session:
        explanation = kept.case(name, session.folder())
        (case,), pair = explanation.verdict.cases, explanation.pairs.get(name)
        if not pair or case.is_unsound or kept.head.without_engines or kept.head.basis.staleness(project):
            raise Missing
        diff = brief_diff(pair, replace(session, kept=project.root / STATE))
    terminal, goldens = Terminal(), Goldens(project.goldens)
    terminal.say((name, "bold"), f"  {case.status}")
    print_pin_and_output(terminal, case)
    if case.pin and goldens.record_path(case.pin.blessing).exists():
        print_blessing(terminal, goldens.read_blessing(case.pin.blessing))
    print_case_diff(terminal, explanation, name, diff)
    print_case_evidence(terminal, explanation, name)
    terminal.say()
    if pair.has_machine_code and not ((found := explanation.evidence.get(name)) and found.machine_code):
        terminal.say("The check did not compare this case's machine code. For that, add --evidence all.")
    _print_staleness(terminal, kept, None, is_last=True)


def _print_staleness(
    terminal: Terminal, kept: KeptResult, staleness: Staleness | None, is_last: bool = False
) -> None:
    origin = f"This is from the check of {kept.head.time:%F %T}"
    if staleness:
        terminal.say(
            (f"{origin}, and {staleness.words}", "yellow bold" if staleness.is_certain else "yellow")
        )
        terminal.say("For today's drift:  ", (shlex.join(["check-golden", *kept.head.patterns]), "bold"))
        if not is_last:
            terminal.say()
    elif is_last:
        terminal.say((f"{origin}. Its sources and pins are still the same.", "dim"))
