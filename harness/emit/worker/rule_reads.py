"""Noticing when a rule's function reads a file or a variable that its fingerprint does not cover,
and when an emitter changes a value that it does cover.

Either could loosen the rule with no blessing, so the case breaks the invariant `rules`.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import Any

from harness.emit import environment
from harness.emit.worker.rule_programs import RulePrograms
from harness.emit.worker.trace.facts import signature
from harness.emit.worker.trace.watch import WATCH
from harness.emit.worker.trace.wrapping import Wrapped
from harness.project.config import Project
from harness.project.rules import holders
from harness.project.rules.data_files import named_by, words
from harness.project.rules.fingerprint import RuleInputs
from harness.project.rules.places import Owner, checkout_of, owner_of

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/sys", "/usr")
_IN_MEMORY = "/dev/shm"  # It holds ordinary files, which anyone can write.
_QUOTING_SOURCE = ("linecache", "tokenize")  # For a warning or a traceback.
_PIN_FILE = (
    "Spell out its path in the rule or its script, and keep it in git. Or read it into a global at import."
)
_PIN_VARIABLE = (
    "Read it into a global at import, which pins it. To scrub what differs by run, use a pattern. "
    "To hand every variable on to a program, leave out `env=`."
)
_LEAVE_IT = "Set it at import, or give the emitter its own. For a memo that both use, take functools.cache."


class RuleReads:
    """For one family. It costs nothing unless that has a function of the user's among its rules."""

    def __init__(self, project: Project, scratch: Path, pinned: RuleInputs | None) -> None:
        self._project, self._scratch, self._pinned = project, scratch, pinned
        self._is_watching = self._has_hook = False
        self._written: set[Path] = set()
        self._faults: set[str] = set()
        with WATCH.paused():
            self._when_pinned = {path: signature(str(path)) for path in pinned.files} if pinned else {}

    @cached_property
    def _programs(self) -> RulePrograms:
        with WATCH.paused():
            return RulePrograms(checkout_of(self._project.root), self._scratch)

    def faults(self) -> list[str]:
        """All so far, since a function may remember for later cases what it read for the first."""
        return sorted(self._faults)

    def _unpinned(self, what: str, advice: str) -> None:
        self._faults.add(f"a rule reads {what}, which is not pinned. {advice}")

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Around an emitter. What a rule itself changes, such as its memo or its log, falls outside."""
        held = self._pinned.held if self._pinned else ()
        before = holders.copies(held)
        try:
            yield
        finally:
            for name in holders.changed(held, before):
                self._faults.add(f"an emitter changes {name}, which a rule uses. {_LEAVE_IT}")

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

        self._programs.forget()
        os.stat = Wrapped(stat, lambda arguments, _: self._audit("os.stat", arguments))
        os._Environ.__getitem__ = variable  # type: ignore[method-assign]
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching, os.stat = False, stat
            os._Environ.__getitem__ = look_up  # type: ignore[method-assign]
            if self._programs.is_following:
                with WATCH.paused():
                    self._note_files(self._programs.files())

    def _note_variable(self, name: str) -> None:
        assert self._pinned
        if WATCH.is_paused or name in environment.OWN:
            return
        with WATCH.paused():
            # Setting one that is unset takes an edit, after which it is pinned or is noticed here.
            is_loose = name in os.environ and name not in self._pinned.variables
            # A library reads its settings as it loads, and counts by name.
            if (is_loose or name in self._project.pass_env) and not _is_under("importlib"):
                self._unpinned(f"the variable {name}", _PIN_VARIABLE)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching or event not in _EVENTS or WATCH.is_paused:
            return
        flags = arguments[2] if event == "open" else 0
        with WATCH.paused(), suppress(OSError, TypeError, ValueError):  # The call itself will fail too.
            if event in _STARTING:
                self._programs.follow()
            if event == "subprocess.Popen":
                _, argv, folder, _ = arguments
                paths = self._of_command([*map(os.fsdecode, argv)], Path(os.fsdecode(folder or ".")))
            elif event == "os.system":
                paths = self._of_command([os.fsdecode(arguments[0])], Path())
            elif event == "exec":  # Of a module that is imported only now.
                paths = [Path(arguments[0].co_filename)]
            else:
                paths = [Path(os.fsdecode(each or ".")) for each in arguments[:1]]
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._written.update(map(Path.resolve, paths))
            elif not flags & os.O_WRONLY:
                self._note_files(map(Path.resolve, paths), event in _LISTING)

    def _note_files(self, paths: Iterable[Path], is_listed: bool = False) -> None:
        for path in paths:
            if path in self._when_pinned and signature(str(path)) != self._when_pinned[path]:
                self._unpinned(f"{self._shown(path)} as changed during the run", "Write it before the check.")
            elif self._is_loose(path, is_listed):
                self._unpinned(self._shown(path), _PIN_FILE)

    def _shown(self, path: Path) -> str:
        root = self._project.root.resolve()
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    def _of_command(self, argv: list[str], folder: Path) -> list[Path]:
        """All that the command and its scripts name counts, since strace may be missing."""
        assert self._pinned
        names = {*argv, *words(" ".join(argv))}.union(*map(named_by, self._pinned.files))
        for name in names.intersection(self._project.pass_env):
            self._unpinned(f"the variable {name}", _PIN_VARIABLE)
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
        if path.is_relative_to(_IN_MEMORY):
            folders.remove(Path("/dev"))
        if path.is_relative_to(checkout):  # It may lie in /usr/src, or hold a virtual environment.
            folders = [each for each in folders if not checkout.is_relative_to(each)]
        return any(map(path.is_relative_to, folders))


_LISTING = ("os.listdir", "os.scandir")
_STARTING = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
_EVENTS = frozenset(("open", "exec", "os.stat", "sqlite3.connect", *_STARTING, *_LISTING))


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
