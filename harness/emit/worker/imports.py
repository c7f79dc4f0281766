"""Importing a project's family modules, in a worker."""

import importlib
import importlib.util
import site
import sys
import sysconfig
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType

from harness.project.config import Project
from harness.shipped import PACKAGE

FAMILIES = "families"


def prepare(project: Project) -> None:
    """Makes the project importable, from its sources as they are now."""
    _distrust_bytecode()
    # The folder comes last, so that a family module named `copy.py` does not hide the standard one.
    sys.path[:] = [*map(str, project.pythonpath), *sys.path, str(project.families)]


def family_modules(folder: Path) -> list[tuple[Path, str]]:
    """Each file with its module's name. Whatever the folder is called, it is the package `families`."""
    return [(folder / "__init__.py", FAMILIES), *_modules(folder, FAMILIES)] if folder.is_dir() else []


def _modules(folder: Path, package: str) -> list[tuple[Path, str]]:
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(("_", ".")):
            continue
        if path.suffix == ".py":
            found.append((path, f"{package}.{path.stem}"))
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            if (path / "__init__.py").exists():
                found.append((path / "__init__.py", f"{package}.{path.name}"))
            found += _modules(path, f"{package}.{path.name}")
    return found


def load(path: Path, name: str) -> None:
    if name != FAMILIES:
        importlib.import_module(name)
        return
    spec = ModuleSpec(name, SourceFileLoader(name, str(path)) if path.exists() else None, origin=str(path))
    spec.submodule_search_locations = [str(path.parent)]
    spec.has_location = path.exists()
    sys.modules[name] = importlib.util.module_from_spec(spec)
    if spec.loader and path.exists():
        spec.loader.exec_module(sys.modules[name])


def installed_folders() -> tuple[str, ...]:
    folders = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return tuple(f"{folder}/" for folder in (*folders, PACKAGE))


def _distrust_bytecode() -> None:
    """Python reuses bytecode while a file keeps its size and the second of its last change.

    That would pass a quick edit of one digit, so all but installed code is compiled from source.
    """
    installed, cached = installed_folders(), SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if self.path.startswith(installed):
            return cached(self, fullname)
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.dont_write_bytecode = False
