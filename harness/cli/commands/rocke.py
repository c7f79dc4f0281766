"""`golden import` and `golden export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import frame
from harness.errors import BadArtifact, GoldenError
from harness.report.terminal import Terminal
from harness.wording import listed
lazy from harness.gate.rocke import exporting, golden_file, importing, register
lazy from harness.kinds.kind import plain
lazy from harness.outcomes import read_text


def import_(
    file: Path,
    flavor: Annotated[
        str | None, typer.Option(metavar="NAME", help="The flavor of a generation 1 file.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="The name to keep the file under. Default: its path."),
    ] = None,
    jobs: frame.Jobs = None,
) -> None:
    """Pin the hashes of rocKE's golden file, as they are.

    Example: golden import llvm_gfx_all.json
    """
    try:
        top = golden_file.load(plain(read_text(file)), file.name)
    except BadArtifact as error:
        raise GoldenError(f"{file}: {error}") from None
    parsed, stale = golden_file.checked(top, file.name, flavor)
    terminal, project = Terminal(), frame.project()
    name = name or register.name_of(file, project.root)
    if stale:
        terminal.say(("Stale fingerprints: ", "yellow bold"), listed(stale, 1000))
        terminal.say("Their hashes were edited or merged without recording. They are imported as they stand.")
    with frame.session(jobs) as session:
        imported = importing.import_file(project, session, parsed, name, flavor)
    terminal.say(
        ("Imported: ", "green bold"), ", ".join(f"{n:,} {how}" for how, n in imported.counts.most_common())
    )
    if imported.replaced:
        terminal.say(
            (f"{imported.replaced:,} earlier pins differed from the file, and were replaced.", "yellow")
        )
    for section in imported.left_aside:
        terminal.say(f"Kept for export, but not judged: {section}.")
    terminal.say(f"Commit {project.goldens.name}/. `check-golden` judges against these hashes.")


def export(
    generation: Annotated[int, typer.Option(min=2, max=3, metavar="2|3", help="The file's shape.")],
    file: Annotated[
        str | None, typer.Argument(help="Which of the imported files. It is neither read nor written.")
    ] = None,
) -> None:
    """Print the pins of [[indexed]] families as rocKE's golden file.

    Example: golden export --generation 3 > llvm_gfx_all.json
    """
    exported = exporting.export(frame.project(), generation, file)
    sys.stdout.write(golden_file.render(exported.file, generation))
    if exported.left_out:
        print(f"In no imported file, so left out: {listed(exported.left_out, 50)}", file=sys.stderr)


COMMANDS = (import_, export)
