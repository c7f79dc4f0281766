"""`golden hash`, `canon` and `compare`, which need no project."""

import gc
import sys
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from harness import kinds
from harness.cli import frame
from harness.errors import BadArtifact, GoldenError, nearest
from harness.kinds.kind import Kind, plain
from harness.outcomes import encoded, read_text, sha256
from harness.report.terminal import printable

KindName = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="Default: by the file's suffix.")
]


def hash_(files: Annotated[list[str], typer.Argument(metavar="FILE...")], kind: KindName = None) -> None:
    """Print each file's canonical SHA-256.

    Example: golden hash build/*.ll
    """
    gc.freeze()  # What start-up imported lives to the end, and canonicalizing makes few cycles.
    gc.set_threshold(100_000)
    for file in files:
        print(f"{sha256(encoded(_canonical(file, kind)))}  {printable(file)}")


def canon(file: Annotated[str, typer.Argument(metavar="FILE")], kind: KindName = None) -> None:
    """Print a file's canonical text. Its SHA-256 is the canonical digest.

    Example: golden canon kernel.ll
    """
    frame.write_text(_canonical(file, kind))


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
    from harness.explain import folders
    from harness.report import causes, json, summary

    started = time.monotonic()
    with frame.reporting(json_file) as (terminal, write_json), frame.session(jobs) as session:
        # A file of no known kind is compared as text, which lets the least pass.
        fallback = _kind_of(a, kind) if a.is_file() else None
        explanation = folders.compare(
            a, b, lambda file: _kind_of(file, kind) or fallback or kinds.BUILT_IN["text"], session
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


def _canonical(file: str, name: str | None) -> str:
    text = read_text(Path("/dev/stdin" if file == "-" else file))
    kind = _kind_of(Path(file), name)
    try:
        if not kind:
            plain(text)  # Bitcode is better told so than asked for its kind.
            raise BadArtifact(
                f"its suffix names no kind. Pass --kind with one of {', '.join(kinds.BUILT_IN)}."
            )
        return kind.canonical(text)
    except BadArtifact as error:
        raise GoldenError(f"{file}: {error}") from None


def _kind_of(file: Path, name: str | None) -> Kind | None:
    if name:
        return kinds.find(name, {} if name in kinds.BUILT_IN else _own_kinds())
    suffix = file.suffix.lower()
    built_in = next((kind for kind in kinds.BUILT_IN.values() if suffix in kind.suffixes), None)
    return built_in or next(
        (_kind_of(file, n) for n, own in _own_kinds().items() if suffix in own.suffixes), None
    )


@cache
def _own_kinds() -> Mapping[str, kinds.OwnKind]:
    """Those of the project that the working directory is in, if any."""
    from harness import config

    root = config.locate(Path.cwd())
    if not root:
        return {}
    project = config.load(root)
    sys.path[:0] = map(str, project.pythonpath)
    sys.dont_write_bytecode = True
    return project.kinds


COMMANDS = (hash_, canon, compare)
