"""Where a project's toolchains are to be looked for. It travels to workers, whose environment is fixed."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.llvm.toolchains.pipeline import Pipeline


@dataclass(frozen=True)
class ToolchainSettings:
    root: Path
    toolchains: Mapping[str, str] = field(default_factory=dict)  # By flavor; under `-`, the project's.
    pythons: Mapping[str, str] = field(default_factory=dict)
    cache: Path | None = None
    harness_python: str = sys.executable
    installed: str | None = field(default_factory=lambda: os.environ.get("GOLDEN_TOOLCHAINS"))
    pipelines: Mapping[str, Pipeline] = field(default_factory=dict)  # By flavor.
