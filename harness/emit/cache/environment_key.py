"""What every family depends on, apart from files: configuration, environment, interpreter and host."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.emit import environment
from harness.emit.worker.trace.facts import digest, signature
from harness.project.config import FILE, Project
from harness.shipped import PACKAGE

_CPU_FIELDS = ("model name", "flags", "Features", "CPU part", "CPU implementer")


def setting(project: Project) -> dict[str, str]:
    """Digests by what to call them, so that no variable's value is written down."""
    inherited = environment.inherited(project)
    interpreters = [shutil.which(flavor.python) or "" for flavor in project.flavors.values()]
    ours = sorted((PACKAGE / "emit").rglob("*.py"))
    return {
        "golden-harness": digest([signature(str(path)) for path in ours]),
        FILE: digest(replace(project, commands=())),
        "the interpreter": digest([(path, signature(path)) for path in interpreters]),
        "the host": digest([tuple(os.uname()), os.cpu_count(), os.getuid(), _cpu()]),
        **{f"the variable {name}": digest(value) for name, value in inherited.items()},
    }


def _cpu() -> list[str]:
    found = []
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        while line := lines.readline().strip():  # The first processor's.
            found += [line] * line.startswith(_CPU_FIELDS)
    return found
