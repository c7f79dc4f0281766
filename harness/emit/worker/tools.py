"""Which tools produced an output, for a blessing's provenance."""

import hashlib
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.emit.worker.programs import Programs
from harness.emitter import Case, Emitter
from harness.errors import GoldenError
from harness.outcomes import INSTALLED
from harness.project.command import Command, filled
from harness.project.config import Project
from harness.project.rules.places import Owner, checkout_of, file_of, owner_of


class ToolLog:
    """The tools that a worker's emitters have used."""

    def __init__(self, project: Project, scratch: Path) -> None:
        self.versions: dict[str, str] = {}
        self.outside: frozenset[str] = frozenset()  # The programs and packages that are not in the checkout.
        self._checkout = checkout_of(project.root).resolve()
        self._programs = Programs(project.root, scratch)
        self._programs.add_script(" ".join(project.setup), project.root)
        for source in project.producers:
            argv = [word.replace("{python}", sys.executable) for word in source.run]
            self._programs.add_command(argv, project.root)
        # What a test suite imports is not seen here, so every installed package counts as its tool.
        runs_python = any(re.search("python|pytest", " ".join(each.run)) for each in project.producers)
        self._suite = {"all Python packages": _installed_digest()} if runs_python else {}

    @contextmanager
    def recording(self, emitter: Emitter | Command, case: Case) -> Iterator[None]:
        """A refusal comes from the tools too, so they are recorded however the emitter ends."""
        try:
            with self._programs.watching():
                yield
        finally:
            versions = {name: _program_version(str(path), ()) for name, path in self._programs.found.items()}
            if not isinstance(emitter, Command):
                versions |= _python_versions(self._checkout, len(sys.modules))
            elif shutil.which(program := filled(emitter.run, case)[0]):
                versions[Path(program).name] = _program_version(program, tuple(filled(emitter.version, case)))
            self.versions = self.versions | versions | self._suite
            self.outside = frozenset(
                [*self._programs.outside, *self._suite, *self.versions.get(INSTALLED, "").split()]
            )


@cache
def _python_versions(checkout: Path, _modules_loaded: int) -> dict[str, str]:
    """Asked after emitting, since compilers import their back ends late."""
    versions, installed = {"python": platform.python_version()}, []
    for name, module in list(sys.modules.items()):
        if "." in name or name in sys.stdlib_module_names or name.startswith("_"):
            continue
        names = getattr(module, "__dict__", {})
        if isinstance(version := names.get("__version__"), str):
            versions[name] = version
        if names and name not in ("harness", "sitecustomize") and _is_outside(file_of(module), checkout):
            installed.append(name)
    return versions | {INSTALLED: " ".join(sorted(installed))}


def _installed_digest() -> str:
    """A package's folder of metadata is named after it and its version."""
    names = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    return f"sha256:{hashlib.sha256(' '.join(sorted(names)).encode()).hexdigest()[:12]}"


def _is_outside(file: str | None, checkout: Path) -> bool:
    if file and owner_of(file) is Owner.PROJECT:
        return not Path(file).resolve().is_relative_to(checkout)
    return owner_of(file) is Owner.PACKAGE


@cache
def _program_version(program: str, ask: tuple[str, ...]) -> str:
    if ask:
        try:
            answer = subprocess.run(ask, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            raise GoldenError(f"`{shlex.join(ask)}` fails. Fix `version`, or leave it out.") from None
        return answer.decode(errors="replace").strip().partition("\n")[0][:200]
    with suppress(OSError), Path(shutil.which(program) or program).open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
    return "unreadable"
