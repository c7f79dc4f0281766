"""The report files of a command. A new format is a module with `render` and `could_not_run`."""

import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from harness.errors import GoldenError, described
lazy from harness.report import markdown

if TYPE_CHECKING:
    from harness.gate.result import Result

STANDARD_OUTPUT = "-"

# A module is imported only when its format is asked for.
_MODULES = {"json": "json", "junit": "junit", "markdown": "markdown", "html": "html.document"}


class Format(Protocol):
    def render(self, result: Result) -> str: ...

    def could_not_run(self, message: str) -> str: ...


@dataclass(frozen=True)
class ReportFiles:
    paths: Mapping[str, str | Path | None]  # By format.
    job_summary: Path | None = None  # GitHub's, which gets Markdown added to it.

    @classmethod
    def of_gate(cls, **paths: str | Path | None) -> ReportFiles:
        summary = os.environ.get("GITHUB_STEP_SUMMARY")
        return cls(paths, Path(summary) if summary else None)

    @contextmanager
    def guarding(self) -> Iterator[ReportFiles]:
        """A run that fails or is killed never leaves an earlier run's `pass` in a file."""
        for form, path in self._wanted():
            if path != STANDARD_OUTPUT:
                write(path, form.could_not_run("the run did not finish"))
        try:
            yield self
        except (GoldenError, OSError) as error:
            for form, path in self._wanted():
                write(path, form.could_not_run(described(error)))
            if self.job_summary:
                _append(self.job_summary, _format("markdown").could_not_run(described(error)))
            raise

    def write(self, result: Result) -> None:
        for form, path in self._wanted():
            write(path, form.render(result))
        if summary := self.job_summary:
            # GitHub drops a step's whole summary once it is over the limit.
            room = markdown.JOB_SUMMARY_LIMIT - (summary.stat().st_size if summary.exists() else 0) - 1
            _append(summary, markdown.render(result, room))

    def _wanted(self) -> Iterator[tuple[Format, str | Path]]:
        return ((_format(name), path) for name, path in self.paths.items() if path)


def write(path: str | Path, text: str) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.write(text)
    else:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, "utf-8")


def _format(name: str) -> Format:
    return cast(Format, importlib.import_module(f"harness.report.{_MODULES[name]}"))


def _append(file: Path, text: str) -> None:
    if text:
        with file.open("a", encoding="utf-8") as stream:
            stream.write(f"\n{text}")
