"""`golden hash`, `canon` and `compare`, which need no project."""

import time
from pathlib import Path
from typing import Annotated

import typer

from harness import kinds
from harness.cli import frame, hashing
from harness.errors import GoldenError, nearest

KindName = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="Default: by the file's suffix.")
]


def hash_(files: Annotated[list[str], typer.Argument(metavar="FILE...")], kind: KindName = None) -> None:
    """Print each file's canonical SHA-256.

    Example: golden hash build/*.ll
    """
    hashing.print_digests(files, kind)


def canon(file: Annotated[str, typer.Argument(metavar="FILE")], kind: KindName = None) -> None:
    """Print a file's canonical text. Its SHA-256 is the canonical digest.

    Example: golden canon kernel.ll
    """
    frame.write_text(hashing.canonical(file, kind))


def compare(
    a: Path,
    b: Path,
    kind: KindName = None,
    show: Annotated[
        str | None, typer.Option(metavar="ID", help="One cause, or one file's diff, in full.")
    ] = None,
    json_file: frame.JsonFile = None,
    jobs: frame.Jobs = None,
) -> None:
    """Compare two files or folders, and group what changed by cause. Exits 1 on drift.

    Example: golden compare ir-before/ ir-after/
    """
    from harness.causes import compare
    from harness.report import causes, json, summary

    started = time.monotonic()
    with frame.reporting(json_file) as (terminal, write_json), frame.session(jobs) as session:
        # A file of no known kind is compared as text, which lets the least pass.
        fallback = hashing.kind_of(a, kind) if a.is_file() else None
        explanation = compare.compare(
            a, b, lambda file: hashing.kind_of(file, kind) or fallback or kinds.BUILT_IN["text"], session
        )
        known = {cause.id: cause for cause in explanation.causes}
        if show and show not in known and show not in explanation.causes_of:
            raise GoldenError(
                f"{show!r} is no cause and no changed file. {nearest(show, [*known, *explanation.causes_of])}"
            )
        write_json(lambda: json.report(explanation))
        if show in known:
            causes.print_cause_in_full(terminal, explanation, known[show])
        elif show:
            causes.print_case_diff(terminal, explanation, show)
        else:
            summary.print_verdict(terminal, explanation, time.monotonic() - started, "file")
            if known:
                terminal.say(
                    "Look closer:  add ", (f"--show {next(iter(known))}", "bold"), ", or --show FILE"
                )
    raise typer.Exit(0 if explanation.verdict.passed else frame.FAIL)


COMMANDS = (hash_, canon, compare)
