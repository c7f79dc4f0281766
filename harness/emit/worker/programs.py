"""Which programs an emitter starts, itself or through its scripts."""

import importlib.util
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.project.rules.places import Owner, checkout_of, owner_of

# These differ between machines, and only do what a script says. The script is read instead.
_INTERPRETER = re.compile(r"(ba|da|k|z)?sh|env|make|python[\d.]*")
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_SCRIPTS = (".py", ".sh")
_WORD = re.compile(r"[-+./~${}\w]+")
_IMPORT = re.compile(r"(?:^[ \t]*(?:import|from)|(?<!\S)-m) +(\w+)", re.MULTILINE)
_LONGEST_SCRIPT = 1 << 20


class Programs:
    """It remembers the whole life of a worker, since one case may reuse what a program made for another."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self.found: dict[str, Path] = {}  # By name.
        self.outside: set[str] = set()  # The names of those that are not in the checkout.
        self._checkout = checkout_of(root).resolve()
        self._scratch = (scratch.resolve(), Path(tempfile.gettempdir()).resolve())
        self._read: set[Path] = set()
        self._started: list[tuple[list[Any], Path]] | None = None
        sys.addaudithook(self._audit)

    @contextmanager
    def watching(self) -> Iterator[None]:
        started = self._started = []
        try:
            yield
        finally:
            self._started = None
            for argv, folder in started:
                self.add_command(list(map(os.fsdecode, argv)), folder)

    def add_script(self, text: str, folder: Path) -> None:
        """Any word of a script may be a program. The system's tools have ordinary words as names."""
        for word in {os.path.expandvars(each) for each in _WORD.findall(text)}:
            is_script = word.endswith(_SCRIPTS)
            path = (is_script and _found(str(folder / word), folder)) or _found(word, folder)
            if not path or ("/" not in word and str(path.parent) in _SYSTEM):
                continue
            if is_script or os.access(path, os.X_OK):
                self._add(path, folder)
        for module in set(_IMPORT.findall(text)) - {"harness"}:
            with suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(module)
                if spec and spec.has_location and owner_of(spec.origin) is not Owner.PYTHON:
                    self._add(Path(str(spec.origin)), folder, module)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._started is None:
            return
        if event == "subprocess.Popen":
            program, argv, folder, _ = arguments
            self._started.append(([program, *argv[1:]], Path.cwd() / os.fsdecode(folder or "")))
        elif event in ("os.exec", "os.posix_spawn"):
            self._started.append(([arguments[0], *arguments[1][1:]], Path.cwd()))
        elif event == "os.system":
            self._started.append((["sh", arguments[0]], Path.cwd()))

    def add_command(self, argv: list[str], folder: Path) -> None:
        if not _INTERPRETER.fullmatch(Path(argv[0]).name):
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
        is_own = real.is_relative_to(self._checkout)
        if _INTERPRETER.fullmatch(name) or (not is_own and any(map(real.is_relative_to, self._scratch))):
            return
        if not is_own:
            self.outside.add(name)
        if name not in self.outside or not is_own:  # Of two with one name, the outside one matters.
            self.found[name] = real
        if is_own and real not in self._read:
            self._read.add(real)
            with suppress(OSError), real.open("rb") as file:
                text = os.fsdecode(file.read(_LONGEST_SCRIPT))
                if is_script or text.startswith("#!") or real.suffix in _SCRIPTS:
                    self.add_script(text, folder)


def _found(word: str, folder: Path) -> Path | None:
    with suppress(OSError, RuntimeError):  # A word may be too long for a name, or name no user.
        path = folder / Path(word).expanduser() if "/" in word else Path(shutil.which(word) or "/")
        return path if path.is_file() else None
    return None
