"""What every command does alike: its common options, its errors, and its progress display."""

import io
import json
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeVar

import typer

from harness.errors import GoldenError
from harness.explain.extent import Extent
from harness.outcomes import encoded
from harness.report.terminal import Terminal, printable

if TYPE_CHECKING:
    from harness.emit.session import Session

FAIL, COULD_NOT_RUN, AWAITS_REVIEW = 1, 2, 3

_T = TypeVar("_T")

Patterns = Annotated[
    list[str] | None, typer.Argument(metavar="[PATTERN]...", help="A family name, or a glob over case ids.")
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=512, metavar="N", help="Processes. Default: every core."),
]
JsonFile = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write the report as JSON; `-` prints only that.")
]
EvidenceExtent = Annotated[Extent, typer.Option("--evidence", help="How many drifted cases to compile.")]
Base = Annotated[
    str | None,
    typer.Option("--base", metavar="REV", help="Tell this branch's drift from what it inherited from REV."),
]
Server = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="The review server. Its token goes in GOLDEN_TOKEN."),
]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write the report as JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Write a summary in Markdown.")
]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Write the diffs as one HTML file.")
]
Trunk = Annotated[
    bool, typer.Option("--trunk", help="This is the trunk: review what changed since it last passed.")
]
SaveRun = Annotated[
    Path | None,
    typer.Option("--save-run", metavar="FILE", help="Save the run, for `golden upload` to send later."),
]
AllowInherited = Annotated[
    bool, typer.Option("--allow-inherited", help="Pass the drift that the base already has.")
]
WithoutEngines = Annotated[
    list[str] | None,
    typer.Option("--without-engine", metavar="NAME", help="Leave an engine out. Repeatable."),
]


def run(app: typer.Typer) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup it is ignored, and stays so.
            signal.signal(number, lambda number, _: sys.exit(128 + number))  # So that clean-ups run.
    try:
        app()
    except (GoldenError, OSError) as error:
        terminal = Terminal(sys.stderr)
        first, *rest = describe(error).split("\n")
        terminal.say(("error: ", "red bold"), first)
        terminal.quote("\n".join(rest).strip("\n"), "  ")
    except Exception:
        traceback.print_exc()  # A bug of ours must not look like drift.
    sys.exit(COULD_NOT_RUN)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return str(error)


@contextmanager
def session(jobs: int | None) -> Iterator["Session"]:
    from harness.emit.session import Session

    with Session.open(jobs, _progress if sys.stderr.isatty() else None) as opened:
        yield opened


def _progress(steps: Iterable[_T], title: str, total: int) -> Iterator[_T]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(steps, total, description=title)


@contextmanager
def reporting(file: str | None) -> Iterator[tuple[Terminal, Callable[[Callable[[], object]], None]]]:
    """The terminal, and a function that writes the JSON report if one is wanted.

    A run that fails or is killed never leaves an earlier run's `pass` in the file.
    """
    from harness.report.json import could_not_run

    def write(report: Callable[[], object]) -> None:
        if file == "-":
            print(json.dumps(report()))
        elif file:
            write_file(Path(file), json.dumps(report()) + "\n")

    if file != "-":
        write(lambda: could_not_run("the run did not finish"))
    try:
        yield Terminal(io.StringIO() if file == "-" else None), write
    except (GoldenError, OSError) as error:
        message = describe(error)
        write(lambda: could_not_run(message))
        raise


def write_file(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")


def write_text(text: str) -> None:
    """An artifact: byte for byte into a file or pipe, but with no control character onto a terminal."""
    if sys.stdout.isatty():
        text = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    sys.stdout.buffer.write(encoded(text))
