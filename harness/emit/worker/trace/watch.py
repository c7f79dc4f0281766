"""Watching what a launcher or a worker uses.

Audit hooks show what Python opens and lists. They miss `stat` and similar calls, so those are wrapped.
Just before Python starts a process or runs native code, strace is attached to see the rest.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.machinery import FileFinder, ModuleSpec
from types import ModuleType
from typing import Any

from harness.emit.worker.trace.callers import is_inspection, is_stdlib, stdlib_function, wants_only_the_type
from harness.emit.worker.trace.facts import Trace, absolute, is_bytecode
from harness.emit.worker.trace.recorder import Recorder
from harness.emit.worker.trace.sources import EVENTS, SourceWatch
from harness.emit.worker.trace.started import Started
from harness.emit.worker.trace.strace import NoStrace, Strace
from harness.emit.worker.trace.syscalls import SyscallReader
from harness.emit.worker.trace.wrapping import Wrapped, replace_everywhere

# ruff: noqa: PTH100, PTH109, PTH113, PTH118, PTH119, PTH120, PTH208

_PROCESS = "starts a process"
# Audit events after which Python's hooks no longer see everything.
_LEAVING_PYTHON = {
    **dict.fromkeys(
        ("os.system", "os.exec", "os.fork", "os.forkpty", "os.spawn", "os.posix_spawn"), _PROCESS
    ),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo", "socket.gethostbyname"), "opens a socket"),
    **dict.fromkeys(("ctypes.dlsym", "ctypes.dlsym/handle", "ctypes.call_function"), "calls native code"),
    **dict.fromkeys(("os.getxattr", "os.listxattr"), "reads extended attributes"),
    "sqlite3.connect": "opens a database",
}
_COVERED = ("_fill_cache", "_path_stat", "_copyxattr")
_READING_EXTENSIONS = ("_dbm", "_gdbm", "_tkinter")


class _PerThread(threading.local):
    paused = False
    is_handling = False  # Its looks at frames then raise events, which say nothing.


class Watch:
    """One for each process. It does nothing until `start`, which cannot be undone."""

    def __init__(self) -> None:
        self.started = False
        self.loading = ""  # The family module that discovery is importing.
        self.inspections = 0  # How often a compiler has looked at its caller's frame while that loads.
        self.strace_path: str | None = None  # The PATH on which to look for strace, if it is to be used.
        self.common = ""  # The launcher's cache folders.
        self.sources = SourceWatch()
        self._scratch, self._recorder = "", Recorder("")
        self._thread, self._attaching = _PerThread(), threading.Lock()
        self._native = ""  # Why native code may run at any time, in this process and in its forks.
        self._has_tried = False  # To attach strace.
        self._strace: Strace | None = None
        self._reader: SyscallReader | None = None
        self._programs = Started()

    def start(self, scratch: str) -> None:
        """Nothing under `scratch` counts, since it is empty when a run starts."""
        self.started, self._scratch, self._recorder = True, scratch, Recorder(scratch)
        handlers: dict[str, Callable[..., str | None]] = {
            "open": self._opened,
            "import": self._imported,
            "os.listdir": functools.partial(self._listed, "list"),
            "os.scandir": functools.partial(self._listed, "scan"),
            "os.rename": self._moved,
            "os.link": self._moved,
            "os.symlink": lambda to, link, at: self._recorder.linked(os.fsdecode(to), absolute(link, at)),
            **dict.fromkeys(("os.mkdir", "os.remove", "os.rmdir"), self._made_or_removed),
            "subprocess.Popen": self._started,
            "ctypes.dlopen": lambda name: self.leave_python(f"loads {name}") if name else None,
        }
        for event, what in _LEAVING_PYTHON.items():
            handlers[event] = functools.partial(self.leave_python, what)
        handlers["ctypes.dlsym"] = self._found_symbol

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self._handle(handlers[event], arguments, {})
            elif event in EVENTS and not (self._thread.is_handling or self.sources.is_hearing):
                self.sources.hear(event, arguments, self._thread.paused)
                if self.loading and event == "sys._getframe" and not self._thread.paused:
                    with self.paused():
                        self.inspections += is_inspection(sys._getframe(1))

        import _posixsubprocess

        calls: dict[Any, Callable[..., str | None]] = {
            os.stat: self._examined,
            os.fstat: self._examined,
            os.access: functools.partial(self._examined, has_times=False),
            os.chdir: functools.partial(self._examined, has_times=False),
            os.lstat: functools.partial(self._examined, follow_symlinks=False),
            os.readlink: functools.partial(self._examined, follow_symlinks=False),
            os.open: self._opened_descriptor,
            os.statvfs: lambda *_: self.unseen("asks about a file system"),
            _posixsubprocess.fork_exec: functools.partial(self.leave_python, _PROCESS),
        }
        if statx := getattr(os, "statx", None):
            calls[statx] = self._examined
        with suppress(ImportError):
            calls[import_module("_interpreters").create] = self._made_interpreter
        replace_everywhere(
            [Wrapped(call, functools.partial(self._handle, seen)) for call, seen in calls.items()]
        )
        os.register_at_fork(before=self._forking)
        sys.addaudithook(audit)
        sys.meta_path.insert(0, self)
        find = FileFinder.find_spec

        def find_spec(finder: FileFinder, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
            self.find_spec(name, [finder.path])  # A plugin search asks a finder itself.
            with self.paused():  # Its listing would make every new file in the folder a change.
                return find(finder, name, target)

        FileFinder.find_spec = find_spec  # type: ignore[method-assign, assignment]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """What this thread does inside is the harness's own, and is not recorded."""
        before, self._thread.paused = self._thread.paused, True
        if not before:
            self._mark("pause")
        try:
            yield
        finally:
            self._thread.paused = before
            if not before:
                self._mark("resume")

    @property
    def is_paused(self) -> bool:
        return self._thread.paused

    def restart(self) -> None:
        """Starts a new record, in a fork of the launcher or once the families are imported."""
        if self.started:
            self.detach()
            self._recorder, self._thread.paused = Recorder(self._scratch, self.common), False
            self.sources.forget_lines()
            self.attach_again()

    def news(self, with_code: bool = True) -> Trace | None:
        """What has been used since the last call. Finding the code that ran is too slow for every case."""
        if with_code and self.started:
            with self.paused():
                for question, answer in self.sources.news().items():
                    self.record(question, answer)
        self._read_log()
        return self._recorder.news()

    def programs(self) -> Started:
        """Those that have run so far, in this process's launcher too."""
        self._read_log()
        return self._programs

    def leave_python(self, what: str, *_: object) -> None:
        """Call it before anything runs that Python's hooks cannot follow."""
        with self.paused(), self._attaching:
            if what.startswith("uses the native module"):  # It can read any frame, as JAX does.
                self.sources.count_whole()
            if not what.startswith("starts "):  # A fork inherits loaded code, but no child process.
                self._native = self._native or what
            if self._has_tried:
                return
            self._has_tried = True
            try:
                if self.strace_path is None:
                    raise NoStrace("strace is not in use")
                self._attach(self.strace_path, self._scratch, self._recorder.for_strace())
            except NoStrace as why:
                self._lose_track(f"{what}, and {why}")

    def follow_programs(self, folder: str) -> None:
        """Attaches strace, if it can, though the cache does not ask for it. Only `programs` gains by it."""
        if self.strace_path is None:
            with self.paused(), suppress(NoStrace):
                self._attach(os.environ.get("PATH", os.defpath), folder, Recorder(""))

    def _attach(self, search_path: str, folder: str, recorder: Recorder) -> None:
        self._strace = Strace(search_path, folder)
        self._reader = SyscallReader(recorder, self._programs, os.listdir("/proc/self/task"), os.getcwd())

    def detach(self) -> None:
        """Stops strace. A launcher does so before it forks, since each fork attaches its own."""
        self._read_log()
        if self._reader and self._reader.has_children:
            self._lose_track("leaves a process running")
        strace, self._strace, self._reader, self._has_tried = self._strace, None, None, False
        if strace:
            with self.paused():
                strace.detach()

    def attach_again(self) -> None:
        if self._native:
            self.leave_python(self._native)

    def steps_aside(self, complaint: str) -> bool:
        """Stops strace for good if a program failed because of it, as one built with LeakSanitizer does."""
        if not (self._strace and "ptrace" in complaint):
            return False
        self._lose_track("runs a program that does not work under strace")
        self.detach()
        self._has_tried = True
        return True

    def record(self, question: str, answer: str) -> None:
        self._recorder.record(question, answer)

    def unseen(self, what: str) -> None:
        self._recorder.unseen(what)

    def _lose_track(self, what: str) -> None:
        self.unseen(what)
        self._programs.lose_track(what)

    def is_input(self, path: str) -> bool:
        with self.paused():
            return self._recorder.is_input(path)

    def note(self, kind: str, path: str) -> None:
        if kind == "module" and self._recorder.knows(f"{kind} {path}"):
            return  # Each import asks twice, and the coordinator asks again at the end.
        if not is_bytecode(path):
            with self.paused():
                self._recorder.note(kind, path)

    def _read_log(self) -> None:
        if self._strace and self._reader:
            with self.paused():
                try:
                    self._reader.read(self._strace.lines())
                except (NoStrace, OSError, ValueError) as error:
                    self._lose_track(f"could not be watched: {error}")

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the first finder, it notes each place where a module of this name could appear."""
        if name != self.loading and not self._thread.paused:
            for entry in sys.path if path is None else path:
                if isinstance(entry, str) and not is_stdlib((folder := os.path.abspath(entry)) + "/"):
                    self.note("module", f"{folder}/{name.rpartition('.')[2]}")

    def _handle(
        self, handler: Callable[..., str | None], arguments: tuple[Any, ...], named: dict[str, Any]
    ) -> None:
        """A handler returns the path of a call that it has fully recorded, for strace's reader to skip."""
        if self._thread.paused:
            if handler == self._opened:
                self.sources.read_by_harness(arguments[0])
            return
        self._thread.paused, self._thread.is_handling, explained = True, True, None
        try:
            # The import system's own looks at files are covered by the facts about modules.
            if not ((caller := sys._getframe(1).f_back) and stdlib_function(caller) in _COVERED):
                self._mark("pause")
                explained = handler(*arguments, **named)
            elif self._strace and handler == self._examined:
                explained = absolute(arguments[0])
        except Exception as error:  # The call itself is about to fail, or this watch has a gap.
            self.unseen(f"makes a call that cannot be followed ({type(error).__name__})")
        finally:
            self._thread.paused = self._thread.is_handling = False
            self._mark(f"resume{explained or ''}")

    def _mark(self, word: str) -> None:
        if self._strace:
            self._strace.mark(word)

    def _opened(self, path: Any, mode: str | None, flags: int) -> str | None:
        if mode is None or isinstance(path, int):  # The wrapper of `os.open` has seen it, and knows more.
            return None
        return self._opened_descriptor(path, flags)

    def _opened_descriptor(
        self, path: Any, flags: int, mode: int = 0, dir_fd: int | None = None
    ) -> str | None:
        path = absolute(path, dir_fd)
        if flags & os.O_CREAT:
            self.note("type", os.path.dirname(path))
        if flags & os.O_TRUNC or (flags & os.O_EXCL and not os.path.lexists(path)):
            self._recorder.wrote(path)
            return None  # strace's reader must see the write too, in its order.
        if flags & os.O_ACCMODE != os.O_WRONLY or flags & os.O_EXCL:
            self.note("file", path)
        return str(path)

    def _examined(
        self,
        path: Any,
        mode: int = 0,
        dir_fd: int | None = None,
        follow_symlinks: bool = True,
        has_times: bool = True,
        **_: object,
    ) -> str:
        if (path := absolute(path, dir_fd)).startswith("/"):  # Not a pipe's descriptor.
            kind = "type" if wants_only_the_type() else "stat" if follow_symlinks else "lstat"
            self.note(kind, path)
            if has_times and kind != "type":
                self._recorder.note_times(path)
        return str(path)

    def _listed(self, kind: str, path: Any) -> None:
        self._recorder.note(
            "list" if wants_only_the_type() else kind, absolute("." if path is None else path)
        )

    def _made_or_removed(self, path: Any, *rest: int) -> None:
        """Whether the call fails tells its caller whether the path exists."""
        self.note("type", absolute(path, rest[-1]))

    def _moved(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        if not is_bytecode(source := absolute(source, source_folder)):
            self._recorder.moved(source, absolute(target, target_folder), "file")

    def _imported(self, name: str, file: str | None, *_: object) -> None:
        if file and (not is_stdlib(file) or name in _READING_EXTENSIONS):  # Only an extension has a file.
            self.leave_python(f"uses the native module {name}")
        elif file:
            self.note("stat", file)

    def _forking(self) -> None:
        if not self._thread.paused:  # What the child runs is not seen here.
            self.sources.count_whole()

    def _made_interpreter(self, *_: object, **__: object) -> None:
        """It has none of this one's hooks, and is handed code with no event."""
        self.sources.count_whole()
        self.leave_python("creates a subinterpreter")

    def _found_symbol(self, library: object, name: object) -> None:
        if str(name).startswith(("Py", "_Py")):  # The interpreter's own functions reach frames and code.
            self.sources.count_whole()
        self.leave_python(_LEAVING_PYTHON["ctypes.dlsym"])

    def _started(self, program: Any, argv: Any, folder: Any, environment: Any) -> None:
        self.leave_python(f"starts {os.path.basename(os.fsdecode(program))}")
        if not (
            self._strace and self.strace_path
        ):  # Dask still compares the program and its script between machines.
            for word in argv if isinstance(argv, list | tuple) else [program]:
                if os.path.isfile(path := os.path.join(absolute(folder or "."), os.fsdecode(word))):
                    self.note("file", path)


WATCH = Watch()
