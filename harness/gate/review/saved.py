"""A checkout keeps its last failed run, for `golden serve`."""

from contextlib import suppress
from pathlib import Path

from harness.errors import GoldenError
from harness.gate.result import Result
from harness.gate.run import Run
from harness.project.config import STATE, Project
lazy from harness.gate.review.submit import drift_alone


def latest_run(project: Project) -> Path:
    return project.root / STATE / "latest.run"


def keep(run: Run, result: Result) -> None:
    """It is a convenience, so a folder that cannot be written changes no verdict."""
    with suppress(OSError, GoldenError):
        if not (result.gate_passed and run.selection.patterns):
            latest_run(run.project).unlink(missing_ok=True)
        if not result.gate_passed:
            run.project.state()
            drift_alone(run, result).save(latest_run(run.project))
