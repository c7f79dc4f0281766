"""All the tools that produced an output, for a blessing's record and to compare other revisions with it."""

import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.emit.worker.programs import Programs, is_from_checkout
from harness.emit.worker.trace.started import Started
from harness.emit.worker.trace.watch import WATCH
from harness.emit.worker.versions import (
    imported_packages,
    installed_version,
    package_versions,
    program_version,
    shared_version,
)
from harness.emitter import Case, Emitter
from harness.outcomes import ALL_PACKAGES, DIGEST, INSTALLED, Outcome, sha256
from harness.project.command import Command, filled
from harness.project.config import Project
from harness.project.rules.places import Owner, checkout_of, file_of, owner_of


class ToolLog:
    """The tools that a worker's emitters have used."""

    def __init__(self, project: Project, launcher: Path) -> None:
        self._versions: dict[str, str] = {}
        self._packages: dict[str, str] = {}
        self._commands: dict[tuple[str, Path], str] = {}  # The version of each command's own program.
        self._installed: set[str] = set()  # The imported packages that are not the project's own.
        self._outside: set[str] = set()  # Those of them that do not follow the checkout.
        self._launcher = launcher
        self._modules_seen, self._unwatched = 0, ""
        self._checkout = checkout_of(project.root).resolve()
        with WATCH.paused():
            self._programs = Programs(project.root, launcher)
            self._add_traced(Started.load(launcher))
            self._programs.add_script(" ".join(project.setup), project.root)
            for source in project.producers:
                argv = [word.replace("{python}", sys.executable) for word in source.run]
                self._programs.add_command(argv, project.root)
            # Without strace, what a test suite imports is not seen, so every installed package counts.
            if any(re.search("python|pytest", " ".join(each.run)) for each in project.producers):
                self._packages[ALL_PACKAGES] = _installed_digest()
                if not is_from_checkout(Path(sys.prefix).resolve(), self._checkout):
                    self._outside.add(ALL_PACKAGES)

    @contextmanager
    def recording(self, emitter: Emitter | Command, case: Case) -> Iterator[None]:
        """A refusal comes from the tools too, so they are recorded however the emitter ends."""
        try:
            with self._programs.watching() as commands:
                yield
        finally:
            started = WATCH.programs()
            with WATCH.paused():
                for argv, folder in commands:
                    self._programs.add_command(list(map(os.fsdecode, argv)), folder)
                self._add_traced(started)
                if isinstance(emitter, Command):
                    self._add_command(emitter, case)
                elif self._modules_seen != len(sys.modules):
                    self._add_packages()
                self._versions = self._all_versions()

    def added_to(self, outcome: Outcome) -> Outcome:
        outside = frozenset([*self._programs.outside, *self._outside])
        return replace(outcome, tools=self._versions, outside=outside, unwatched=self._unwatched)

    def _add_traced(self, started: Started) -> None:
        self._programs.add_traced(started)
        self._unwatched = self._unwatched or started.unwatched

    def _add_command(self, command: Command, case: Case) -> None:
        if path := shutil.which(program := filled(command.run, case)[0]):
            version = program_version(program, tuple(filled(command.version, case)))
            self._commands[Path(program).name, Path(path).resolve()] = version

    def _all_versions(self) -> dict[str, str]:
        """A package and several programs may have one name. None may hide another."""
        programs = {
            (name, path): self._commands.get((name, path))
            or installed_version(name, str(path))
            or shared_version(self._launcher, str(path))
            for name, paths in self._programs.found.items()
            for path in paths
        }
        found = defaultdict(set, {name: {version} for name, version in self._packages.items()})
        for (name, _), version in (programs | self._commands).items():
            found[name].add(version)
        return {name: ", ".join(sorted(versions)) for name, versions in found.items()}

    def _add_packages(self) -> None:
        self._modules_seen = len(sys.modules)
        for name, module in imported_packages().items():
            owner = owner_of(file := file_of(module))
            if not file or name in ("harness", "sitecustomize") or owner in (Owner.PYTHON, Owner.HARNESS):
                continue
            if not is_from_checkout(Path(file).resolve(), self._checkout):
                self._outside.add(name)
            if owner is Owner.PACKAGE or name in self._outside:
                self._installed.add(name)
        installed = {INSTALLED: " ".join(sorted(self._installed))}
        self._packages |= package_versions() | installed


def _installed_digest() -> str:
    """A package's folder of metadata is named after it and its version."""
    names = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    return DIGEST + sha256(" ".join(sorted(names)).encode())[:12]
