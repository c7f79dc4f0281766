"""Watching what a launcher or a worker reads. Audit hooks miss `stat`, so its kin are wrapped."""

import functools
import gc
import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import FileFinder, ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from harness.emit.worker.trace import facts
from harness.emit.worker.trace.facts import SPECIAL, UNSTEADY, Trace

# ruff: noqa: PTH100, PTH109, PTH112, PTH113, PTH115, PTH118, PTH119, PTH120, PTH123

_PROCESS = "starts a process"
_UNSEEN = {
    **dict.fromkeys(
        ("os.system", "os.exec", "os.fork", "os.forkpty", "os.spawn", "os.posix_spawn"), _PROCESS
    ),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo", "socket.gethostbyname"), "opens a socket"),
    **dict.fromkeys(("ctypes.dlsym", "ctypes.dlsym/handle", "ctypes.call_function"), "calls native code"),
    **dict.fromkeys(("os.getxattr", "os.listxattr"), "reads extended attributes"),
    "sqlite3.connect": "opens a database",
}
_READING_EXTENSIONS = ("_dbm", "_gdbm", "_tkinter")
_TYPE_TESTS = (
    "exists lexists isfile isdir islink is_file is_dir is_symlink resolve realpath _joinrealpath".split()
)
_STDLIB = sysconfig.get_path("stdlib") + "/"


def is_stdlib(path: str) -> bool:
    return path.startswith(_STDLIB) and "-packages/" not in path


class _Thread(threading.local):
    paused = False


