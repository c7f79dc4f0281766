"""Noticing when a rule's function reads a file or a variable that its fingerprint does not cover,
and when an emitter changes a value that it does cover.

Either could loosen the rule with no blessing, so the case breaks the invariant `rules`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from harness.emit import environment
from harness.emit.worker.trace.watch import WATCH
from harness.emit.worker.trace.wrapping import Wrapped
from harness.project.config import Project
from harness.project.rules import holders
from harness.project.rules.data_files import named_by, words
from harness.project.rules.fingerprint import RuleInputs
from harness.project.rules.places import Owner, checkout_of, owner_of

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/sys", "/usr")
_QUOTING_SOURCE = ("linecache", "tokenize")  # For a warning or a traceback.
_PIN_IT = "Read it into a global at import, which pins it. To scrub what differs by run, use a pattern."
_LEAVE_IT = "Set it at import, or give the emitter its own. For a memo that both use, take functools.cache."


class RuleReads:
    """For one family. It costs nothing unless that has a function of the user's among its rules."""

    def __init__(self, project: Project, scratch: Path, pinned: RuleInputs | None) -> None:
        self._project, self._scratch, self._pinned = project, scratch, pinned
        self._is_watching = self._has_hook = False
        self._written: set[Path] = set()
        self._unpinned: set[str] = set()
        self._changed: set[str] = set()

    def faults(self) -> list[str]:
        """All so far, since a function may remember for later cases what it read for the first."""
        return [
            *(f"a rule reads {what}, which is not pinned. {_PIN_IT}" for what in sorted(self._unpinned)),
            *(f"an emitter changes {what}, which a rule uses. {_LEAVE_IT}" for what in sorted(self._changed)),
        ]

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Around an emitter. What a rule itself changes, such as its memo or its log, falls outside."""
        held = self._pinned.held if self._pinned else ()
        before = holders.copies(held)
        try:
            yield
        finally:
            self._changed |= holders.changed(held, before)

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self._pinned:
            yield
            return
        if not self._has_hook:
            self._has_hook = True
            sys.addaudithook(self._audit)
        # Neither of these raises an audit event. Every way to read `os.environ` leads to the second.
        stat, look_up = os.stat, os._Environ.__getitem__

        def variable(variables: Any, name: Any) -> Any:
            self._note_variable(os.fsdecode(name))
            return look_up(variables, name)

        os.stat = Wrapped(stat, lambda arguments, _: self._audit("os.stat", arguments))
        os._Environ.__getitem__ = variable  # type: ignore[method-assign]
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching, os.stat = False, stat
            os._Environ.__getitem__ = look_up  # type: ignore[method-assign]

    def _note_variable(self, name: str) -> None:
        assert self._pinned
        if WATCH.is_paused or name in environment.OWN:
            return
        with WATCH.paused():
            # Setting one that is unset takes an edit, after which it is pinned or is noticed here.
            is_loose = name in os.environ and name not in self._pinned.variables
            # A library reads its settings as it loads, and counts by name.
            if (is_loose or name in self._project.pass_env) and not _is_under("importlib"):
                self._unpinned.add(f"the variable {name}")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching or event not in _EVENTS or WATCH.is_paused:
            return
        flags = arguments[2] if event == "open" else 0
        with WATCH.paused(), suppress(OSError, TypeError, ValueError):  # The call itself will fail too.
            if event == "subprocess.Popen":
                _, argv, folder, _ = arguments
                paths = self._of_command([*map(os.fsdecode, argv)], Path(os.fsdecode(folder or ".")))
            elif event == "os.system":
                paths = self._of_command([os.fsdecode(arguments[0])], Path())
            elif event == "exec":  # Of a module that is imported only now.
                paths = [Path(arguments[0].co_filename)]
            else:
                paths = [Path(os.fsdecode(each or ".")) for each in arguments[:1]]
            for path in map(Path.resolve, paths):
                if flags & (os.O_TRUNC | os.O_EXCL):
                    self._written.add(path)
                elif not flags & os.O_WRONLY and self._is_loose(path, event in _LISTING):
                    root = self._project.root.resolve()
                    self._unpinned.add(str(path.relative_to(root) if path.is_relative_to(root) else path))

    def _of_command(self, argv: list[str], folder: Path) -> list[Path]:
        """Python cannot see what a program reads, so all that the command and its scripts name counts."""
        assert self._pinned
        names = {*argv, *words(" ".join(argv))}.union(*map(named_by, self._pinned.files))
        self._unpinned |= {f"the variable {name}" for name in names.intersection(self._project.pass_env)}
        return [folder / name for name in names]

    def _is_loose(self, path: Path, is_listed: bool) -> bool:
        assert self._pinned
        if path in self._pinned.files or path in self._written or self._is_installed_or_temporary(path):
            return False
        if is_listed:  # As a glob does, to find the files that are pinned.
            holds_pinned = any(file.is_relative_to(path) for file in self._pinned.files)
            return not (holds_pinned or _is_under("importlib"))
        # A file that is missing is noticed once it is there.
        return os.path.isfile(path) and not (_is_built_program(path) or _is_under(*_QUOTING_SOURCE))  # noqa: PTH113

    def _is_installed_or_temporary(self, path: Path) -> bool:
        if path.is_relative_to(self._scratch.resolve()) or owner_of(str(path)) is not Owner.PROJECT:
            return True
        checkout = checkout_of(self._project.root).resolve()
        folders = [Path(each).resolve() for each in (*_SYSTEM, sys.prefix, sys.base_prefix)]
        if path.is_relative_to(checkout):  # It may lie in /usr/src, or hold a virtual environment.
            folders = [each for each in folders if not checkout.is_relative_to(each)]
        return any(map(path.is_relative_to, folders))


_LISTING = ("os.listdir", "os.scandir")
_EVENTS = frozenset(
    ("open", "exec", "os.stat", "os.system", "sqlite3.connect", "subprocess.Popen", *_LISTING)
)


def _is_built_program(path: Path) -> bool:
    """It differs by machine, and counts by name as a library does."""
    with path.open("rb") as file:
        return os.access(path, os.X_OK) and b"\0" in file.read(4096)


def _is_under(*packages: str) -> bool:
    """Whether a function of one of these is among the callers."""
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] not in packages:
        frame = frame.f_back
    return frame is not None
