"""What every family depends on, apart from files: configuration, environment, interpreter, host and date."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.emit import environment
from harness.emit.worker.trace.facts import digest, signature
from harness.project.config import FILE, Project
from harness.shipped import code_stamp

_CPU_FIELDS = ("model name", "flags", "Features", "CPU part", "CPU implementer")


def setting(project: Project) -> dict[str, str]:
    """A digest of each part, by the name that `--why` gives it. No variable's value is written down."""
    inherited = environment.inherited(project)
    interpreters = [shutil.which(flavor.python) or "" for flavor in project.flavors.values()]
    required = [flavor.requirements for flavor in project.flavors.values() if flavor.requirements]
    return {
        "the project's folder": digest(project.root),  # First, since the digests below cover paths too.
        **{each.name: each.folder.name for each in required},
        "golden-harness": code_stamp(),
        FILE: digest(replace(project, commands=())),
        "the interpreter": digest([(path, signature(path)) for path in interpreters]),
        "the host": digest([tuple(os.uname()), os.cpu_count(), os.getuid(), _cpu()]),
        "the date": time.strftime("%F", time.gmtime(time.time())),  # Output may hold it, as with __DATE__.
        **{f"the variable {name}": digest(value) for name, value in inherited.items()},
    }


def _cpu() -> list[str]:
    found = []
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        while line := lines.readline().strip():  # The first processor's.
            if line.startswith(_CPU_FIELDS):
                found.append(line)
    return found