class Watch:
    """One for each process. It does nothing until `start`, which cannot be undone."""

    def __init__(self) -> None:
        self.started = False
        self.loading = ""  # The family module that discovery is importing.
        self.inspections = 0  # How often a compiler has looked at its caller's frame while that loads.
        self._all, self._new = Trace(), Trace()
        self._written: set[str] = set()
        self._scratch = ""
        self._thread = _Thread()

    def start(self, scratch: str) -> None:
        """Nothing under `scratch` counts, since it is empty when a run starts."""
        self.started, self._scratch = True, scratch + "/"
        handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "import": self._imported,
            "os.listdir": functools.partial(self._listed, "list"),
            "os.scandir": functools.partial(self._listed, "scan"),
            "os.rename": self._moved,
            "os.link": self._moved,
            "subprocess.Popen": self._started,
            "ctypes.dlopen": lambda name: self.unseen(f"loads {name}") if name else None,
        }
        handlers |= {event: functools.partial(self.unseen, what) for event, what in _UNSEEN.items()}

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self._handle(handlers[event], arguments, {})
            elif self.loading and event == "sys._getframe" and not self._thread.paused:
                with self.paused():
                    self.inspections += _is_inspection(sys._getframe(1))

        import _posixsubprocess

        calls: dict[Any, Callable[..., None]] = {
            os.stat: self._examined,
            os.fstat: self._examined,
            os.access: self._examined,
            os.chdir: self._examined,
            os.lstat: functools.partial(self._examined, follow_symlinks=False),
            os.readlink: functools.partial(self._examined, follow_symlinks=False),
            os.open: self._opened_descriptor,
            os.statvfs: functools.partial(self.unseen, "asks about a file system"),
            _posixsubprocess.fork_exec: functools.partial(self.unseen, _PROCESS),
        }
        _replace([_Wrapped(call, functools.partial(self._handle, seen)) for call, seen in calls.items()])
        sys.addaudithook(audit)
        sys.meta_path.insert(0, self)
        find = FileFinder.find_spec

        def find_spec(finder: FileFinder, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
            self.find_spec(name, [finder.path])  # A plugin search asks a finder itself.
            return find(finder, name, target)

        FileFinder.find_spec = find_spec  # type: ignore[method-assign, assignment]

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._thread.paused = self._thread.paused, True
        try:
            yield
        finally:
            self._thread.paused = before

    def restart(self) -> None:
        """In a new worker, whose launcher has reported the imports."""
        self._all, self._new, self._thread.paused = Trace(), Trace(), False

    def news(self) -> Trace | None:
        """What has been used since the last call."""
        if not (self._new.facts or self._new.unseen):
            return None
        if self._all.unseen:
            with self.paused(), suppress(OSError), open("/proc/self/maps") as maps:
                for path in sorted({line[line.find("/") : -1] for line in maps if ".so" in line}):
                    self.note("file", path)
        new, self._new = self._new, Trace()
        return new

    def record(self, question: str, answer: str) -> None:
        if (known := self._all.facts.get(question)) != answer and known != UNSTEADY:
            self._all.facts[question] = self._new.facts[question] = UNSTEADY if known else answer

    def unseen(self, what: str, *_: object) -> None:
        if not self._all.unseen:
            self._all.unseen = self._new.unseen = what

    def note(self, kind: str, path: str) -> None:
        with self.paused():
            real = os.path.realpath(path) if self._written or path.startswith(self._scratch) else path
            if real in self._written or f"{real}/".startswith(self._scratch) or "/__pycache__" in real:
                return
            if path.startswith(self._scratch):
                if kind == "lstat":
                    return
                path = real  # A link that leads out.
            answer = facts.ask(f"{kind} {path}")
        if path.startswith(("/proc/", "/sys/")) or (kind == "file" and answer == SPECIAL):
            if path != os.devnull:
                self.unseen(f"reads {path}")
        else:
            self.record(f"{kind} {path}", answer)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the first finder, it notes each place where a module of this name could appear."""
        if name != self.loading and not self._thread.paused:
            for entry in sys.path if path is None else path:
                if isinstance(entry, str) and not is_stdlib((folder := os.path.abspath(entry)) + "/"):
                    self.note("module", f"{folder}/{name.rpartition('.')[2]}")

    def _handle(
        self, handler: Callable[..., None], arguments: tuple[Any, ...], named: dict[str, Any]
    ) -> None:
        if self._thread.paused:
            return
        # The import system's own listings would make every new file in the project a change.
        caller = sys._getframe(1).f_back
        if caller and _stdlib_function(caller) in ("_fill_cache", "_path_stat", "_copyxattr"):
            return
        with self.paused():
            try:
                handler(*arguments, **named)
            except Exception as error:  # The call itself is about to fail, or this watch has a gap.
                self.unseen(f"makes a call that cannot be followed ({type(error).__name__})")

    def _opened(self, path: Any, mode: str | None, flags: int) -> None:
        if mode is not None and not isinstance(path, int):  # The wrapper of `os.open` knows more.
            self._opened_descriptor(path, flags)

    def _opened_descriptor(self, path: Any, flags: int, mode: int = 0, dir_fd: int | None = None) -> None:
        path = _absolute(path, dir_fd)
        if flags & os.O_CREAT:
            self.note("type", os.path.dirname(path))
        if flags & os.O_TRUNC or (flags & os.O_EXCL and not os.path.lexists(path)):
            self._written.add(os.path.realpath(path))
        elif flags & os.O_ACCMODE != os.O_WRONLY or flags & os.O_EXCL:
            self.note("file", path)

    def _examined(
        self, path: Any, mode: int = 0, dir_fd: int | None = None, follow_symlinks: bool = True, **_: object
    ) -> None:
        if (path := _absolute(path, dir_fd)).startswith("/"):  # Not a pipe's descriptor.
            self.note("type" if _wants_only_the_type() else "stat" if follow_symlinks else "lstat", path)

    def _listed(self, kind: str, path: Any) -> None:
        self.note(kind, _absolute("." if path is None else path))

    def _moved(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        source = _absolute(source, source_folder)
        self.note("file", source)
        if os.path.isdir(source) and not source.startswith(self._scratch):
            self.unseen(f"moves the folder {source}")
        self._written.add(os.path.realpath(_absolute(target, target_folder)))

    def _imported(self, name: str, file: str | None, *_: object) -> None:
        if file and (not is_stdlib(file) or name in _READING_EXTENSIONS):  # Only an extension has a file.
            self.unseen(f"uses the native module {name}")

    def _started(self, program: Any, argv: Any, folder: Any, environment: Any) -> None:
        program = os.fsdecode(program)
        self.unseen(f"starts {os.path.basename(program)}")
        for word in argv[1:] if isinstance(argv, list | tuple) else ():  # Such as a script.
            if os.path.isfile(path := os.path.join(_absolute(folder or "."), os.fsdecode(word))):
                self.note("file", path)
        for place in [""] if "/" in program else os.get_exec_path(environment):
            path = os.path.join(_absolute(folder or "."), place, program)
            self.note("file", path)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                break


def _is_inspection(frame: FrameType) -> bool:
    """The standard library and this package ask for a frame only to learn a module's name."""
    module = frame.f_globals.get("__name__", "").partition(".")[0]
    return module == "inspect" or not (module == "harness" or module in sys.stdlib_module_names)


def _wants_only_the_type() -> bool:
    """Otherwise `Path(__file__).resolve()` would make every family depend on that file's times."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (frame.f_globals is globals() or _stdlib_function(frame) in ("stat", "lstat")):
        frame = frame.f_back
    return frame is not None and _stdlib_function(frame) in _TYPE_TESTS


def _stdlib_function(frame: FrameType) -> str:
    file = frame.f_code.co_filename
    return frame.f_code.co_name if file.startswith("<frozen ") or is_stdlib(file) else ""


def _absolute(path: Any, folder: int | None = None) -> str:
    """Not normalized, since `link/..` is not the folder that holds the link."""
    if isinstance(path, int):
        return os.readlink(f"/proc/self/fd/{path}")
    name: str = os.fsdecode(path)
    if name.startswith("/"):
        return name
    return os.path.join(os.getcwd() if folder is None or folder < 0 else _absolute(folder), name)


class _Wrapped:
    """Not a function, which would become a method where a class holds it."""

    def __init__(self, call: Any, before: Callable[..., None]) -> None:
        self.call, self._before = call, before
        functools.update_wrapper(self, call)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self._before(arguments, named)
        return self.call(*arguments, **named)

    def __reduce__(self) -> str:
        return str(self.call.__name__)


def _replace(wrappers: list[_Wrapped]) -> None:
    """Under every name that the modules loaded so far have given them."""
    by_id = {id(each.call): each for each in wrappers}
    for holder in gc.get_referrers(*(each.call for each in wrappers)):
        if isinstance(holder, dict) and "__spec__" in holder:
            holder |= {name: by_id[id(value)] for name, value in holder.items() if id(value) in by_id}
        elif isinstance(holder, set):  # Such as `os.supports_dir_fd`.
            holder |= {by_id[id(value)] for value in holder if id(value) in by_id}
        elif isinstance(holder, staticmethod):
            staticmethod.__init__(holder, by_id[id(holder.__func__)])


WATCH = Watch()
