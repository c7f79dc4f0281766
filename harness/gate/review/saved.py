"""Where a checkout keeps its last failed run, for `golden serve`."""

from pathlib import Path

from harness.project.config import STATE, Project


def latest_run(project: Project) -> Path:
    return project.root / STATE / "latest.run"
