"""What all commands share: common options, error handling and the progress display."""

import importlib
import io
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn
lazy import traceback

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from harness.errors import GoldenError, described
from harness.outcomes import encoded
from harness.report import files
from harness.report.terminal import Terminal, printable
lazy from harness.gate import own_state
lazy from harness.project import config
lazy from harness.session import Session

if TYPE_CHECKING:
    from harness.cli.options import AllowInherited as AllowInherited
    from harness.cli.options import BaseRevision as BaseRevision
    from harness.cli.options import EvidenceExtent as EvidenceExtent
    from harness.cli.options import Html as Html
    from harness.cli.options import Jobs as Jobs
    from harness.cli.options import JsonFile as JsonFile
    from harness.cli.options import Junit as Junit
    from harness.cli.options import Markdown as Markdown
    from harness.cli.options import Patterns as Patterns
    from harness.cli.options import SaveRun as SaveRun
    from harness.cli.options import Server as Server
    from harness.cli.options import Trunk as Trunk
    from harness.cli.options import WithoutEngines as WithoutEngines

FAIL, COULD_NOT_RUN = 1, 2
EXIT_STATUS = {"pass": 0, "fail": FAIL, "pending": 3}
_SECONDS_BETWEEN_LINES = 10


def __getattr__(name: str) -> object:
    """Imports the shared options on first use. They load Typer, which a plain `check-golden` avoids."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(importlib.import_module("harness.cli.options"), name)


def run(app: Callable[[], object]) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup ignores SIGHUP, and that must not change.
            # Exit through an exception, so that clean-ups run.
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        app()
        sys.stdout.flush()
        sys.exit(0)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os._exit(128 + signal.SIGPIPE)
    except (GoldenError, OSError) as error:
        terminal = Terminal(sys.stderr)
        first, *rest = described(error).split("\n")
        terminal.say(("error: ", "red bold"), first)
        terminal.quote("\n".join(rest).strip("\n"), "  ")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        traceback.print_exc()  # A bug of ours must not look like drift.
    sys.exit(COULD_NOT_RUN)


def project() -> config.Project:
    """The one that holds the working folder."""
    return own_state.checked(config.find())


@contextmanager
def session(jobs: int | None) -> Iterator[Session]:
    with Session.open(jobs, progress) as opened:
        yield opened


def progress[T](steps: Iterable[T], title: str, total: int) -> Iterator[T]:
    return (_as_a_bar if sys.stderr.isatty() else _as_lines)(steps, title, total)


def _as_lines[T](steps: Iterable[T], title: str, total: int) -> Iterator[T]:
    """For a log. A short stage prints nothing."""
    printed = time.monotonic()
    for done, step in enumerate(steps, 1):
        if time.monotonic() > printed + _SECONDS_BETWEEN_LINES:
            print(printable(f"{title}: {done:,} of {total:,}"), file=sys.stderr, flush=True)
            printed = time.monotonic()
        yield step


def _as_a_bar[T](steps: Iterable[T], title: str, total: int) -> Iterator[T]:
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(steps, total, description=title)


def terminal_beside(json_file: str | None) -> Terminal:
    """Returns the terminal to print on. With `--json -` it prints nothing, so the JSON stands alone."""
    return Terminal(io.StringIO() if json_file == files.STANDARD_OUTPUT else None)


@contextmanager
def reporting(file: str | None) -> Iterator[tuple[Terminal, Callable[[Callable[[], object]], None]]]:
    """The terminal, and a function that writes a JSON report if one is wanted."""

    def write(report: Callable[[], object]) -> None:
        if file:
            files.write(file, json.dumps(report()) + "\n")

    with files.ReportFiles({"json": file}).guarding():
        yield terminal_beside(file), write


def write_text(text: str) -> None:
    """Writes an artifact: exactly to a file or pipe, and without control characters to a terminal."""
    if sys.stdout.isatty():
        text = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    sys.stdout.buffer.write(encoded(text))
