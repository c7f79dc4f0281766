"""Turning each use of a path into a fact, whether Python's hooks saw it or strace did."""

import os
import time
from contextlib import suppress
from functools import cache

from harness.emit.worker.trace import facts
from harness.emit.worker.trace.facts import ABSENT, SPECIAL, UNSTEADY, Trace

# ruff: noqa: PTH112, PTH116, PTH118, PTH120

_TICK = 20_000_000  # Nanoseconds by which a file system's clock may lag.


class Recorder:
    """What one process has used. Call it with the watch paused, since it looks at files itself."""

    def __init__(self, scratch: str, common: str = "") -> None:
        """`scratch` starts empty, so it holds no input. `common` is the part that all families can reach."""
        self._scratch, self._common = scratch + "/", common
        self._all, self._new = Trace(), Trace()
        self._written: set[str] = set()  # What a process wrote before it read it is no input either.
        self._links: dict[str, str] = {}  # Those that it made, which may be gone before the log is read.
        self._noted: set[tuple[str, str, bool | None, bool]] = set()
        self._timed: set[str] = set()
        self._listed = cache(facts.names)  # For imports. The coordinator lists each folder again at the end.
        self._since = time.time_ns() - _TICK

    def for_strace(self) -> "Recorder":
        """A view with its own list of written files, since the log is read later than Python's hooks run."""
        view = Recorder(self._scratch[:-1], self._common)
        view._all, view._new, view._links = self._all, self._new, self._links
        view._written = set(self._written)
        return view

    def news(self) -> Trace | None:
        """What has been used since the last call."""
        new = self._new
        if not (new.facts or new.unseen or new.shares_caches):
            return None
        taken = Trace(new.facts, new.unseen, new.shares_caches)
        new.facts, new.unseen, new.shares_caches = {}, "", False
        return taken

    def record(self, question: str, answer: str) -> None:
        if (known := self._all.facts.get(question)) != answer and known != UNSTEADY:
            self._all.facts[question] = self._new.facts[question] = UNSTEADY if known else answer

    def knows(self, question: str) -> bool:
        return question in self._all.facts

    def is_input(self, path: str) -> bool:
        return self._input(path) == path

    def unseen(self, what: str) -> None:
        if not self._all.unseen:
            self._all.unseen = self._new.unseen = what

    def note(self, kind: str, path: str, existed: bool | None = None, is_read: bool = False) -> None:
        """`existed` is what the call itself found, if it is over. Its answer must not have changed since."""
        folder, _, name = path.rpartition("/")
        if kind == "type" and name not in ("", ".", "..") and self.knows(f"list {folder}"):
            return  # The listing has it. A search for a library asks this of a thousand files.
        if existed is not None:  # Programs repeat themselves, and the coordinator asks again at the end.
            if (kind, path, existed, is_read) in self._noted:
                return
            self._noted.add((kind, path, existed, is_read))
        if not (path := self._input(path, follow=kind != "lstat")) or facts.is_about_host(path):
            return
        answer = facts.ask(f"{kind} {path}", self._listed)
        is_absent = answer in (ABSENT, f"{ABSENT}, {ABSENT}")
        is_live = path.startswith(("/proc/", "/sys/")) and (existed or not is_absent)
        if is_live or (answer == SPECIAL and (is_read or kind == "file")):
            self.unseen(f"reads {path}")
        else:
            has_changed = existed == is_absent
            self.record(f"{kind} {path}", UNSTEADY if has_changed else answer)

    def note_times(self, path: str) -> None:
        """If `path` is a folder, its times count. Every run changes those of the scratch folder's parent."""
        if path not in self._timed:
            self._timed.add(path)
            if os.path.isdir(path) and os.path.realpath(path) != os.path.dirname(self._scratch[:-1]):
                self.note("times", path)

    def listed(self, folder: str) -> None:
        """For a listing that strace logged earlier. It holds only if the folder has not changed since."""
        if (folder := self._input(folder)) and not facts.is_about_host(folder):
            self.note("list", folder, existed=True)
            with suppress(OSError):
                if os.stat(folder).st_ctime_ns < self._since:
                    return
            self.record(f"list {folder}", UNSTEADY)

    def same_file(self, path: str, real: str) -> None:
        """`path` led to `real` when it was opened."""
        if self._input(real):
            self.note("stat", real, existed=True, is_read=True)
            if (path := self._input(path)) and facts.signature(path) != facts.signature(real):
                self.record(f"stat {path}", UNSTEADY)

    def wrote(self, path: str) -> None:
        if self._input(path):
            self._written.add(os.path.realpath(path))

    def moved(self, source: str, target: str, kind: str) -> None:
        self.note(kind, source)
        if self._input(source) and (os.path.isdir(source) or os.path.isdir(target)):
            self.unseen(f"moves the folder {source}")
        self.wrote(target)

    def linked(self, target: str, link: str) -> None:
        self._links[link] = os.path.join(os.path.dirname(link), target)

    def _input(self, path: str, follow: bool = True) -> str:
        """The path to ask about, or nothing if this run made what is there."""
        is_in_scratch = f"{path}/".startswith(self._scratch)
        if not (is_in_scratch or self._written):
            return path
        folder, name = os.path.split(path)
        real = self._resolved(path) if follow else os.path.normpath(f"{self._resolved(folder)}/{name}")
        if self._common and real.startswith(self._common) and not self._all.shares_caches:
            self._all.shares_caches = self._new.shares_caches = True
        if real in self._written or f"{real}/".startswith(self._scratch):
            return ""
        return real if is_in_scratch else path  # A link may lead out of the scratch folder.

    def _resolved(self, path: str) -> str:
        head = path
        while self._links and head != (parent := os.path.dirname(head)):
            if head in self._links and not os.path.lexists(head):
                return os.path.realpath(self._links[head] + path[len(head) :])
            head = parent
        return os.path.realpath(path)
