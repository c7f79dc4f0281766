"""`golden show`."""

from typing import Annotated

import typer

from harness.causes.extent import Extent
from harness.cli import frame
lazy from harness.cli import showing, showing_kept


def show(
    target: Annotated[str, typer.Argument(metavar="CAUSE|CASE", help="A cause id, a case id or a pattern.")],
    blessed: Annotated[bool, typer.Option("--blessed", help="Print only the case's blessed text.")] = False,
    emitted: Annotated[bool, typer.Option("--emitted", help="Print only what the case emits now.")] = False,
    asm: Annotated[bool, typer.Option("--asm", help="Show the diff of the machine code too.")] = False,
    evidence: frame.EvidenceExtent = Extent.AUTO,
    jobs: frame.Jobs = None,
) -> None:
    """Show a cause with all its cases, or a case with its blessing and its diff or text.

    Example: golden show 3f9a1c --asm
    """
    project = frame.project()
    if (blessed or emitted) and not showing_kept.is_cause_id(project, target):
        with frame.session(jobs) as session:
            showing.text(project, session, target, blessed)
    else:
        showing_kept.show(project, target, evidence, asm, jobs)


COMMANDS = (show,)
