"""The files that `check-golden` writes for CI, besides its JSON."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.causes.explanation import Explanation
from harness.cli import frame
from harness.errors import GoldenError


@dataclass(frozen=True)
class Reports:
    junit: Path | None
    markdown: Path | None
    html: Path | None

    @contextmanager
    def guarding(self) -> Iterator["Reports"]:
        """A run that fails or is killed never leaves an earlier run's `pass` in a file."""
        self._could_not_run("the run did not finish", is_final=False)
        try:
            yield self
        except (GoldenError, OSError) as error:
            self._could_not_run(frame.describe(error), is_final=True)
            raise

    def write(self, explanation: Explanation, link: str | None = None, objection: str | None = None) -> None:
        """`objection` is our own words for why output that matches its pins does not pass."""
        if self.html:
            from harness.report.html.document import html

            frame.write_file(self.html, html(explanation, link, objection))
        if self.junit:
            from harness.report.junit import junit

            frame.write_file(self.junit, junit(explanation, objection))
        if self.markdown or _job_summary():
            from harness.report.markdown import JOB_SUMMARY_LIMIT, markdown

            if self.markdown:
                frame.write_file(self.markdown, markdown(explanation, link=link, title=objection))
            if summary := _job_summary():
                # GitHub drops a step's whole summary once it is over the limit.
                room = JOB_SUMMARY_LIMIT - (summary.stat().st_size if summary.exists() else 0) - 1
                _append(summary, markdown(explanation, room, link, objection))

    def _could_not_run(self, message: str, is_final: bool) -> None:
        if self.html and self.html.is_file():
            self.html.unlink()
        summary = _job_summary() if is_final else None
        if self.junit or self.markdown or summary:
            from harness.report import junit, markdown

            if self.junit:
                frame.write_file(self.junit, junit.could_not_run(message))
            if self.markdown:
                frame.write_file(self.markdown, markdown.could_not_run(message))
            if summary:
                _append(summary, markdown.could_not_run(message))


def _job_summary() -> Path | None:
    return Path(name) if (name := os.environ.get("GITHUB_STEP_SUMMARY")) else None


def _append(file: Path, text: str) -> None:
    if text:
        with file.open("a", encoding="utf-8") as stream:
            stream.write(f"\n{text}")
