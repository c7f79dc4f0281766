"""`golden hash`, `canon` and `compare`, which need no project."""

import time
from pathlib import Path
from typing import Annotated

import typer

from harness import kinds
from harness.causes.extent import Extent
from harness.cli import frame, hashing
lazy from harness import ids
lazy from harness.causes.evidence.gather import with_evidence
lazy from harness.gate.result import Result, Scope
lazy from harness.llvm.toolchains.finding import EMBEDDED_MAJOR
lazy from harness.llvm.toolchains.settings import ToolchainSettings
lazy from harness.report import json, summary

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
    evidence: frame.EvidenceExtent = Extent.AUTO,
    arch: Annotated[
        str | None,
        typer.Option("--arch", metavar="ARCH", help="Default: from the file's name or the module."),
    ] = None,
    flavor: Annotated[
        str | None,
        typer.Option(
            "--flavor", metavar="FLAVOR", help="The LLVM flavor, such as llvm20. Default: the embedded LLVM."
        ),
    ] = None,
) -> None:
    """Compare two files or folders, and group what changed by cause. Exits 1 on drift.

    Example: golden compare ir-before/ ir-after/
    """
    from harness.causes import compare

    started = time.monotonic()
    with frame.reporting(json_file) as (terminal, write_json), frame.session(jobs) as session:
        # A file of no known kind is compared as plain text, which is the strictest comparison.
        fallback = (hashing.kind_of(a, kind) if a.is_file() else None) or kinds.BUILT_IN["text"]
        explanation = compare.compare(
            a,
            b,
            lambda file: hashing.kind_of(file, kind) or fallback,
            session,
            lambda name: (arch or ids.arch_in(name) or ids.NO_AXIS, flavor or f"llvm{EMBEDDED_MAJOR}"),
        )
        cases = explanation.cases_of(show) if show else None
        explanation = with_evidence(explanation, ToolchainSettings(Path.cwd()), session, evidence, cases)
        result = Result(explanation, Scope(noun="file"))
        write_json(lambda: json.report(result))
        summary.print_comparison(terminal, result, show, time.monotonic() - started)
    raise typer.Exit(frame.EXIT_STATUS[result.verdict])


COMMANDS = (hash_, canon, compare)
