"""Which programs an emitter starts, and which shared libraries it and they load.

strace sees them all. Python's audit hook and the text of scripts add what `setup` names, and give a
blessing most of its tools on a machine without strace.
"""

import importlib.util
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.emit.worker.trace.started import INTERPRETER, Started, is_tool_library
from harness.emit.worker.trace.watch import WATCH
from harness.project.requirements import BUILT
from harness.project.rules.places import Owner, checkout_of, owner_of

_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_SCRIPTS = (".py", ".sh")
_WORD = re.compile(r"[-+./~${}\w]+")
_IMPORT = re.compile(r"(?:^[ \t]*(?:import|from)|(?<!\S)-m) +(\w+)", re.MULTILINE)
_LONGEST_SCRIPT = 1 << 20
_IN_PACKAGE = re.compile(r"(.*/(?:site|dist)-packages)/(?:__pycache__/)?(.*)")
# What an interpreter reads for its own sake: libraries, locales, settings and Python's standard library.
_INTERPRETERS_OWN = re.compile(
    r"^/(etc|proc|sys|dev(?!/shm/)|usr/(lib|share)/(locale|zoneinfo))/|/gconv/|/lib[^/]*\.so[.\d]*$"
    r"|/lib(64)?/python3[.\d]*t?/|/(pyvenv\.cfg|sitecustomize\.py|relocation\.json)$"
)


def is_from_checkout(path: Path, checkout: Path) -> bool:
    """An environment that was built from `requirements` counts, since it follows a file of the checkout."""
    built = Path(sys.prefix).resolve()
    return path.is_relative_to(checkout) or (path.is_relative_to(built) and (built / BUILT).exists())


class Programs:
    """It remembers the whole life of a worker, since one case may reuse what a program made for another."""

    def __init__(self, root: Path, scratch: Path) -> None:
        """Whatever is in `scratch` was made by this run."""
        self._own: dict[str, set[Path]] = defaultdict(set)  # By name.
        self.outside: dict[str, set[Path]] = defaultdict(set)  # Those that are not from the checkout.
        self._root, self._checkout, self._scratch = root, checkout_of(root).resolve(), scratch.resolve()
        self._read: set[Path] = set()
        self._traced: set[str] = set()
        self._started: list[tuple[list[Any], Path]] | None = None
        sys.addaudithook(self._audit)

    @property
    def found(self) -> dict[str, set[Path]]:
        """Where programs inside and outside the checkout have one name, those outside matter."""
        return self._own | self.outside

    @contextmanager
    def watching(self) -> Iterator[list[tuple[list[Any], Path]]]:
        """Yields a list, which gets each command that Python starts and the folder that it starts in."""
        self._started = []
        try:
            yield self._started
        finally:
            self._started = None

    def add_traced(self, started: Started) -> None:
        for program in (started.programs | started.libraries) - self._traced:
            self._add(Path(program), self._root)
        for script in started.scripts - self._traced:
            if match := _IN_PACKAGE.fullmatch(script):
                self._add_package(Path(match[1]), match[2])
            elif not _INTERPRETERS_OWN.search(script) and owner_of(script) is not Owner.HARNESS:
                path = Path(re.sub(r"__pycache__/([^.]*)\..*", r"\1.py", script)).resolve()
                if path.is_file() and not is_from_checkout(path, self._checkout):
                    self._add(path, self._root)
        self._traced |= started.programs | started.libraries | started.scripts

    def _add_package(self, folder: Path, file: str) -> None:
        name = re.split("[./]", file)[0]
        if name.isidentifier() and not name.startswith("_") and name != "harness":
            entries = (folder / name / "__init__.py", folder / f"{name}.py", folder / file)
            if file.endswith((".py", ".pyc", ".so")) and (entry := next(filter(Path.is_file, entries), None)):
                self._add(entry, self._root, name)

    def add_script(self, text: str, folder: Path) -> None:
        """Any word of a script may be a program. The system's tools have ordinary words as names."""
        for word in {os.path.expandvars(each) for each in _WORD.findall(text)}:
            is_script = word.endswith(_SCRIPTS)
            path = (is_script and _found(str(folder / word), folder)) or _found(word, folder)
            if not path or ("/" not in word and str(path.parent) in _SYSTEM):
                continue
            if is_script or os.access(path, os.X_OK) or is_tool_library(word):
                self._add(path, folder)
        for module in set(_IMPORT.findall(text)) - {"harness"}:
            with suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(module)
                if spec and spec.has_location and owner_of(spec.origin) is not Owner.PYTHON:
                    self._add(Path(str(spec.origin)), folder, module)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._started is None or WATCH.is_paused:
            return
        if event == "subprocess.Popen":
            program, argv, folder, _ = arguments
            self._started.append(([program, *argv[1:]], Path.cwd() / os.fsdecode(folder or "")))
        elif event in ("os.exec", "os.posix_spawn"):
            self._started.append(([arguments[0], *arguments[1][1:]], Path.cwd()))
        elif event == "os.system":
            self._started.append((["sh", arguments[0]], Path.cwd()))

    def add_command(self, argv: list[str], folder: Path) -> None:
        if not INTERPRETER.fullmatch(Path(argv[0]).name):
            if program := _found(argv[0], folder):
                self._add(program, folder)
            return
        self.add_script(" ".join(argv[1:]), folder)
        # The first word that is no option names the script.
        script = next((word for word in argv[1:] if not word.startswith("-")), "Makefile")
        if path := _found(str(folder / script), folder):
            self._add(path, folder, is_script=True)

    def _add(self, path: Path, folder: Path, name: str = "", is_script: bool = False) -> None:
        real, name = path.resolve(), name or path.name
        is_own = is_from_checkout(real, self._checkout)
        if INTERPRETER.fullmatch(name) or real.is_relative_to(self._scratch):
            return
        (self._own if is_own else self.outside)[name].add(real)
        if is_own and real not in self._read:
            self._read.add(real)
            with suppress(OSError), real.open("rb") as file:
                text = os.fsdecode(file.read(_LONGEST_SCRIPT))
                is_source = is_script or text.startswith("#!") or real.suffix in _SCRIPTS
                if is_source and not _IN_PACKAGE.fullmatch(str(real)):
                    self.add_script(text, folder)


def _found(word: str, folder: Path) -> Path | None:
    with suppress(OSError, RuntimeError):  # A word may be too long for a name, or name no user.
        path = folder / Path(word).expanduser() if "/" in word else Path(shutil.which(word) or "/")
        return path if path.is_file() else None
    return None
