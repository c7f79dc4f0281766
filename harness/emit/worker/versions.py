"""The versions of the Python packages and the programs that emit."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from harness.emit.worker.trace.facts import digest
from harness.emit.worker.trace.started import INTERPRETER
from harness.emit.worker.trace.watch import WATCH
from harness.emitter import Case, Emitter
from harness.errors import GoldenError
from harness.outcomes import DIGEST, UNREADABLE
from harness.project.command import Command, filled
from harness.project.rules.places import Owner, file_of, owner_of


class VersionLog:
    """The few versions that every check collects, to compare them with those of the blessings."""

    def __init__(self, launcher: Path) -> None:
        self._launcher = launcher
        self._told: set[tuple[str, object]] = set()

    def news(self, emitter: Emitter | Command, case: Case, has_changed: bool) -> dict[str, str]:
        """Empty if they were told for this flavor. A program is hashed only once its output `has_changed`."""
        is_command = isinstance(emitter, Command)
        if (state := (case.flavor, has_changed if is_command else len(sys.modules))) in self._told:
            return {}
        self._told.add(state)
        with WATCH.paused(), suppress(GoldenError, OSError):  # Only `rebless` fails on a bad `version`.
            if not isinstance(emitter, Command):
                return package_versions()
            program, ask = filled(emitter.run, case)[0], tuple(filled(emitter.version, case))
            name = Path(program).name
            if ask or (has_changed and not INTERPRETER.fullmatch(name)):
                return {name: shared_version(self._launcher, program, ask)}
        return {}


@cache
def shared_version(launcher: Path, program: str, ask: tuple[str, ...] = ()) -> str:
    """The workers of a launcher ask each program once, and hash each library once."""
    file = launcher / f"version.{digest([program, ask])}"
    if not file.exists():
        unfinished = file.with_name(f"version.{os.getpid()}")
        unfinished.write_text(program_version(program, ask), "utf-8")
        unfinished.replace(file)
    return file.read_text("utf-8")


def imported_packages() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in list(sys.modules.items())
        if "." not in name and name not in sys.stdlib_module_names and not name.startswith("_")
        if getattr(module, "__dict__", None)
    }


def package_versions() -> dict[str, str]:
    """Ask after emitting, since compilers import their back ends late."""
    return dict(_versions_among(len(sys.modules)))


@cache
def _versions_among(_modules: int) -> dict[str, str]:
    """A worker that has imported nothing more has its launcher's answer."""
    versions = {"python": platform.python_version()}
    for name, module in imported_packages().items():
        version = vars(module).get("__version__")
        if not isinstance(version, str) and owner_of(file := file_of(module)) is Owner.PACKAGE:
            version = installed_version(name, str(file))
        if isinstance(version, str):
            versions[name] = version
    return versions


@cache
def installed_version(name: str, file: str) -> str | None:
    """The version of the distribution that installed the top-level module `name`, which `file` is part of."""
    folder, separator, _ = file.rpartition("-packages/")
    return _provider(Path(folder + separator), name, (f"{name}/", f"{name}.")) if separator else None


def _provider(packages: Path, name: str, starts: tuple[str, ...]) -> str | None:
    """The version of the distribution that lists a file with one of these `starts`."""
    records = list(packages.glob("*.dist-info"))
    # A folder of metadata is named NAME-VERSION, and most distributions are named after their module.
    records.sort(key=lambda each: (each.name.partition("-")[0].lower() != name.lower(), each.name))
    for record in records:
        with suppress(OSError):
            listing = f"\n{(record / 'RECORD').read_text('utf-8', 'replace')}"
            if any(f"\n{start}" in listing for start in starts):
                return record.stem.partition("-")[2]
    return None


@cache
def program_version(program: str, ask: tuple[str, ...] = ()) -> str:
    """The first line that the command `ask` prints, or else its package's version, or else a digest."""
    if ask:
        try:
            answer = subprocess.run(ask, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            raise GoldenError(f"`{shlex.join(ask)}` fails. Fix `version`, or leave it out.") from None
        return answer.decode(errors="replace").strip().partition("\n")[0][:200]
    path = Path(shutil.which(program) or program).absolute()
    # A script that pip wrote holds its environment's path, and nothing of its package's code.
    for packages in path.parent.parent.glob("lib/python*/site-packages"):
        if version := _provider(packages, path.name, (f"../../../bin/{path.name},",)):
            return version
    with suppress(OSError), path.open("rb") as file:
        return DIGEST + hashlib.file_digest(file, "sha256").hexdigest()[:12]
    return UNREADABLE
